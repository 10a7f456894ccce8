"""../tenants.yaml in Python, for the same CRD: ../crds/tenants.yaml."""

import kubewright as kw
from kubewright.kinds import Job, Namespace, NetworkPolicy, ResourceQuota, RoleBinding

LABEL = "example.com/tenant"
EDIT = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"}
OWN_PODS_ONLY = {
    "podSelector": {},
    "policyTypes": ["Ingress"],
    "ingress": [{"from": [{"podSelector": {}}]}],
}


class TenantSpec(kw.Model):
    envs: list[str]
    admins: list[str]
    memory: str = "8Gi"


class Tenant(kw.Resource[TenantSpec, kw.Status], api="example.com/v1", scope="Cluster"):
    """A team, with a namespace for each of its environments."""


@kw.reconciler(Tenant, owns=[Namespace, ResourceQuota, NetworkPolicy, RoleBinding], max_hold=7200)
async def tenants(it: Tenant, cluster: kw.Cluster) -> kw.Outcome[kw.Status]:
    admins = [{"kind": "Group", "name": group} for group in it.spec.admins]
    refusals = []
    for namespace in (f"{it.name}-{env}" for env in it.spec.envs):
        quota = {"hard": {"requests.memory": it.spec.memory}}
        try:
            await cluster.apply(Namespace(namespace, labels={LABEL: it.name}))
            await cluster.apply(ResourceQuota("tenant", namespace, spec=quota))
            await cluster.apply(NetworkPolicy("tenant", namespace, spec=OWN_PODS_ONLY))
            # Last, so that nobody gets into a namespace that has no quota.
            await cluster.apply(RoleBinding("tenant", namespace, roleRef=EDIT, subjects=admins))
        except (kw.Invalid, kw.NameTaken) as refusal:  # one environment holds up no other
            refusals.append(refusal)
    if refusals:
        raise refusals[0]
    return kw.Ready()


@tenants.finalize
async def offboard(it: Tenant, cluster: kw.Cluster) -> None:
    name = f"archive-{it.metadata.uid}"
    container = {"name": "archive", "image": "example.com/archiver:1", "args": [it.name]}
    pod = {"spec": {"restartPolicy": "Never", "containers": [container]}}
    job = Job(name, "automation", spec={"ttlSecondsAfterFinished": 604800, "template": pod})
    archive = await cluster.get(Job, name, "automation") or await cluster.create(job)
    if not archive.ready:
        raise kw.Waiting("Waiting", "waiting until the archive is ready")
    for namespace in await cluster.list(Namespace, labels={LABEL: it.name}):
        await cluster.delete(namespace)


if __name__ == "__main__":
    kw.run(tenants)
