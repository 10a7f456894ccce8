name: wildcard-role
library: [wildcard-role]
given:
  - {kind: Role, metadata: {name: a}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
  - kind: ClusterRole
    metadata: {name: built-in, labels: {kubernetes.io/bootstrapping: rbac-defaults}}
    rules: [{apiGroups: [""], resources: ['*'], verbs: [get]}]
steps:
  - findings: []
  - apply:
      - kind: Role
        metadata: {name: a}
        rules: [{apiGroups: [""], resources: [pods], verbs: ['*']}]
      - kind: ClusterRole
        metadata: {name: b}
        rules: [{apiGroups: [""], resources: ['*'], verbs: [get]}]
  - findings:
      - {object: Role/a, message: it has * among its verbs}
      - {object: ClusterRole/b, message: it has * among its resources}
---
name: reaches-cluster-admin
library: [reaches-cluster-admin]
given:
  - kind: ClusterRole
    metadata: {name: a}
    rules: [{apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [get]}]
  - kind: ClusterRoleBinding
    metadata: {name: ci}
    roleRef: {kind: ClusterRole, name: a}
    subjects: [{kind: ServiceAccount, namespace: default, name: ci}]
steps:
  - findings: []
  - apply:
      - kind: ClusterRole
        metadata: {name: a}
        rules: [{apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [bind]}]
  - findings:
      - {object: ClusterRoleBinding/ci, message: ServiceAccount default/ci can reach cluster-admin}
---
name: reads-every-secret
library: [reads-every-secret]
given:
  - kind: ClusterRole
    metadata: {name: a}
    rules: [{apiGroups: [""], resources: [secrets], verbs: [get], resourceNames: [one]}]
  - kind: ClusterRoleBinding
    metadata: {name: ci}
    roleRef: {kind: ClusterRole, name: a}
    subjects: [{kind: ServiceAccount, namespace: default, name: ci}]
steps:
  - findings: []
  - apply:
      - kind: ClusterRole
        metadata: {name: a}
        rules: [{apiGroups: [""], resources: [secrets], verbs: [list]}]
  - findings:
      - {object: ClusterRoleBinding/ci, message: default/ci can read every Secret}
---
name: execs-into-every-pod
library: [execs-into-every-pod]
given:
  - kind: ClusterRole
    metadata: {name: a}
    rules: [{apiGroups: [""], resources: [pods], verbs: [create]}]
  - kind: ClusterRoleBinding
    metadata: {name: ci}
    roleRef: {kind: ClusterRole, name: a}
    subjects: [{kind: ServiceAccount, namespace: default, name: ci}]
steps:
  - findings: []
  - apply:
      - kind: ClusterRole
        metadata: {name: a}
        rules: [{apiGroups: [""], resources: [pods/exec], verbs: [create]}]
  - findings:
      - {object: ClusterRoleBinding/ci, message: default/ci can exec into every pod}
---
name: exposes-powerful-workload
library: [exposes-powerful-workload]
given:
  - kind: Ingress
    metadata: {name: web}
    spec:
      rules:
        - http:
            paths:
              - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
  - {kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}], selector: {app: web}}}
  - kind: Pod
    metadata: {name: web, labels: {app: web}}
    spec: {containers: [{name: main, image: 'app:1'}]}
  - {kind: ServiceAccount, metadata: {name: ci}}
  - kind: ClusterRole
    metadata: {name: all}
    rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]
  - kind: ClusterRoleBinding
    metadata: {name: ci}
    roleRef: {kind: ClusterRole, name: all}
    subjects: [{kind: ServiceAccount, namespace: default, name: ci}]
steps:
  - findings: []
  - delete: Pod/web
  - apply:
      - kind: Pod
        metadata: {name: web, labels: {app: web}}
        spec: {serviceAccountName: ci, containers: [{name: main, image: 'app:1'}]}
  - findings:
      - {object: Ingress/web, message: 'it leads to the Pod web, which is cluster-admin'}
