# Deletes a Job, and its pods, an hour after it succeeds or fails:
#   kubectl label job import example.com/clean-up=true
apiVersion: v1
kind: ServiceAccount
metadata: {name: finished-jobs, namespace: automation}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: automation-finished-jobs}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: automation-finished-jobs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: automation-finished-jobs}
subjects: [{kind: ServiceAccount, name: finished-jobs, namespace: automation}]
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: finished-jobs, namespace: automation}
spec:
  serviceAccountName: finished-jobs
  resourceKind: jobs
  selector: {matchLabels: {example.com/clean-up: "true"}}
  deleteLimit: {count: 200, per: 1h}
  reconcile: |
    MATCH (self)
    WHERE any(c IN self.status.conditions
              WHERE c.type IN ["Complete", "Failed"] AND c.status = "True"
                AND datetime(c.lastTransitionTime) + duration("1h") <= datetime())
    DELETE self
