# Deletes a Deployment when its time to live, counted from its creation, runs out:
#   kubectl annotate deployment preview example.com/ttl=36h
# The query suits any kind: change resourceKind and the ClusterRole.
apiVersion: v1
kind: ServiceAccount
metadata: {name: ttl, namespace: automation}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: automation-ttl}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: automation-ttl}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: automation-ttl}
subjects: [{kind: ServiceAccount, name: ttl, namespace: automation}]
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: ttl, namespace: automation}
spec:
  serviceAccountName: ttl
  resourceKind: deployments
  deleteLimit: {count: 20, per: 1h}
  reconcile: |
    // The rule wakes at the second when this turns true. With no annotation it never does.
    WITH duration(self.metadata.annotations["example.com/ttl"]) AS ttl
    WHERE datetime(self.metadata.creationTimestamp) + ttl <= datetime()
    DELETE self
