# Gives each Deployment with several replicas a PodDisruptionBudget, so that draining nodes
# takes its pods one at a time. The budget goes when fewer than two replicas are left.
apiVersion: v1
kind: ServiceAccount
metadata: {name: disruption-budgets, namespace: automation}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: automation-disruption-budgets}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: automation-disruption-budgets}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: automation-disruption-budgets}
subjects: [{kind: ServiceAccount, name: disruption-budgets, namespace: automation}]
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: disruption-budgets, namespace: automation}
spec:
  serviceAccountName: disruption-budgets
  resourceKind: deployments
  deleteLimit: {count: 100, per: 1h}
  reconcile: |
    // A pod under two budgets cannot be evicted at all, so ours gives way to any other.
    OPTIONAL MATCH (self)->(other:PodDisruptionBudget) WHERE other.name <> self.name
    WITH other WHERE other IS NULL AND self.spec.replicas > 1
    MERGE (:PodDisruptionBudget {name: self.name, spec: {
      selector: self.spec.selector, maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow"}})
