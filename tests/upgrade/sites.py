"""A user's operator, which both versions run as it stands."""

import kubewright as kw
from kubewright.kinds import ConfigMap, Secret


class SiteSpec(kw.Model):
    pages: list[str]
    mirror: str
    """A second namespace, where no owner reference can tie a page to its site."""


class SiteStatus(kw.Status):
    pages: int = 0


class Site(kw.Resource[SiteSpec, SiteStatus], api="upgrade.example.dev/v1"):
    pass


@kw.reconciler(Site, owns=[ConfigMap])
async def publish(it, cluster):
    children = [
        ConfigMap(f"{it.name}-{page}", namespace, data={"title": page})
        for page in it.spec.pages
        for namespace in (it.namespace, it.spec.mirror)
    ]
    return kw.Ready(SiteStatus(pages=len(it.spec.pages)), children=children)


@publish.finalize
async def say_farewell(it, cluster):
    if not await cluster.get(Secret, f"{it.name}-farewell"):
        await cluster.create(Secret(f"{it.name}-farewell"))


if __name__ == "__main__":
    kw.run(publish, install_crds=True)
