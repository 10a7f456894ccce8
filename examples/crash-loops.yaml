# Scales a Deployment to zero when a container has crashed ten times and no replica is available:
#   kubectl label deployment worker example.com/stop-crash-loops=true
# An annotation tells why, and the earlier size. Scale it up again once it is fixed.
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: crash-loops, namespace: automation}
spec:
  serviceAccountName: crash-loops
  resourceKind: deployments
  selector: {matchLabels: {example.com/stop-crash-loops: "true"}}
  reconcile: |
    // A bad rollout whose old pods still serve is left alone.
    MATCH (self)->(:ReplicaSet)->(p:Pod)
    WHERE self.spec.replicas > 0 AND coalesce(self.status.availableReplicas, 0) = 0
      AND p.metadata.deletionTimestamp IS NULL
      AND any(c IN p.status.containerStatuses + coalesce(p.status.initContainerStatuses, [])
              WHERE c.state.waiting.reason = "CrashLoopBackOff" AND c.restartCount >= 10)
    SET self.spec.replicas = 0,
        self.metadata.annotations["example.com/stopped"] =
          p.name + " kept crashing; replicas was " + self.spec.replicas
