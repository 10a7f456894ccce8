# Keeps a default NetworkPolicy and ResourceQuota in each namespace that has this label:
#   kubectl label namespace shop example.com/defaults=true
# The policy admits traffic from the same namespace only. Both go with the label.
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: namespace-defaults, namespace: automation}
spec:
  serviceAccountName: namespace-defaults
  resourceKind: namespaces
  selector: {matchLabels: {example.com/defaults: "true"}}
  deleteLimit: {count: 20, per: 1h}
  reconcile: |
    // When the watched object is a namespace, the query runs in it.
    MERGE (:NetworkPolicy {name: "default", spec: {
      podSelector: {}, policyTypes: ["Ingress"], ingress: [{from: [{podSelector: {}}]}]}})
    MERGE (:ResourceQuota {name: "default", spec: {
      hard: {pods: "100", "requests.storage": "500Gi", "services.loadbalancers": "2"}}})
