# Copies the labels team and cost-center from each namespace to its workloads, and removes the
# copies when the namespace loses them. A value that a workload sets for itself stays.
# Pod templates are not touched, so nothing restarts.
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: namespace-labels, namespace: automation}
spec:
  serviceAccountName: namespace-labels
  resourceKind: namespaces
  reconcile: |
    // KEEP owns one field, and withdraws it when the query no longer gives it a value.
    UNWIND ["team", "cost-center"] AS key
    MATCH (w:Deployment) KEEP w.metadata.labels[key] = self.metadata.labels[key];

    UNWIND ["team", "cost-center"] AS key
    MATCH (w:StatefulSet) KEEP w.metadata.labels[key] = self.metadata.labels[key];

    UNWIND ["team", "cost-center"] AS key
    MATCH (w:DaemonSet) KEEP w.metadata.labels[key] = self.metadata.labels[key]
