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
  # Where the backup is. Give one of the two.
  source:
    # A backup on the primary server's volume.
    local:
      # The name of a file in /data/backups.
      fileName: 'backup-2026-01-05T02:00:00Z.json.gz'
    # A backup in S3.
    #s3:
    #  # The name of a file in the folder of the Kanidm's domain.
    #  fileName: 'backup-2026-01-05T02:00:00Z.json.gz'
    #  # The Kanidm's backup.s3 if left out.
    #  store:
    #    # The server's URL.
    #    endpoint: 'https://s3.example.com'
    #    # The bucket.
    #    bucket: backups
    #    # A Secret in the same namespace, with the store's two keys.
    #    credentialsSecret:
    #      # The Secret.
    #      name: s3
    #      # The key of the access key ID. Default: AWS_ACCESS_KEY_ID.
    #      accessKeyIdKey: AWS_ACCESS_KEY_ID
    #      # The key of the secret access key. Default: AWS_SECRET_ACCESS_KEY.
    #      secretAccessKeyKey: AWS_SECRET_ACCESS_KEY
    #    # A folder of the bucket. The credentials need no rights outside it.
    #    prefix: kanidm
    #    # As the store names it. Default: us-east-1.
    #    region: us-east-1
    #    # Whether the bucket goes in the URL's path, as MinIO needs, or else in its host name.
    #    # Default: false.
    #    pathStyle: false
    #    # Those Jobs' requests and limits.
    #    resources: {requests: {cpu: 100m, memory: 128Mi}}
  # The Kanidm's spec.image, with a fixed tag. A backup loads only into its own minor release.
  restoreImage: 'kanidm/server:1.10.5'
