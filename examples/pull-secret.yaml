# Keeps a copy of automation/pull-secret in every namespace that asks for one:
#   kubectl -n automation create secret docker-registry pull-secret --docker-server=...
#   kubectl label namespace shop example.com/pull-secret=true
# A copy follows the source, is repaired when edited or deleted, and goes with the label.
# A Secret of that name that a namespace already has is left alone, and reported in the status.
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pull-secret, namespace: automation}
spec:
  serviceAccountName: pull-secret
  resourceKind: namespaces
  selector: {matchLabels: {example.com/pull-secret: "true"}}
  deleteLimit: {count: 20, per: 1h}
  reconcile: |
    // While the source is missing the rule waits, and the copies stay.
    MATCH (source:Secret {name: "pull-secret", namespace: "automation"})
    MERGE (:Secret {name: "pull-secret", namespace: self.name,
                    type: source.type, data: source.data})
