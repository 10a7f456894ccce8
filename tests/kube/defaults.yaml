# Objects that leave out as much as they can. `pod` is the spec of every pod here.
- {apiVersion: v1, kind: Pod, spec: &pod {
    initContainers: [{name: init, image: "registry.test:5000/init", resources: {limits: {cpu: "1"}}}],
    containers: [
      {name: a, image: "a:1", ports: [{containerPort: 80}, {containerPort: 53, protocol: UDP}],
       resources: {limits: {cpu: "1", memory: 1Gi}, requests: {cpu: 500m}},
       env: [{name: N, valueFrom: {fieldRef: {fieldPath: metadata.name}}},
             {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}],
       readinessProbe: {httpGet: {port: 80}}, livenessProbe: {grpc: {port: 81}, periodSeconds: 3},
       lifecycle: {preStop: {httpGet: {port: 80}}}},
      {name: b, image: "b:latest", imagePullPolicy: ""},
      {name: c, image: "c@sha256:0000000000000000000000000000000000000000000000000000000000000000"}],
    volumes: [
      {name: bare}, {name: s, secret: {secretName: s}}, {name: c, configMap: {name: c}},
      {name: h, hostPath: {path: /h}},
      {name: d, downwardAPI: {items: [{path: n, fieldRef: {fieldPath: metadata.name}}]}},
      {name: p, projected: {sources: [{serviceAccountToken: {path: t}}]}},
      {name: e, ephemeral: {volumeClaimTemplate: {spec: &claim {
         accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}},
      {name: i, iscsi: {targetPortal: "10.0.0.1:3260", iqn: "iqn.2001-04.com.example:disk", lun: 1}},
      {name: z, azureDisk: {diskName: d, diskURI: "https://d.test/d.vhd"}}],
    serviceAccountName: default, automountServiceAccountToken: false}}
- {apiVersion: v1, kind: Pod, spec: {hostNetwork: true, serviceAccount: default, automountServiceAccountToken: false,
    containers: [{name: a, image: a, ports: [{containerPort: 80}]}]}}
- {apiVersion: apps/v1, kind: Deployment, spec: &workload {
    selector: {matchLabels: {app: a}}, template: &template {metadata: {labels: {app: a}}, spec: *pod}}}
- {apiVersion: apps/v1, kind: Deployment, spec: {<<: *workload, replicas: 0, strategy: {type: Recreate}}}
- {apiVersion: apps/v1, kind: Deployment, spec: {<<: *workload, replicas: null, strategy: {rollingUpdate: {maxSurge: 2}}}}
- {apiVersion: apps/v1, kind: ReplicaSet, spec: *workload}
- {apiVersion: apps/v1, kind: DaemonSet, spec: *workload}
- {apiVersion: apps/v1, kind: StatefulSet, spec: {<<: *workload, serviceName: a}}
- {apiVersion: apps/v1, kind: StatefulSet, spec: {<<: *workload, serviceName: a, updateStrategy: {type: OnDelete},
    volumeClaimTemplates: [{metadata: {name: data}, spec: *claim}]}}
- {apiVersion: v1, kind: ReplicationController, spec: {template: *template}}
- {apiVersion: batch/v1, kind: Job, spec: &job {template: {metadata: {labels: {app: a}}, spec: {
    restartPolicy: Never, containers: [{name: a, image: "a:1"}]}}}}
- {apiVersion: batch/v1, kind: Job, spec: {<<: *job, parallelism: 2}}
- {apiVersion: batch/v1, kind: Job, spec: {<<: *job, completions: 2, completionMode: Indexed, backoffLimitPerIndex: 1,
    podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}}}
- {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "@daily", jobTemplate: {spec: *job}}}
- {apiVersion: v1, kind: Service, spec: {ports: [{name: a, port: 80}, {name: b, port: 81, targetPort: web}]}}
- {apiVersion: v1, kind: Service, spec: {type: LoadBalancer, sessionAffinity: ClientIP, ports: [{port: 80}]}}
- {apiVersion: v1, kind: Service, spec: {type: ExternalName, externalName: a.test}}
- {apiVersion: v1, kind: Endpoints, subsets: [{addresses: [{ip: 10.0.0.1}], ports: [{port: 80}]}]}
- {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, endpoints: [{addresses: [10.0.0.1]}], ports: [{port: 80}]}
- {apiVersion: v1, kind: Secret, data: {a: YQ==, b: Yg==}, stringData: {b: é}}
- {apiVersion: v1, kind: Namespace}
- {apiVersion: v1, kind: PersistentVolumeClaim, spec: *claim}
- {apiVersion: v1, kind: PersistentVolume, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /h}}}
- {apiVersion: v1, kind: LimitRange, spec: {limits: [{type: Container, max: {cpu: "2"}, min: {cpu: "1", memory: 1Mi}}]}}
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {egress: [{ports: [{port: 53}]}]}}
- {apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: a.test/a, parameters: {kind: A, name: a}}}
- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: &scaler {
    maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}
- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {<<: *scaler, behavior: {scaleDown: {stabilizationWindowSeconds: 60}}}}
- {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, spec: {<<: *scaler, targetCPUUtilizationPercentage: 50}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {kind: ClusterRole, name: view},
    subjects: [{kind: User, name: a}, {kind: Group, name: b}, {kind: ServiceAccount, name: c}]}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1}
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: a.test/a}
- {apiVersion: storage.k8s.io/v1, kind: CSIDriver, spec: {}}
- {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, webhooks: &hooks [
    {name: a.b.test, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: a, namespace: a}},
     rules: &rules [{apiGroups: [a.test], apiVersions: [v1], operations: [CREATE], resources: [as]}]}]}
- {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, webhooks: *hooks}
- {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, spec: {
    matchConstraints: {resourceRules: *rules}, validations: [{expression: "true"}]}}
- {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: kilns.defaults.test}, spec: {
    group: defaults.test, scope: Namespaced, names: {kind: Kiln, plural: kilns},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {
      spec: {type: object, default: {}, properties: {
        heat: {type: integer, default: 900}, lit: {type: boolean, default: false}, fuel: {type: string, default: gas},
        note: {type: string, nullable: true, default: none},
        door: {type: object, properties: {width: {type: integer, default: 2}}},
        shelves: {type: array, items: {type: object, properties: {depth: {type: integer, default: 1}}}}}}}}}}]}}
- {apiVersion: defaults.test/v1, kind: Kiln}
- {apiVersion: defaults.test/v1, kind: Kiln, spec: {heat: null, fuel: "", note: null, shelves: [{}, {depth: 0}]}}
