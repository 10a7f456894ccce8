# Restarts a Deployment when the data of a ConfigMap or Secret that it uses changes:
#   kubectl label deployment web example.com/restart-on-change=true
# Installing the rule restarts nothing, and neither does deleting a ConfigMap or Secret.
apiVersion: v1
kind: Namespace
metadata: {name: automation}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: restart-on-change, namespace: automation}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: automation-restart-on-change}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: automation-restart-on-change}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: automation-restart-on-change}
subjects: [{kind: ServiceAccount, name: restart-on-change, namespace: automation}]
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: restart-on-change, namespace: automation}
spec:
  serviceAccountName: restart-on-change
  resourceKind: deployments
  selector: {matchLabels: {example.com/restart-on-change: "true"}}
  reconcile: |
    OPTIONAL MATCH (self)->(c:ConfigMap)
    OPTIONAL MATCH (self)->(s:Secret)
    UNWIND [c, s] AS used
    // One annotation remembers each. The uid keeps a short secret from being guessed by its hash.
    WITH "seen.example.com/" + hash(used.kind + "/" + used.name) AS key,
         hash([used.metadata.uid, used.data, used.binaryData]) AS current
    SET self.metadata.annotations[key] = current
    // Changing the pod template is the restart. At first sight there is nothing to differ from.
    WITH current WHERE self.metadata.annotations[key] <> current
    SET self.spec.template.metadata.annotations["example.com/restarted-for"] = current
