"""What the command line sets for the whole operator."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True, kw_only=True)
class KanidmSettings:
    cluster_domain: str = "cluster.local"
    identity_interval: timedelta = timedelta(seconds=60)
    """How often each identity is compared with the server, which has no watch."""
    reset_links_in_events: bool = False
    image: str = ""
    """The operator's own, whose Jobs move backups to and from S3."""
    server_url: str = "https://{name}.{namespace}.svc:8443"
    """Where a Kanidm is reached. Outside the cluster, that may be a forwarded port."""
