# Backs up the volume of each botmodule that names it.
# Made by `make examples`. To set a field that is left out, remove the # in front of it.
apiVersion: eevee.bot/v1
kind: backupschedule
metadata:
  name: nightly
spec:
  # When to back up, in cron format.
  schedule: 30 3 * * *
  # An s3store in the same namespace.
  s3Store: {name: archive}
  # An image with /usr/local/bin/backup.sh, such as the operator's own.
  image: 'registry.example.com/kubewright:0.1.0'
  # One of Always, IfNotPresent, Never. Default: IfNotPresent.
  #imagePullPolicy: IfNotPresent
