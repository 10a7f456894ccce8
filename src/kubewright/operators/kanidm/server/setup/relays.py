"""The mail relay's address. Kanidm 1.10 reads only a bare host, and 1.11 only a URL."""

from urllib.parse import SplitResult, urlsplit

import kubewright as kw
from kubewright.operators.kanidm.server.kanidmd.releases import Reference

_TLS_PORT = 465
_STARTTLS_PORTS = (25, 587, 2525)
_FIRST_WITH_URLS = (1, 11)


def relay_for(image: str, relay: str) -> str:
    """As that image's mail sender reads it. Raises Stalled if it could not reach such a relay."""
    reference, relay = Reference.parse(image), relay.strip()
    is_latest = reference.tag in ("", "latest", "devel") and not reference.digest
    if not (is_latest or reference.release):
        return relay  # nothing tells which release it is
    url = _as_url(relay)
    if reference.release is None or reference.release[:2] >= _FIRST_WITH_URLS:
        return url.geturl()
    if url.scheme != "smtps" or url.port not in (None, _TLS_PORT):
        raise kw.Stalled(
            "InvalidRelay",
            f"the mail sender of {image} speaks only TLS, on port {_TLS_PORT}; STARTTLS and other"
            " ports came with Kanidm 1.11",
        )
    return url.hostname or ""


def _as_url(relay: str) -> SplitResult:
    try:
        url = urlsplit(relay if "://" in relay else f"//{relay}")
        scheme = url.scheme or ("smtp" if url.port in _STARTTLS_PORTS else "smtps")
        if scheme in ("smtp", "smtps") and url.hostname and url.port != 0:
            return url._replace(scheme=scheme)
    except ValueError:
        pass
    why = "mailSender.relay is a host, perhaps with a port, or an smtps:// or smtp:// URL"
    raise kw.Stalled("InvalidRelay", why)
