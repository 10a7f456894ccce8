"""The domain's display name and logo."""

import kubewright as kw
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.api.server_fields import Appearance
from kubewright.operators.kanidm.connections import Connections
from kubewright.operators.kanidm.images import sync_image


async def ensure_appearance(it: Kanidm, connections: Connections, cluster: kw.Cluster) -> None:
    """A logo is removed only if the status says that the operator set it."""
    wanted, uploaded = it.spec.domain_appearance or Appearance(), it.status.domain_appearance_image
    if not (wanted.display_name or wanted.image or uploaded):
        return
    client = await connections.client(it, cluster, "admin")
    domain = await client.domain()
    if wanted.display_name and domain.one("domain_display_name") != wanted.display_name:
        await client.set_domain_display_name(wanted.display_name)
    if not domain["image"]:
        uploaded = None
    if wanted.image:
        uploaded = await sync_image(wanted.image, uploaded, client.set_domain_image)
    elif uploaded:
        await client.set_domain_image(None)
        uploaded = None
    it.status.domain_appearance_image = uploaded
