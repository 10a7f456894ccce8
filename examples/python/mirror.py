import kubewright as kw
from kubewright.kinds import Namespace, Secret


class MirrorSpec(kw.Model):
    secret: str
    from_namespace: str
    into: kw.LabelSelector
    """The namespaces that get a copy."""


class MirrorStatus(kw.Status):
    copies: int = 0


class Mirror(kw.Resource[MirrorSpec, MirrorStatus], api="example.dev/v1", scope="Cluster"):
    """Keeps one Secret copied into every selected namespace."""


@kw.reconciler(Mirror, owns=[Secret])
async def mirror(it: Mirror, cluster: kw.Cluster) -> kw.Outcome[MirrorStatus]:
    source = await cluster.get(Secret, it.spec.secret, it.spec.from_namespace)
    if source is None:  # only Ready prunes, so the copies stay
        return kw.Waiting("SourceMissing", f"there is no Secret {it.spec.secret}")
    copies = [
        Secret(source.name, namespace.name, type=source["type"], data=source.get("data"))
        for namespace in await cluster.list(Namespace, labels=it.spec.into)
        if namespace.name != source.namespace and not namespace.terminating
    ]
    return kw.Ready(MirrorStatus(copies=len(copies)), children=copies)


if __name__ == "__main__":
    kw.run(mirror, install_crds=True)
