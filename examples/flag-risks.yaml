# Labels each Deployment that runs a :latest image or lacks a CPU or memory limit, for as long
# as it does. Nothing restarts. To list them:
#   kubectl get deployments -A -l example.com/latest-image
#   kubectl get deployments -A -l example.com/missing-limits
apiVersion: v1
kind: ServiceAccount
metadata: {name: flag-risks, namespace: automation}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: automation-flag-risks}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: automation-flag-risks}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: automation-flag-risks}
subjects: [{kind: ServiceAccount, name: flag-risks, namespace: automation}]
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: flag-risks, namespace: automation}
spec:
  serviceAccountName: flag-risks
  resourceKind: deployments
  reconcile: |
    WITH self.spec.template.spec AS pod
    UNWIND pod.containers + coalesce(pod.initContainers, []) AS c
    // An image with neither a tag nor a digest is :latest too.
    WITH c.image ENDS WITH ":latest" OR NOT split(c.image, "/")[-1] CONTAINS ":" AS latest,
         c.resources.limits.cpu IS NULL OR c.resources.limits.memory IS NULL AS unlimited
    KEEP self.metadata.labels["example.com/latest-image"] = CASE WHEN latest THEN "true" END,
         self.metadata.labels["example.com/missing-limits"] = CASE WHEN unlimited THEN "true" END
