# Scales a Deployment to zero from 20:00 to 07:00, and then back to its earlier size:
#   kubectl label deployment web example.com/sleep-at-night=true
# One that somebody scales up during the night keeps that size.
# One that loses the label during the night wakes at once.
apiVersion: v1
kind: ServiceAccount
metadata: {name: sleep-at-night, namespace: automation}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: automation-sleep-at-night}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: automation-sleep-at-night}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: automation-sleep-at-night}
subjects: [{kind: ServiceAccount, name: sleep-at-night, namespace: automation}]
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: sleep-at-night, namespace: automation}
spec:
  serviceAccountName: sleep-at-night
  resourceKind: deployments
  timeZone: UTC
  reconcile: |
    // Night. The size is noted in the same write that changes it, so it cannot be lost. It is in
    // a label, since `kubectl rollout undo` replaces annotations.
    WITH datetime().hour AS hour, self.metadata.labels AS labels
    WHERE labels["example.com/sleep-at-night"] = "true" AND (hour >= 20 OR hour < 7)
      AND labels["example.com/day-size"] IS NULL AND self.spec.replicas > 0
    SET self.metadata.labels["example.com/day-size"] = self.spec.replicas,
        self.spec.replicas = 0;

    // Day. The size may also be given in an annotation.
    WITH datetime().hour AS hour, self.metadata.labels AS labels
    WITH coalesce(labels["example.com/sleep-at-night"], "") = "true" AS sleeps, hour, labels
    WITH coalesce(labels["example.com/day-size"],
                  CASE WHEN sleeps THEN self.metadata.annotations["example.com/day-size"] END) AS size,
         sleeps, hour
    WHERE size IS NOT NULL AND (NOT sleeps OR (hour >= 7 AND hour < 20))
    SET self.spec.replicas = CASE WHEN self.spec.replicas = 0 THEN toInteger(size) END
    REMOVE self.metadata.labels["example.com/day-size"],
           self.metadata.annotations["example.com/day-size"]
