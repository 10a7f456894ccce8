# Onboards and offboards a team. Apply crds/tenants.yaml and this file, and then:
#   apiVersion: example.com/v1
#   kind: Tenant
#   metadata: {name: shop}
#   spec: {envs: [dev, prod], admins: [shop-team], memory: 16Gi}
# An environment that is taken off the list keeps its namespace until the Tenant is deleted.
# Put the image of your own archiver into onDelete. If it fails, the namespaces stay.
# python/tenants.py is the same operator in Python.
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: tenants, namespace: automation}
spec:
  serviceAccountName: tenants
  resourceKind: tenants.example.com
  reportStatus: true
  maxHold: 2h
  deleteLimit: {count: 50, per: 1h}
  reconcile: |
    UNWIND self.spec.envs AS env
    WITH self.name + "-" + env AS ns
    MERGE (:Namespace {name: ns, metadata: {labels: {"example.com/tenant": self.name}}})
    MERGE (:ResourceQuota {name: "tenant", namespace: ns, spec: {
      hard: {"requests.memory": self.spec.memory}}})
    MERGE (:NetworkPolicy {name: "tenant", namespace: ns, spec: {
      podSelector: {}, policyTypes: ["Ingress"], ingress: [{from: [{podSelector: {}}]}]}})
    // Last, so that nobody gets into a namespace that has no quota.
    MERGE (:RoleBinding {name: "tenant", namespace: ns,
      roleRef: {apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "edit"},
      subjects: [group IN self.spec.admins | {kind: "Group", name: group}]})
  onDelete: |
    // Named by the uid, so that a later tenant of this name gets an archive of its own.
    MERGE (archive:Job {name: "archive-" + self.metadata.uid, namespace: "automation", spec: {
      ttlSecondsAfterFinished: 604800,
      template: {spec: {restartPolicy: "Never", containers: [
        {name: "archive", image: "example.com/archiver:1", args: [self.name]}]}}}})
    WAIT UNTIL ready(archive)
    MATCH (n:Namespace {"example.com/tenant": self.name})
    DELETE n
