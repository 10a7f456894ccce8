# Deletes an object when its time to live, counted from its creation, runs out:
#   kubectl annotate deployment preview example.com/ttl=36h
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: ttl, namespace: automation}
spec:
  serviceAccountName: ttl
  resourceKinds: [deployments, statefulsets, jobs, services, configmaps]
  deleteLimit: {count: 20, per: 1h}
  reconcile: |
    // The rule wakes at the second when this turns true. With no annotation it never does.
    WITH duration(self.metadata.annotations["example.com/ttl"]) AS ttl
    WHERE datetime(self.metadata.creationTimestamp) + ttl <= datetime()
    DELETE self
