# Reports each workload that runs a :latest image or lacks a CPU or memory limit, for as long as
# it does. It changes nothing. To list them:
#   kubectl get reports -A
#   kubewright scan
# To refuse new ones, add `enforcement: Deny`.
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: flag-risks, namespace: automation}
spec:
  serviceAccountName: flag-risks
  resourceKind: pods
  description: Pin each image, and limit each container.
  validate: |
    UNWIND containers(self) AS c
    // An image with neither a tag nor a digest is :latest too.
    WITH c WHERE c.image ENDS WITH ":latest" OR NOT split(c.image, "/")[-1] CONTAINS ":"
    RETURN c.name + " runs the latest " + c.image AS message, "high" AS severity;

    // Ephemeral containers can have no limits.
    UNWIND self.spec.containers + coalesce(self.spec.initContainers, []) AS c
    UNWIND ["cpu", "memory"] AS resource
    WITH c, resource WHERE c.resources.limits[resource] IS NULL
    RETURN c.name + " has no " + resource + " limit" AS message
