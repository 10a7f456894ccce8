# Gives each Deployment with several replicas a PodDisruptionBudget, so that draining nodes
# takes its pods one at a time. The budget goes when fewer than two replicas are left.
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
