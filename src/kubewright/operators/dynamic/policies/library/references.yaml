# Objects that name or select something that is not there, or that clash with another.
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: service-selects-nothing}
spec:
  resourceKind: services
  severity: medium
  description: A Service whose selector matches no workload has nowhere to send traffic.
  validate: |
    WITH self WHERE size(self.spec.selector) > 0 AND self.spec.type != "ExternalName"
      // No template has the labels that a StatefulSet gives to each of its pods.
      AND none(key IN keys(self.spec.selector) WHERE key =~ "^(statefulset|apps).kubernetes.io/")
    MATCH (self)
    WHERE NOT (self)-[:SELECTS]->(:Pod|Deployment|StatefulSet|DaemonSet|ReplicaSet|Job|CronJob|ReplicationController)
    RETURN "it selects nothing" AS message, "spec.selector" AS path, self.namespace AS missingIn
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: service-port-missing}
spec:
  resourceKind: services
  severity: high
  description: A named targetPort must be among its pods' ports.
  validate: |
    MATCH (self)-[:SELECTS]->(w:Pod|Deployment|StatefulSet|DaemonSet|ReplicaSet|Job|CronJob|ReplicationController)
    WITH collect(coalesce(containers(w)[*].ports[*].name, [])) AS named WHERE size(named) > 0
    UNWIND self.spec.ports[*].targetPort AS port
    WITH port, named WHERE toIntegerOrNull(port) IS NULL AND none(names IN named WHERE port IN names)
    RETURN "nothing that it selects has a port named " + port AS message, "spec.ports" AS path
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: ingress-without-service}
spec:
  resourceKind: ingresses.networking.k8s.io
  severity: high
  description: An Ingress answers 503 for a Service or port that is not there.
  validate: |
    UNWIND coalesce(self.spec.rules[*].http.paths[*].backend.service, []) + [self.spec.defaultBackend.service] AS ref
    // AWS's load balancer controller takes such a backend from an annotation.
    WITH ref WHERE ref IS NOT NULL AND coalesce(ref.port.name, "") != "use-annotation"
    WITH DISTINCT ref.name AS name, coalesce(ref.port.name, ref.port.number) AS port
    OPTIONAL MATCH (s:Service {name: name})
    WITH name, port, s
    WHERE s IS NULL OR s.spec.type != "ExternalName" AND NOT (s.spec.ports[*].name = port OR s.spec.ports[*].port = port)
    RETURN DISTINCT
      CASE WHEN s IS NULL THEN "there is no Service " + name ELSE "the Service " + name + " has no port " + port END AS message,
      CASE WHEN s IS NULL THEN self.namespace END AS missingIn
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: route-without-service}
spec:
  resourceKind: httproutes.gateway.networking.k8s.io
  severity: high
  description: A route answers 500 for a Service that is not there.
  validate: |
    UNWIND self.spec.rules[*].backendRefs[*] AS ref
    WITH ref WHERE coalesce(ref.kind, "Service") = "Service" AND coalesce(ref.group, "") = ""
    WITH DISTINCT coalesce(ref.namespace, self.namespace) AS namespace, ref.name AS name
    WHERE NOT EXISTS { (:Service {namespace: namespace, name: name}) }
    RETURN "there is no Service " + namespace + "/" + name AS message, namespace AS missingIn
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: missing-configmap}
spec:
  resourceKind: pods
  severity: high
  description: A pod cannot start without the ConfigMaps that it needs.
  validate: |
    WITH self WHERE NOT coalesce(self.status.phase, "Pending") IN ["Succeeded", "Failed"]
    UNWIND [v IN coalesce(self.spec.volumes, []) | v.configMap]
      + coalesce(self.spec.volumes[*].projected.sources[*].configMap, [])
      + coalesce(containers(self)[*].envFrom[*].configMapRef, [])
      + coalesce(containers(self)[*].env[*].valueFrom.configMapKeyRef, []) AS ref
    WITH ref WHERE ref.name != "" AND NOT coalesce(ref.optional, false) AND ref.name != "kube-root-ca.crt"
    WITH DISTINCT ref.name AS name WHERE NOT EXISTS { (:ConfigMap {name: name}) }
    RETURN "there is no ConfigMap " + name AS message, self.namespace AS missingIn
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: missing-secret}
spec:
  resourceKind: pods
  severity: high
  description: A pod cannot start without the Secrets that it needs.
  validate: |
    WITH self WHERE NOT coalesce(self.status.phase, "Pending") IN ["Succeeded", "Failed"]
    UNWIND [v IN coalesce(self.spec.volumes, []) | {name: v.secret.secretName, optional: v.secret.optional}]
      + coalesce(self.spec.volumes[*].projected.sources[*].secret, [])
      + coalesce(containers(self)[*].envFrom[*].secretRef, [])
      + coalesce(containers(self)[*].env[*].valueFrom.secretKeyRef, []) AS ref
    WITH ref WHERE ref.name != "" AND NOT coalesce(ref.optional, false)
    WITH DISTINCT ref.name AS name WHERE NOT EXISTS { (:Secret {name: name}) }
    RETURN "there is no Secret " + name AS message, self.namespace AS missingIn
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: missing-key}
spec:
  resourceKind: pods
  severity: high
  description: A container cannot start without the keys that its variables name.
  validate: |
    WITH self WHERE NOT coalesce(self.status.phase, "Pending") IN ["Succeeded", "Failed"]
    UNWIND containers(self)[*].env[*].valueFrom.configMapKeyRef AS ref
    MATCH (source:ConfigMap {name: ref.name})
    WHERE NOT coalesce(ref.optional, false) AND source.data[ref.key] IS NULL
    RETURN DISTINCT "the ConfigMap " + ref.name + " has no key " + ref.key AS message;

    WITH self WHERE NOT coalesce(self.status.phase, "Pending") IN ["Succeeded", "Failed"]
    UNWIND containers(self)[*].env[*].valueFrom.secretKeyRef AS ref
    MATCH (source:Secret {name: ref.name})
    WHERE NOT coalesce(ref.optional, false) AND source.data[ref.key] IS NULL
    RETURN DISTINCT "the Secret " + ref.name + " has no key " + ref.key AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: missing-claim}
spec:
  resourceKind: pods
  severity: high
  description: A pod is not scheduled until its claims exist.
  validate: |
    WITH self WHERE NOT coalesce(self.status.phase, "Pending") IN ["Succeeded", "Failed"]
    UNWIND self.spec.volumes[*].persistentVolumeClaim.claimName AS name
    WITH DISTINCT name WHERE NOT EXISTS { (:PersistentVolumeClaim {name: name}) }
      // A StatefulSet makes its own.
      AND NOT EXISTS { (s:StatefulSet) WHERE s.spec.volumeClaimTemplates[*].metadata.name = name }
    RETURN "there is no PersistentVolumeClaim " + name AS message, self.namespace AS missingIn
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: missing-service-account}
spec:
  resourceKind: pods
  severity: high
  description: No pod can be made until its ServiceAccount exists.
  validate: |
    WITH self WHERE NOT coalesce(self.status.phase, "Pending") IN ["Succeeded", "Failed"]
    WITH self.spec.serviceAccountName AS name
    WHERE name != "default" AND NOT EXISTS { (:ServiceAccount {name: name}) }
    RETURN "there is no ServiceAccount " + name AS message, self.namespace AS missingIn
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: autoscaler-without-target}
spec:
  resourceKind: horizontalpodautoscalers
  severity: medium
  description: An autoscaler with no target scales nothing.
  validate: |
    WITH self.spec.scaleTargetRef AS ref
    WHERE ref.kind IN ["Deployment", "StatefulSet", "ReplicaSet"] AND coalesce(ref.apiVersion, "apps/") STARTS WITH "apps/"
      AND NOT EXISTS { (w:Deployment|StatefulSet|ReplicaSet {name: ref.name}) WHERE w.kind = ref.kind }
    RETURN "there is no " + ref.kind + " " + ref.name AS message, self.namespace AS missingIn
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: budget-selects-nothing}
spec:
  resourceKind: poddisruptionbudgets
  severity: medium
  description: A disruption budget whose selector matches no workload protects nothing.
  validate: |
    MATCH (self)
    WHERE NOT (self)-[:SELECTS]->(:Pod|Deployment|StatefulSet|DaemonSet|ReplicaSet|Job|CronJob|ReplicationController)
    RETURN "it selects nothing" AS message, "spec.selector" AS path, self.namespace AS missingIn
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: budget-allows-no-eviction}
spec:
  resourceKind: poddisruptionbudgets
  severity: medium
  description: A disruption budget that allows no eviction keeps nodes from being drained.
  validate: |
    WITH self WHERE self.spec.maxUnavailable IN [0, "0%"] OR self.spec.minAvailable = "100%"
    RETURN "it allows no eviction" AS message;

    MATCH (self)-[:SELECTS]->(w:Deployment|StatefulSet)
    WITH sum(w.spec.replicas) AS replicas, sum(COUNT { (w)<-[:REFERENCES]-(:HorizontalPodAutoscaler) }) AS autoscalers
    WHERE autoscalers = 0 AND replicas > 0 AND toIntegerOrNull(self.spec.minAvailable) >= replicas
    RETURN "it needs every replica, and so allows no eviction" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: overlapping-budgets}
spec:
  resourceKind: pods
  severity: medium
  description: A pod that two disruption budgets select cannot be evicted.
  validate: |
    MATCH (self)<-[:SELECTS]-(b:PodDisruptionBudget)
    WITH collect(b.name) AS budgets WHERE size(budgets) > 1
    RETURN "it is in the budgets " + join(budgets, ", ") AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: host-claimed-twice}
spec:
  resourceKind: ingresses.networking.k8s.io
  severity: high
  description: Two namespaces that claim one host can take each other's traffic.
  validate: |
    UNWIND self.spec.rules[*].host AS host
    MATCH (other:ingresses.networking.k8s.io {namespace: ""})
    WHERE other.namespace != self.namespace AND host IN other.spec.rules[*].host
      AND coalesce(other.spec.ingressClassName, "") = coalesce(self.spec.ingressClassName, "")
    RETURN DISTINCT host + " is also claimed in " + other.namespace AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: webhook-without-service}
spec:
  resourceKinds: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  severity: high
  description: A webhook with no Service fails for every write that it covers.
  validate: |
    UNWIND self.webhooks[*].clientConfig.service AS ref
    WITH DISTINCT ref.namespace AS namespace, ref.name AS name
    WHERE NOT EXISTS { (:Service {namespace: namespace, name: name}) }
    RETURN "there is no Service " + namespace + "/" + name AS message, namespace AS missingIn
