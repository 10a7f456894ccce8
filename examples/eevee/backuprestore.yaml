# Restores a module's volume from a backup, once.
# Made by `make examples`. To set a field that is left out, remove the # in front of it.
apiVersion: eevee.bot/v1
kind: backuprestore
metadata:
  name: seen-restore
spec:
  # The module whose volume is restored. It is stopped meanwhile.
  botModule: {name: seen}
  # An s3store in the same namespace.
  s3Store: {name: archive}
  # An image with /usr/local/bin/restore.sh, such as the operator's own.
  image: 'registry.example.com/kubewright:0.1.0'
  # The backup's UUID. The latest backup if left out.
  #backupId: 0b0e7c1c-5d0a-4f0e-9c57-3f6d2a41b8e2
  # Whether to remove the files that the backup does not have. Default: false.
  #cleanRestore: false
  # One of Always, IfNotPresent, Never. Default: IfNotPresent.
  #imagePullPolicy: IfNotPresent
