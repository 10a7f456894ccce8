# The top-level values apply to every operator, unless they say otherwise.

image:
  # `make images` builds this name. Push the image to your own registry, and name that here.
  repository: localhost/kubewright
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""

# The CRDs of the enabled operators, and their admission policies.
# They are upgraded with the chart, and never deleted with it.
installCRDs: true

# Kinds that rules may read and write in every namespace, each as plural[.group].
managedKinds:
  - deployments.apps
# More rights for rules, in every namespace. The defaults suit the clean-up examples, and let
# a policy on Pods judge every kind of workload.
extraPermissions:
  - kind: pods
    verbs: [get, list, watch, delete]
  - kind: jobs.batch
    verbs: [get, list, watch, delete]
  - kind: services
    verbs: [get, list, watch, delete]
  - kind: endpoints
    verbs: [get, list, watch]
  - kind: ingresses.networking.k8s.io
    verbs: [get, list, watch, update, patch]
  - kind: replicasets.apps
    verbs: [get, list, watch]
  - kind: statefulsets.apps
    verbs: [get, list, watch]
  - kind: daemonsets.apps
    verbs: [get, list, watch]
  - kind: cronjobs.batch
    verbs: [get, list, watch]
  - kind: replicationcontrollers
    verbs: [get, list, watch]
  - kind: podtemplates
    verbs: [get, list, watch]

# The dynamic operator's account. The others have their own, below.
serviceAccount:
  create: true
  name: ""
  annotations: {}

# Pods for each operator and shard. One leads, and the others stand by.
replicaCount: 1
resources:
  requests:
    cpu: 10m
    memory: 96Mi
  limits:
    cpu: 500m
    memory: 320Mi

podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

logLevel: info

otlp:
  # Where traces go, over OTLP/HTTP: http://collector.monitoring:4318, say. Empty sends none.
  endpoint: ""

metrics:
  enabled: true
  # HTTPS, and only for callers who may get /metrics.
  secure: true
  # These two need the Prometheus operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# The operator that runs DynamicOperator rules.
dynamic:
  enabled: true
  # One Deployment each. A rule goes to the one that its label kubewright.dev/shard names,
  # and without that label to `default`.
  shards: [default]
  # Lets rules do anything to any kind, which makes the operator a cluster administrator.
  allKinds: false
  # Namespaces whose rules may name a ServiceAccount. They must exist.
  impersonateIn: []
  # Lets policies warn, deny and mutate. The operator may then write webhook configurations and
  # admission policies, which is as much as an administrator's rights. None exists until a rule
  # asks for one.
  admission:
    enabled: true
  # The hosts, or host:port, that rules may post to with spec.notify.
  notifyHosts: []
  # The list in a relationships.yaml.
  relationships: []
  extraArgs: []
  extraEnv: []

# The operator of eevee's bot modules, NATS and backups.
eevee:
  enabled: false
  # Where it runs and where its modules are. It must exist. Empty means the release's namespace.
  namespace: ""
  watchOtherNamespaces: false
  # BotModule in place of botmodule, and so on. An installed CRD keeps its kind.
  pascalCase: false
  # Makes the Secret eevee-operator-api-token once. Turn it off, and bring that Secret yourself,
  # where the chart is rendered without a cluster, as Argo CD does.
  createApiToken: true
  serviceAccount:
    create: true
    name: ""
    annotations: {}
  # Merged over the top-level resources.
  resources:
    limits:
      memory: 256Mi
  extraArgs: []
  extraEnv: []

# The operator of Kanidm servers and identities. It watches every namespace.
kanidm:
  enabled: false
  clusterDomain: cluster.local
  # How often each person, group, OAuth2 client and service account is compared with the server.
  idmReconcileIntervalSeconds: 60
  # Puts credential reset links in Events, as Kaniop does. Many can read Events.
  resetLinksInEvents: false
  # Refuses a second resource for an entry that one already manages.
  webhook:
    enabled: false
    # Lets cert-manager issue and renew the certificate. Otherwise the chart makes one for ten
    # years, which it can keep through upgrades only where it is rendered with a cluster.
    certManager: false
  serviceAccount:
    create: true
    name: ""
    annotations: {}
  # Merged over the top-level resources.
  resources:
    limits:
      memory: 512Mi
  extraArgs: []
  extraEnv: []
