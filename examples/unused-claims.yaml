# Deletes a PersistentVolumeClaim, usually with its data, once it has been unused for seven days:
#   kubectl label pvc scratch example.com/delete-when-unused=true
# It is in use while a pod or a workload names it, even one that is scaled to zero.
# A use that begins and ends while the operator is down goes unseen.
apiVersion: v1
kind: ServiceAccount
metadata: {name: unused-claims, namespace: automation}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: automation-unused-claims}
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, patch, delete]
  - {apiGroups: [""], resources: [pods, replicationcontrollers], verbs: [get, list, watch]}
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [get, list, watch]
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: automation-unused-claims}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: automation-unused-claims}
subjects: [{kind: ServiceAccount, name: unused-claims, namespace: automation}]
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: unused-claims, namespace: automation}
spec:
  serviceAccountName: unused-claims
  resourceKind: persistentvolumeclaims
  selector: {matchLabels: {example.com/delete-when-unused: "true"}}
  deleteLimit: {count: 5, per: 24h}
  # A claim that is labelled again, or restored from a backup, starts its seven days afresh.
  onCreate: REMOVE self.metadata.annotations["example.com/unused-since"]
  reconcile: |
    MATCH (self)
    WHERE (self)--(:Pod) OR (self)--(:Deployment) OR (self)--(:StatefulSet) OR (self)--(:DaemonSet)
       OR (self)--(:ReplicaSet) OR (self)--(:ReplicationController)
       OR (self)--(:CronJob) OR (self)--(:Job)
    REMOVE self.metadata.annotations["example.com/unused-since"];

    WITH datetime(self.metadata.annotations["example.com/unused-since"]) AS since
    WHERE NOT ((self)--(:Pod) OR (self)--(:Deployment) OR (self)--(:StatefulSet)
               OR (self)--(:DaemonSet) OR (self)--(:ReplicaSet) OR (self)--(:ReplicationController)
               OR (self)--(:CronJob) OR (self)--(:Job))
    SET self.metadata.annotations["example.com/unused-since"] = coalesce(since, datetime())
    WITH since WHERE since + duration("7d") <= datetime()
    DELETE self
