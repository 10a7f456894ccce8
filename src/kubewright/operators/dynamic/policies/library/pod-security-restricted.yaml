# The restricted Pod Security Standard of Kubernetes 1.34. It includes the baseline.
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-volume-types}
spec:
  resourceKind: pods
  severity: medium
  description: Reach storage through a claim or a CSI driver.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    UNWIND self.spec.volumes AS v
    WITH v WHERE all(
      source IN [v.configMap, v.csi, v.downwardAPI, v.emptyDir, v.ephemeral, v.image,
                 v.persistentVolumeClaim, v.projected, v.secret]
      WHERE source IS NULL)
    RETURN "the volume " + v.name + " is of a type that is not allowed" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-privilege-escalation}
spec:
  resourceKind: pods
  severity: medium
  description: Set allowPrivilegeEscalation to false, so that no program gains rights.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    WITH self WHERE coalesce(self.spec.os.name, "linux") != "windows"
    UNWIND containers(self) AS c
    WITH c WHERE coalesce(c.securityContext.allowPrivilegeEscalation, true)
    RETURN c.name + " allows privilege escalation" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-run-as-non-root}
spec:
  resourceKind: pods
  severity: medium
  description: Set runAsNonRoot to true, for the pod or for each container.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    WITH self WHERE self.spec.securityContext.runAsNonRoot = false
    RETURN "the pod sets runAsNonRoot to false" AS message;

    UNWIND containers(self) AS c
    WITH c WHERE NOT coalesce(c.securityContext.runAsNonRoot, self.spec.securityContext.runAsNonRoot, false)
    RETURN c.name + " may run as root" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-run-as-user}
spec:
  resourceKind: pods
  severity: medium
  description: Set runAsUser to something other than 0, or leave it out.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    WITH self WHERE self.spec.securityContext.runAsUser = 0
    RETURN "the pod runs as root" AS message;

    UNWIND containers(self) AS c
    WITH c WHERE c.securityContext.runAsUser = 0
    RETURN c.name + " runs as root" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-seccomp-profile}
spec:
  resourceKind: pods
  severity: medium
  description: Set seccompProfile.type to RuntimeDefault or Localhost.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    WITH self WHERE coalesce(self.spec.os.name, "linux") != "windows"
      AND self.spec.securityContext.seccompProfile IS NULL
    UNWIND containers(self) AS c
    WITH c WHERE c.securityContext.seccompProfile IS NULL
    RETURN c.name + " has no seccomp profile" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: pod-security-drop-capabilities}
spec:
  resourceKind: pods
  severity: medium
  description: Drop ALL capabilities, and add back only NET_BIND_SERVICE.
  exemptions: [{namespace: kube-system, reason: It runs the cluster itself.}]
  validate: |
    WITH self WHERE coalesce(self.spec.os.name, "linux") != "windows"
    UNWIND containers(self) AS c
    WITH c, c.securityContext.capabilities AS capabilities
    WHERE NOT capabilities.drop[*] = "ALL" OR capabilities.add[*] != "NET_BIND_SERVICE"
    RETURN c.name + " keeps capabilities" AS message
