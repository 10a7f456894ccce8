# How modules reach each other: a NATS server and its token.
# Made by `make examples`. To set a field that is left out, remove the # in front of it.
apiVersion: eevee.bot/v1
kind: ipcconfig
metadata:
  name: bus
spec:
  nats:
    # Unless this is enabled, the token's Secret must name a server in its key `host`.
    managed:
      enabled: true
      # Default: 'docker.io/nats:latest'.
      #image: 'docker.io/nats:latest'
      # One of Always, IfNotPresent, Never. Default: IfNotPresent.
      #imagePullPolicy: IfNotPresent
      # Requests and limits, as in Kubernetes.
      #resources: {requests: {cpu: 50m}, limits: {memory: 256Mi}}
    # The token that modules give to NATS.
    token:
      # Whether to make the Secret if there is none. An existing one is never changed.
      generate: true
      # The key `token` of the Secret `nats-token` if left out.
      #secretKeyRef:
      #  # A Secret in this resource's own namespace.
      #  secret:
      #    name: bus-token
      #  key: token
