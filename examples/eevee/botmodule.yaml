# One module of a bot: its pods, configuration and volume.
# Made by `make examples`. To set a field that is left out, remove the # in front of it.
apiVersion: eevee.bot/v1
kind: botmodule
metadata:
  name: seen
spec:
  # How many pods to run. Default: 1.
  #size: 1
  # Default: 'ghcr.io/eeveebot/echo:latest'.
  image: 'ghcr.io/eeveebot/seen:latest'
  # One of Always, IfNotPresent, Never. Default: Always.
  #pullPolicy: Always
  # Overrides pullPolicy. One of Always, IfNotPresent, Never.
  #imagePullPolicy: IfNotPresent
  # Whether the module serves metrics. Default: false.
  #metrics: false
  # The port of the module's metrics and health check. Default: 9000.
  #metricsPort: 9000
  # The ipcconfig that gives the module its NATS host and token.
  ipcConfig: bus
  # The name that its backups are stored under. The resource's name if left out.
  moduleName: seen
  # Asks for a volume. The claim is made once; its spec is never changed, nor is it deleted.
  persistentVolumeClaim:
    # ReadWriteOnce if left out.
    accessModes: [ReadWriteOnce]
    # Requests 1Gi of storage if left out.
    resources: {requests: {storage: 2Gi}}
  # Where the volume is mounted. Default: /data.
  #volumeMountPath: /data
  # YAML, given to the module unchanged as the file at MODULE_CONFIG_PATH.
  #moduleConfig: 'greeting: hello'
  # Whether the module gets the URL and token of the operator's HTTP API. Default: false.
  #mountOperatorApiToken: false
  # A disabled module has no Deployment, and keeps its volume. Default: true.
  #enabled: true
  # A Secret whose keys become environment variables.
  #envSecret:
  #  name: seen-settings
  # Replaces the default, a GET of /health on metricsPort.
  #livenessProbe: {httpGet: {path: /health, port: 9000}, periodSeconds: 20}
  # Replaces the default, a GET of /health on metricsPort.
  #readinessProbe: {httpGet: {path: /health, port: 9000}, periodSeconds: 20}
  # A container's probe, as in Kubernetes.
  #startupProbe: {httpGet: {path: /health, port: 9000}, periodSeconds: 20}
  # Requests and limits, as in Kubernetes.
  #resources: {requests: {cpu: 50m}, limits: {memory: 256Mi}}
  # The schedule on which the volume is backed up.
  backupSchedule: {name: nightly}
  # Fills a new volume from the latest backup before the module first starts.
  #bootstrapFromBackup:
  #  # An s3store in the same namespace.
  #  s3Store: {name: archive}
  #  # One of Always, IfNotPresent, Never. Default: IfNotPresent.
  #  imagePullPolicy: IfNotPresent
