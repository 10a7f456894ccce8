"""Settings with which the servers would not work. They are refused before any is restarted."""

from urllib.parse import urlsplit

import kubewright as kw
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.server.kanidmd.config import Replica
from kubewright.operators.kanidm.server.kanidmd.schedules import fault_in_schedule


def check_settings(it: Kanidm, replicas: list[Replica]) -> None:
    """Raises Stalled."""
    if not _is_within(it.origin, it.spec.domain):
        message = f"origin must be a URL of {it.spec.domain}, or of a name under it"
        raise kw.Stalled("InvalidOrigin", message)
    if it.spec.backup and (fault := fault_in_schedule(it.spec.backup.schedule)):
        raise kw.Stalled("InvalidSchedule", f"backup.schedule {fault}")
    if len({each.host for each in replicas}) < len(replicas):
        message = "replicationHostnameTemplate gives two servers one name; put {pod_name} in it"
        raise kw.Stalled("InvalidHostnames", message)


def _is_within(origin: str, domain: str) -> bool:
    try:
        url = urlsplit(origin.strip())
        return url.port != 0 and f".{url.hostname or ''}".endswith(f".{domain}")
    except ValueError:
        return False
