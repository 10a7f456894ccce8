"""Choosing a proxy as kubectl does."""

import os
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from kubewright.model.errors import KubewrightError


def proxy_for(url: str, configured: str = "") -> str | None:
    """`configured`, else $HTTPS_PROXY or $HTTP_PROXY unless $NO_PROXY or loopback exempts it."""
    target = urlsplit(url)
    host, port = target.hostname or "", target.port or (443 if target.scheme == "https" else 80)
    proxy = configured
    if not proxy and not is_loopback(host):
        exemptions = _variable("no_proxy").lower().split(",")
        if not any(_exempts(entry.strip(), host, port) for entry in exemptions):
            proxy = _variable(f"{target.scheme}_proxy")
    if not proxy:
        return None
    try:
        parsed = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        if parsed.scheme in ("http", "https") and parsed.hostname and parsed.port != 0:
            return parsed.geturl()
    except ValueError:
        pass
    raise KubewrightError("a proxy must look like http://HOST:PORT or https://HOST:PORT")


def is_address(host: str) -> bool:
    try:
        return bool(ip_address(host))
    except ValueError:
        return False


def is_loopback(host: str) -> bool:
    return ip_address(host).is_loopback if is_address(host) else host.lower() == "localhost"


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _exempts(entry: str, host: str, port: int) -> bool:
    if entry == "*" or _within(host, entry):
        return True
    name = entry.removesuffix(f":{port}").strip("[]").removeprefix("*")
    return bool(name) and (host == name or host.endswith(f".{name.removeprefix('.')}"))


def _within(host: str, network: str) -> bool:
    try:
        return ip_address(host) in ip_network(network, strict=False)
    except ValueError:
        return False
