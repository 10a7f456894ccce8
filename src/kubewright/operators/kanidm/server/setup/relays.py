"""The mail relay's address. Kanidm 1.10 reads only a bare host, and 1.11 only a URL."""

from urllib.parse import SplitResult, urlsplit

import kubewright as kw
from kubewright.operators.kanidm.server.kanidmd.releases import Reference

_TLS_PORT = 465
_STARTTLS_PORTS = (25, 587, 2525)


def relay_for(image: str, relay: str) -> str:
    """As that image's mail sender reads it. Raises Stalled if it could not reach such a relay."""
    reads_urls, relay = Reference.parse(image).is_at_least(1, 11), relay.strip()
    if reads_urls is None:
        return relay
    url = _as_url(relay)
    if reads_urls:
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
