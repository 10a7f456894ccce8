# An S3 bucket that holds backups.
# Made by `make examples`. To set a field that is left out, remove the # in front of it.
apiVersion: eevee.bot/v1
kind: s3store
metadata:
  name: archive
spec:
  # The server's URL, such as https://s3.example.com.
  endpoint: 'https://s3.example.com'
  # The access key ID.
  accessId:
    # One value of a Secret.
    secretKeyRef:
      # A Secret in this resource's own namespace.
      secret:
        name: archive-login
      key: id
  # The secret access key.
  accessKey:
    # One value of a Secret.
    secretKeyRef:
      # A Secret in this resource's own namespace.
      secret:
        name: archive-login
      key: key
  bucket: bot-backups
  # The folder of the bucket that holds the backups.
  #prefix: production
  # Whether the bucket goes in the URL's path, as MinIO needs, or else in its host name. Default:
  # false.
  #pathStyle: false
  # Default: us-east-1.
  #region: us-east-1
  # Whether to sign requests in the old way, for a server that knows no other. Default: false.
  #signatureV2: false
  # Certificates in PEM, to trust in place of the usual ones.
  #caBundle: '-----BEGIN CERTIFICATE----- ...'
