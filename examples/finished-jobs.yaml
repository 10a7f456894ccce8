# Deletes a Job, and its pods, an hour after it succeeds or fails:
#   kubectl label job import example.com/clean-up=true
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
