# Scales a Deployment to zero from 20:00 to 07:00, and then back to its earlier size:
#   kubectl label deployment web example.com/sleep-at-night=true
# One that somebody scales up during the night keeps that size.
# One that loses the label during the night stays at zero.
apiVersion: v1
kind: Namespace
metadata: {name: automation}
---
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
  selector: {matchLabels: {example.com/sleep-at-night: "true"}}
  timeZone: UTC
  reconcile: |
    // Night. The size is noted in the same write that changes it, so it cannot be lost.
    WITH datetime().hour AS hour, self.metadata.annotations["example.com/day-size"] AS size
    WHERE (hour >= 20 OR hour < 7) AND size IS NULL AND self.spec.replicas > 0
    SET self.metadata.annotations["example.com/day-size"] = self.spec.replicas,
        self.spec.replicas = 0;

    // Day.
    WITH datetime().hour AS hour, self.metadata.annotations["example.com/day-size"] AS size
    WHERE hour >= 7 AND hour < 20 AND size IS NOT NULL
    SET self.spec.replicas = CASE WHEN self.spec.replicas = 0 THEN toInteger(size) END
    REMOVE self.metadata.annotations["example.com/day-size"]
