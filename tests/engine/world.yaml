# What the read-only tests and the documentation's queries run against.
# An object with no namespace goes into shop. A status is written after its object.
- {apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {zone: a}}}
- {apiVersion: v1, kind: Node, metadata: {name: node-2}}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 10}
- {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: gvisor}, handler: runsc}
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: kubernetes.io/no-provisioner}
- {apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: edge}, spec: {controller: acme.io/edge}}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: disk-1}
  spec: {storageClassName: fast, accessModes: [ReadWriteOnce], capacity: {storage: 5Gi}, hostPath: {path: /disk-1}}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: uploads}
  spec: {storageClassName: fast, volumeName: disk-1, accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: old-uploads}
  spec: {storageClassName: gone, accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: builder}, imagePullSecrets: [{name: account-pull}], secrets: [{name: account-token}]}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: web-config}, data: {app.ini: "debug=1", mode: blue}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: old-config}}
- {apiVersion: v1, kind: Secret, metadata: {name: volume}}
- {apiVersion: v1, kind: Secret, metadata: {name: volume, namespace: staging}}
- {apiVersion: v1, kind: Secret, metadata: {name: projected}}
- {apiVersion: v1, kind: Secret, metadata: {name: env-key}, stringData: {user: admin}}
- {apiVersion: v1, kind: Secret, metadata: {name: env-from}}
- {apiVersion: v1, kind: Secret, metadata: {name: init}}
- {apiVersion: v1, kind: Secret, metadata: {name: pull}}
- {apiVersion: v1, kind: Secret, metadata: {name: account-pull}}
- {apiVersion: v1, kind: Secret, metadata: {name: account-token}}
- {apiVersion: v1, kind: Secret, metadata: {name: tls}, data: {tls.crt: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSHhNSUdrb0FNQ0FRSUNBUUV3QlFZREsyVndNQTh4RFRBTEJnTlZCQU1NQkhOb2IzQXdIaGNOTWpBd01UQXgKTURBd01EQXdXaGNOTWpFd01UQXhNREF3TURBd1dqQVBNUTB3Q3dZRFZRUUREQVJ6YUc5d01Db3dCUVlESzJWdwpBeUVBcE96OXRnWVU4TjZ0by81cnJySGJZdVF4Mlpodjk2OUR4OG9oT1M2YkxOU2pKVEFqTUNFR0ExVWRFUVFhCk1CaUNFSE5vYjNBdVpYaGhiWEJzWlM1amIyMkhCQW9BQUFFd0JRWURLMlZ3QTBFQTV1K29mL1NmdUViNVNvNFkKOW1jNkhSNC9zaXJ1dHNKcklwd3F6aWdRTXZuaVhibXZMUitMYkxNdDg4YUtOSlYvOTlCQXpSU0p0VzQ1U3preAp4NjdaQUE9PQotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==}}
- {apiVersion: v1, kind: Secret, metadata: {name: dormant}}
- {apiVersion: v1, kind: Secret, metadata: {name: backup}}
- {apiVersion: v1, kind: Secret, metadata: {name: forgotten}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, labels: {app: web, team: storefront}}
  spec:
    replicas: 2
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web, acme.io/tier: web}}
      spec:
        serviceAccountName: web
        volumes: [{name: config, configMap: {name: web-config}}]
        containers:
        - name: web
          image: shop/web:2.1
          readinessProbe: {tcpSocket: {port: 80}}
          env: [{name: USER, valueFrom: {secretKeyRef: {name: env-key, key: user}}}]
          envFrom: [{secretRef: {name: env-from}}]
          resources: {requests: {cpu: 250m, memory: 128Mi}, limits: {memory: 256Mi}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: cart, labels: {app: cart, team: storefront}}
  spec: &cart
    replicas: 1
    selector: {matchLabels: {app: cart}}
    template:
      metadata: {labels: {app: cart}}
      spec:
        serviceAccountName: builder
        containers:
        - {name: cart, image: "shop/cart:latest", resources: {limits: {cpu: 250m, memory: 512Mi}}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: worker}
  spec:
    replicas: 0
    selector: {matchLabels: {app: worker}}
    template:
      metadata: {labels: {app: worker}}
      spec: {containers: [{name: worker, image: "shop/worker:1", envFrom: [{secretRef: {name: dormant}}]}]}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: staging}
  spec:
    replicas: 1
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec: {containers: [{name: web, image: "shop/web:2.2", resources: {requests: {cpu: 100m}}}]}
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: cart, namespace: staging}, spec: {<<: *cart, replicas: 0}}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db}
  spec:
    serviceName: db
    selector: {matchLabels: {app: db}}
    template:
      metadata: {labels: {app: db}}
      spec: {containers: [{name: db, image: "postgres:17", resources: {requests: {memory: 1Gi}, limits: {cpu: "1"}}}]}
    volumeClaimTemplates:
    - metadata: {name: data}
      spec: {storageClassName: gone, accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: agent, namespace: staging}
  spec:
    selector: {matchLabels: {app: agent}}
    template:
      metadata: {labels: {app: agent}}
      spec: {nodeSelector: {zone: a}, tolerations: [{operator: Exists}], containers: [{name: agent, image: "agent:3"}]}
- apiVersion: v1
  kind: Pod
  metadata: {name: tools}
  spec:
    nodeName: node-1
    tolerations: [{operator: Exists}]
    priorityClassName: urgent
    runtimeClassName: gvisor
    imagePullSecrets: [{name: pull}]
    volumes:
    - {name: a, secret: {secretName: volume}}
    - {name: b, projected: {sources: [{secret: {name: projected}}]}}
    - {name: c, persistentVolumeClaim: {claimName: uploads}}
    - {name: d, hostPath: {path: /var/log}}
    initContainers: [{name: init, image: "busybox:1", envFrom: [{secretRef: {name: init}}]}]
    containers:
    - {name: shell, image: "busybox:1", securityContext: {runAsUser: 0}, resources: {limits: {memory: 64Mi}}}
    - {name: proxy, image: "proxy:latest"}
  status:
    phase: Running
    containerStatuses:
    - {name: shell, image: "busybox:1", imageID: "", ready: false, restartCount: 7, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}
    - {name: proxy, image: "proxy:latest", imageID: "", ready: true, restartCount: 1}
- {apiVersion: v1, kind: Pod, metadata: {name: a.b, namespace: staging}, spec: {containers: [{name: c, image: "busybox:1"}]}, status: {phase: Failed}}
- {apiVersion: v1, kind: Pod, metadata: {name: a-b, namespace: staging}, spec: {nodeName: node-1, tolerations: [{operator: Exists}], containers: [{name: c, image: "busybox:1"}]}}
- apiVersion: batch/v1
  kind: CronJob
  metadata: {name: nightly}
  spec: &nightly
    schedule: 0 3 * * *
    suspend: true
    jobTemplate:
      spec: &job
        template: {spec: {restartPolicy: Never, containers: [{name: job, image: "shop/job:1", resources: {limits: {memory: 32Mi}}}]}}
- {apiVersion: batch/v1, kind: CronJob, metadata: {name: weekly}, spec: {<<: *nightly, timeZone: Etc/UTC}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: nightly-1}, spec: *job}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: migrate}
  # It starts no pod on Kubernetes 1.31 either, which drops managedBy.
  spec: {<<: *job, managedBy: acme.io/nobody, parallelism: 0, completions: 1}
  status:
    startTime: "2020-01-01T00:00:00Z"
    completionTime: "2020-01-01T00:12:30Z"
    succeeded: 1
    conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]
- {apiVersion: v1, kind: Service, metadata: {name: web, annotations: {argocd.argoproj.io/tracking-id: "store:/Service:shop/web"}}, spec: {selector: {app: web}, ports: [{port: 443}]}}
- {apiVersion: v1, kind: Service, metadata: {name: cart}, spec: {type: NodePort, selector: {app: cart}, ports: [{port: 80, nodePort: 30080}]}}
- {apiVersion: v1, kind: Service, metadata: {name: db, annotations: {acme.io/team: db}}, spec: {selector: {app: db}, ports: [{port: 5432}]}}
- {apiVersion: v1, kind: Service, metadata: {name: legacy}, spec: {ports: [{port: 80}]}}
- {apiVersion: v1, kind: Service, metadata: {name: agent, namespace: staging}, spec: {selector: {app: agent}, ports: [{port: 80}]}}
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata: {name: web-a, labels: {kubernetes.io/service-name: web}}
  addressType: IPv4
  endpoints: [{addresses: [10.1.0.1], conditions: {ready: false}}, {addresses: [10.1.0.2], conditions: {ready: true}}]
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata: {name: cart-a, labels: {kubernetes.io/service-name: cart}}
  addressType: IPv4
  endpoints: [{addresses: [10.1.0.3], conditions: {ready: false}}]
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: shop}
  spec:
    ingressClassName: edge
    defaultBackend: {service: {name: legacy, port: {number: 80}}}
    tls: [{hosts: [shop.example.com], secretName: tls}]
    rules:
    - {host: shop.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 443}}}}]}}
    - {host: pay.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: pay, port: {number: 80}}}}]}}
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: backend}, spec: {podSelector: {matchExpressions: [{key: app, operator: In, values: [db, cart]}]}}}
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: all, namespace: staging}, spec: {podSelector: {}}}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}
- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}, rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: web}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}, subjects: [{kind: ServiceAccount, name: web}]}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: builder}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: builder, namespace: shop}]}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: check}
  webhooks: &hooks [{name: hook.acme.io, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: staging, name: agent}}}]
- {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: change}, webhooks: *hooks}
- {apiVersion: acme.io/v1, kind: Backup, metadata: {name: daily}, spec: {secretRef: {name: backup}}}
- {apiVersion: other.io/v1, kind: Backup, metadata: {name: foreign}}
- {apiVersion: argoproj.io/v1, kind: Application, metadata: {name: store}}
