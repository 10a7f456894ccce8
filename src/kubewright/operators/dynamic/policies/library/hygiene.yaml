# Small faults that hurt later: at the next pull, drain, expiry or upgrade.
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: unpinned-image}
spec:
  resourceKind: pods
  severity: medium
  description: Give each image a tag other than latest, or a digest.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    UNWIND containers(self) AS c
    WITH c WHERE NOT c.image CONTAINS "@" AND (c.image ENDS WITH ":latest" OR NOT c.image =~ ":[^/]+$")
    RETURN c.name + " runs whatever " + c.image + " is at the time" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: missing-requests}
spec:
  resourceKind: pods
  severity: low
  description: Without requests, the scheduler cannot tell whether a pod fits.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    UNWIND self.spec.containers AS c
    UNWIND ["cpu", "memory"] AS resource
    WITH c, resource WHERE c.resources.requests[resource] IS NULL
      AND self.spec["resources"].requests[resource] IS NULL AND self.spec["resources"].limits[resource] IS NULL
    RETURN c.name + " requests no " + resource AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: missing-probe}
spec:
  resourceKind: pods
  severity: low
  description: Without a readiness probe, a pod gets traffic before it can answer.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    WITH self WHERE self.spec.restartPolicy = "Always" AND self.spec.containers[*].ports IS NOT NULL
      AND all(c IN self.spec.containers WHERE c.readinessProbe IS NULL AND c.startupProbe IS NULL)
    RETURN "it has ports, and no readiness probe" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: expiring-certificate}
spec:
  resourceKind: secrets
  severity: high
  description: Renew it, or find out why it was not renewed.
  validate: |
    // That is how the first line of a certificate starts in base64.
    WITH self WHERE self.type = "kubernetes.io/tls" AND self.data["tls.crt"] STARTS WITH "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS"
    WITH certificate(self.data["tls.crt"]) AS c
    // A short-lived one is meant to be renewed at two thirds of its life.
    WHERE c.notAfter < datetime() + duration("14d") AND c.notAfter < datetime() + (c.notAfter - c.notBefore) / 4
    RETURN "its certificate has expired, or is about to" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: unused-configmap}
spec:
  resourceKind: configmaps
  severity: info
  description: Nothing in the cluster refers to it. A program may still read it through the API.
  validate: |
    MATCH (self) WHERE NOT self.namespace STARTS WITH "kube-" AND NOT (self)->()
    RETURN "nothing uses it" AS message, self.namespace AS missingIn
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: unused-secret}
spec:
  resourceKind: secrets
  severity: info
  description: Nothing in the cluster refers to it. A program may still read it through the API.
  validate: |
    MATCH (self) WHERE NOT self.namespace STARTS WITH "kube-" AND NOT (self)->()
    RETURN "nothing uses it" AS message, self.namespace AS missingIn
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: unused-claim}
spec:
  resourceKind: persistentvolumeclaims
  severity: info
  description: No workload mounts it, and its volume still takes room.
  validate: |
    MATCH (self) WHERE self.metadata.ownerReferences IS NULL
      AND NOT (self)--(:Pod|Deployment|StatefulSet|DaemonSet|ReplicaSet|Job|CronJob|ReplicationController)
    RETURN "nothing uses it" AS message, self.namespace AS missingIn
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata:
  name: removed-api-version
  annotations: {kubewright.dev/only-for-files: "true"}
spec:
  resourceKinds: [cronjobs, poddisruptionbudgets, horizontalpodautoscalers, ingresses.networking.k8s.io]
  severity: high
  description: No supported Kubernetes serves this API version.
  validate: |
    WITH self WHERE self.apiVersion CONTAINS "beta"
    WITH split(self.apiVersion, "/")[0] AS group
    RETURN self.apiVersion + " is gone; use " + group + CASE group WHEN "autoscaling" THEN "/v2" ELSE "/v1" END AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata:
  name: removed-api-extensions-ingress
  annotations: {kubewright.dev/only-for-files: "true"}
spec:
  resourceKind: ingresses.extensions
  severity: high
  description: No supported Kubernetes serves this API version.
  validate: |
    RETURN self.apiVersion + " is gone; use networking.k8s.io/v1" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata:
  name: removed-api-pod-security-policy
  annotations: {kubewright.dev/only-for-files: "true"}
spec:
  resourceKind: podsecuritypolicies.policy
  severity: high
  description: No supported Kubernetes serves this API version.
  validate: |
    RETURN self.apiVersion + " is gone; use Pod Security admission" AS message
