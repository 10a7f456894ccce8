"""Kaniop's flags and variables, which `kubewright run` takes for the Kanidm operator."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

from kubewright.model.errors import KubewrightError

_LEVELS = {"trace": "debug", "off": "fatal"} | {x: x for x in ("debug", "info", "warn", "error")}
_OURS = ("webhook_bind_address", "reset_links_in_events", "kanidm_url")


def _flag(meaning: str, **more: Any) -> Any:
    return typer.Option(help=f"Kanidm: {meaning}", **more)


@dataclass(frozen=True, slots=True)
class KaniopFlags:
    listen_address: Annotated[
        str | None, _flag("the interface for --port. Default: 0.0.0.0.", metavar="HOST")
    ] = None
    port: Annotated[
        int | None, _flag("serve /healthz and /metrics here, to anyone.", min=0, max=65535)
    ] = None
    log_filter: Annotated[
        str | None, _flag("as --loglevel; info,kaniop=debug works too.", metavar="FILTER")
    ] = None
    tracing_url: Annotated[str | None, _flag("where OTLP/HTTP traces go.", metavar="URL")] = None
    sample_ratio: Annotated[float, _flag("the share of runs to trace.", min=0, max=1)] = 0.1
    idm_reconcile_interval_seconds: Annotated[
        int, _flag("how often identities are compared with the server.", min=1, max=10**7)
    ] = 60
    cluster_domain: Annotated[str, _flag("the cluster's DNS domain.", metavar="NAME")] = (
        "cluster.local"
    )
    leader_election: Annotated[bool, _flag("as --leader-elect.")] = False
    leader_election_lease_name: Annotated[str, _flag("its Lease.", metavar="NAME")] = (
        "kaniop-leader"
    )
    leader_election_lease_namespace: Annotated[
        str, _flag("as --leader-election-namespace.", metavar="NAME")
    ] = ""
    leader_election_lease_ttl_seconds: Annotated[
        int | None, _flag("the lease duration; the other two times scale with it.", min=1)
    ] = None
    tls_cert: Annotated[
        Path | None, _flag("serve the webhook with this certificate.", metavar="FILE")
    ] = None
    tls_key: Annotated[Path | None, _flag("that certificate's key.", metavar="FILE")] = None
    webhook_bind_address: Annotated[
        str, _flag("where to serve the webhook.", metavar="ADDRESS")
    ] = ":8443"
    reset_links_in_events: Annotated[
        bool, _flag("put credential reset links in Events, which many can read.")
    ] = False
    kanidm_url: Annotated[
        str, _flag("where servers are reached, from outside the cluster say.", metavar="URL")
    ] = "https://{name}.{namespace}.svc:8443"

    def __post_init__(self) -> None:
        if (self.tls_cert is None) != (self.tls_key is None):
            raise KubewrightError("the webhook needs both --tls-cert and --tls-key")
        plain = self.kanidm_url.replace("{name}", "a").replace("{namespace}", "a")
        if not plain.startswith("https://") or {"{", "}"} & set(plain):
            raise KubewrightError("--kanidm-url is an https URL; it may hold {name}, {namespace}")

    @property
    def log_level(self) -> str | None:
        """What the filter says of Kaniop's own modules, or else of all."""
        parts = (
            each.strip().lower().rpartition("=") for each in (self.log_filter or "").split(",")
        )
        levels = {target[:6]: level for target, _, level in parts if level}
        level = levels.get("kaniop") or levels.get("")
        if level and level not in _LEVELS:
            raise KubewrightError(f"--log-filter takes {', '.join(_LEVELS)}, not {level}")
        return _LEVELS[level] if level else None

    def plain_address(self, *, by_default: bool) -> str:
        if self.port is None and self.listen_address is None and not by_default:
            return "0"
        return f"{self.listen_address or '0.0.0.0'}:{8080 if self.port is None else self.port}"

    def tracing_variables(self) -> dict[str, str]:
        if not self.tracing_url:
            return {}
        has_path = urlsplit(self.tracing_url).path.strip("/")
        return {
            f"OTEL_EXPORTER_OTLP_{'TRACES_' if has_path else ''}ENDPOINT": self.tracing_url,
            "OTEL_SERVICE_NAME": "kaniop",
            "OTEL_TRACES_SAMPLER": "parentbased_traceidratio",
            "OTEL_TRACES_SAMPLER_ARG": str(self.sample_ratio),
        }


def defaults_from_environment() -> dict[str, str]:
    """Kaniop's variables have no prefix, so no other operator may read them: PORT is common."""
    names = [each.name for each in fields(KaniopFlags) if each.name not in _OURS]
    variables = {name: name.upper() for name in (*names, "log_format")}
    variables["tracing_url"] = "OPENTELEMETRY_ENDPOINT_URL"
    return {name: os.environ[each] for name, each in variables.items() if os.environ.get(each)}
