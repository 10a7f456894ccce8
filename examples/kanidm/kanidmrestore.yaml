# Replaces a Kanidm's database with one of its backups, once. The servers stop meanwhile.
# Made by `make examples`. To set a field that is left out, remove the # in front of it.
apiVersion: kaniop.rs/v1beta1
kind: KanidmRestore
metadata:
  name: my-idm-restore
spec:
  # The Kanidm, in the same namespace.
  targetRef:
    # Its name.
    name: my-idm
    # Its metadata.uid, so that a restore left in git never meets a later Kanidm of that name.
    uid: 0b0e7c1c-5d0a-4f0e-9c57-3f6d2a41b8e2
  # Where the backup is.
  source:
    # A backup on the primary server's volume.
    local:
      # The name of a file in /data/backups.
      fileName: 'backup-2026-01-05T02:00:00Z.json.gz'
  # The Kanidm's spec.image, with a fixed tag. A backup loads only into its own minor release.
  restoreImage: 'kanidm/server:1.10.5'
