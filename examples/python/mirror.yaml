apiVersion: example.dev/v1
kind: Mirror
metadata:
  name: pull
spec:
  secret: pull
  fromNamespace: default
  into:
    matchLabels: {team: web}
