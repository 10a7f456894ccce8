# Deletes a PersistentVolumeClaim, usually with its data, once it has been unused for seven days:
#   kubectl label pvc scratch example.com/delete-when-unused=true
# It is in use while a pod or a workload names it, even one that is scaled to zero.
# A use that begins and ends while the operator is down goes unseen.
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
