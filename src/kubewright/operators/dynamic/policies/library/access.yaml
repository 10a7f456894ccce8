# Who holds wide rights, and which of those workloads can be reached from outside.
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: wildcard-role}
spec:
  resourceKinds: [roles.rbac.authorization.k8s.io, clusterroles]
  severity: medium
  description: A wildcard also grants whatever is added to the cluster later.
  # Not those that Kubernetes makes itself.
  selector: {matchExpressions: [{key: kubernetes.io/bootstrapping, operator: DoesNotExist}]}
  validate: |
    UNWIND ["apiGroups", "resources", "verbs"] AS field
    WITH field WHERE any(rule IN self.rules WHERE "*" IN rule[field])
    RETURN "it has * among its " + field AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: reaches-cluster-admin}
spec:
  resourceKind: clusterrolebindings
  severity: high
  description: These have an administrator's rights, or can give themselves those.
  # Not those that Kubernetes makes itself.
  selector: {matchExpressions: [{key: kubernetes.io/bootstrapping, operator: DoesNotExist}]}
  validate: |
    OPTIONAL MATCH (role:ClusterRole {name: self.roleRef.name})
    WITH role WHERE self.roleRef.name = "cluster-admin" OR any(rule IN role.rules WHERE rule.resourceNames IS NULL AND (
      rule.apiGroups[*] IN ["rbac.authorization.k8s.io", "*"] AND rule.resources[*] IN ["clusterroles", "*"]
        AND rule.verbs[*] IN ["bind", "escalate", "*"]
      OR rule.apiGroups[*] IN ["", "*"] AND rule.resources[*] IN ["users", "groups", "*"]
        AND rule.verbs[*] IN ["impersonate", "*"]))
    UNWIND self.subjects AS s
    RETURN s.kind + " " + coalesce(s.namespace + "/", "") + s.name + " can reach cluster-admin" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: reads-every-secret}
spec:
  resourceKind: clusterrolebindings
  severity: medium
  description: These can read the Secrets of every namespace.
  # Not those that Kubernetes makes itself.
  selector: {matchExpressions: [{key: kubernetes.io/bootstrapping, operator: DoesNotExist}]}
  validate: |
    MATCH (role:ClusterRole {name: self.roleRef.name})
    WHERE role.name != "cluster-admin" AND any(rule IN role.rules WHERE rule.resourceNames IS NULL
      AND rule.apiGroups[*] IN ["", "*"] AND rule.resources[*] IN ["secrets", "*"] AND rule.verbs[*] IN ["get", "list", "watch", "*"])
    UNWIND self.subjects AS s
    RETURN s.kind + " " + coalesce(s.namespace + "/", "") + s.name + " can read every Secret" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: execs-into-every-pod}
spec:
  resourceKind: clusterrolebindings
  severity: medium
  description: These can run programs in the pods of every namespace.
  # Not those that Kubernetes makes itself.
  selector: {matchExpressions: [{key: kubernetes.io/bootstrapping, operator: DoesNotExist}]}
  validate: |
    MATCH (role:ClusterRole {name: self.roleRef.name})
    WHERE role.name != "cluster-admin" AND any(rule IN role.rules WHERE rule.resourceNames IS NULL
      AND rule.apiGroups[*] IN ["", "*"] AND rule.resources[*] IN ["pods/exec", "*/exec", "*"] AND rule.verbs[*] IN ["create", "get", "*"])
    UNWIND self.subjects AS s
    RETURN s.kind + " " + coalesce(s.namespace + "/", "") + s.name + " can exec into every pod" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: exposes-powerful-workload}
spec:
  resourceKind: ingresses.networking.k8s.io
  severity: critical
  description: One flaw in such a workload gives away its node, or the cluster.
  validate: |
    MATCH (self)-[:REFERENCES]->(:Service)-[:SELECTS]->(w:Deployment|StatefulSet|DaemonSet|Pod)
    WHERE w.kind != "Pod" OR w.metadata.ownerReferences IS NULL
    WITH DISTINCT w, coalesce(podSpec(w).serviceAccountName, "default") AS account
    UNWIND [
      CASE WHEN containers(w)[*].securityContext.privileged = true THEN "is privileged" END,
      CASE WHEN can({kind: "ServiceAccount", name: account, namespace: w.namespace}, "*", "*") THEN "is cluster-admin" END
    ] AS power
    WITH w, power WHERE power IS NOT NULL
    RETURN "it leads to the " + w.kind + " " + w.name + ", which " + power AS message
