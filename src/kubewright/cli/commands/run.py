"""`kubewright run`: its flags. Each has a variable, such as KUBEWRIGHT_LEADER_ELECT."""

import os
import re
import sys
from enum import StrEnum
from typing import Annotated, Any

import typer

from kubewright.cli.install.names import finalizer_suffix, operator_names
from kubewright.cli.options import GlobalFlags, MaxRowsFlag, with_options
from kubewright.cli.output.terminal import has_colour
from kubewright.compat.go_flags import go_duration
from kubewright.compat.kaniop_flags import KaniopFlags, defaults_from_environment
from kubewright.compat.zap_flags import ZapFlags
from kubewright.model.errors import KubewrightError

_AS_KANIOP = (["kanidm"], ":8081", "0")
"""The Kanidm operator alone, with neither address chosen, serves on Kaniop's port too."""
_SHARD = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_HOST = re.compile(r"([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?", re.ASCII)
_LEVELS = {"warn": "warning", "fatal": "critical", "panic": "critical"}


class LogFormat(StrEnum):
    JSON = "json"
    TEXT = "text"


def _duration(meaning: str, **more: Any) -> Any:
    return typer.Option(parser=go_duration, metavar="DURATION", help=meaning, **more)


def _address(serves: str) -> Any:
    return typer.Option(metavar="ADDRESS", help=f"Where to serve {serves}; 0 for nowhere.")


def _with_their_variables(context: typer.Context, operators: str) -> str:
    if "kanidm" in operator_names(operators):
        context.default_map = defaults_from_environment()
    return operators


@with_options
def run(
    options: GlobalFlags,
    zap: ZapFlags,
    kaniop: KaniopFlags,
    operators: Annotated[
        str,
        typer.Option(
            metavar="NAMES",
            is_eager=True,
            callback=_with_their_variables,
            help="Which to run, with commas: dynamic, eevee, kanidm.",
        ),
    ] = "dynamic",
    health_probe_bind_address: Annotated[str, _address("/healthz and /readyz")] = ":8081",
    metrics_bind_address: Annotated[str, _address("/metrics")] = "0",
    metrics_secure: Annotated[
        bool, typer.Option(help="Serve metrics over HTTPS, to callers whom RBAC allows.")
    ] = True,
    enable_http2: Annotated[
        bool, typer.Option(help="Accepted for Cyphernetes. Endpoints speak only HTTP/1.1.")
    ] = False,
    leader_elect: Annotated[
        bool, typer.Option(help="Write only while holding a Lease, and otherwise stand by.")
    ] = False,
    leader_election_namespace: Annotated[
        str,
        typer.Option(metavar="NAME", help="Where Leases are. Default: the pod's or context's."),
    ] = "",
    leader_elect_lease_duration: Annotated[
        float, _duration("A standby takes over after this long without a renewal.")
    ] = "15s",  # type: ignore[assignment]
    leader_elect_renew_deadline: Annotated[
        float, _duration("A leader stops writing after this long without a renewal.")
    ] = "10s",  # type: ignore[assignment]
    leader_elect_retry_period: Annotated[float, _duration("The time between renewals.")] = "2s",  # type: ignore[assignment]
    shard: Annotated[
        str, typer.Option(metavar="NAME", help="Run the rules with this kubewright.dev/shard.")
    ] = "default",
    max_rows: MaxRowsFlag = None,
    max_hold: Annotated[
        float,
        _duration("The longest that a finalizer keeps a deleted object, with no spec.maxHold."),
    ] = "5m",  # type: ignore[assignment]
    notify_hosts: Annotated[
        str,
        typer.Option(metavar="HOSTS", help="Where rules may post, with commas. Default: nowhere."),
    ] = "",
    admission_service: Annotated[
        str,
        typer.Option(metavar="NAME", help="Serve policies' webhooks behind this Service, on 443."),
    ] = "",
    admission_url: Annotated[
        str,
        typer.Option(metavar="URL", help="Or at https://HOST:PORT, from outside the cluster."),
    ] = "",
    admission_bind_address: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Where they listen. Default: the URL's, or :9443."),
    ] = "",
    generate_policies: Annotated[
        bool, typer.Option(help="Have the API server itself run the policies that compile to CEL.")
    ] = True,
    statement_delay: Annotated[
        float,
        _duration("A pause after each statement.", envvar="OPERATOR_STATEMENT_EXECUTION_DELAY"),
    ] = "0",  # type: ignore[assignment]
    require_admission_policy: Annotated[
        bool, typer.Option(help="Run no rule without the policy that says who may write rules.")
    ] = True,
    log_format: Annotated[
        LogFormat | None,
        typer.Option(case_sensitive=False, help="Default: json, unless stderr is a terminal."),
    ] = None,
) -> None:
    """Run operators until stopped."""
    if options.dry_run:
        raise KubewrightError("run has no dry run; set spec.dryRun in a rule, or use plan")
    if options.namespace or options.all_namespaces:
        raise KubewrightError("run takes neither -n nor -A; each rule has its spec.namespace")
    names = operator_names(operators)
    if not _SHARD.fullmatch(shard):
        raise KubewrightError(f"--shard takes up to 63 of a-z, 0-9 and inner -, not {shard!r}")
    if shard != "default" and "dynamic" not in names:
        raise KubewrightError("--shard is for the dynamic operator, which --operators leaves out")
    hosts = notify_hosts.replace(",", " ").split()
    for host in hosts:
        if not _HOST.fullmatch(host):
            raise KubewrightError(f"--notify-hosts takes HOST or HOST:PORT, not {host!r}")
    if (admission_service or admission_url) and "dynamic" not in names:
        raise KubewrightError("webhooks are for the dynamic operator, which --operators leaves out")
    if kaniop != KaniopFlags() and "kanidm" not in names:
        raise KubewrightError("a flag is for the kanidm operator, which --operators leaves out")

    import structlog

    from kubewright.cli.commands.operating import log_defaults, operate, webhook_endpoint
    from kubewright.cli.input.relationships import load_custom_relationships
    from kubewright.engine.execute.decision import MAX_ROWS
    from kubewright.kube.auth.config import load_config
    from kubewright.operators.dynamic.settings import Settings
    from kubewright.runtime.election.leases import Election
    from kubewright.runtime.process import manager as process
    from kubewright.runtime.process.installation import Installation
    from kubewright.runtime.telemetry.logs import configure_logging

    config = load_config(options.kubeconfig, options.context)
    homes = [leader_election_namespace, kaniop.leader_election_lease_namespace]
    homes += [os.environ.get("POD_NAMESPACE", "")] if "kanidm" in names else []
    ttl = kaniop.leader_election_lease_ttl_seconds
    scale = ttl / leader_elect_lease_duration if ttl and leader_elect_lease_duration else 1
    election = Election(
        namespace=next(filter(None, homes), config.namespace or "default"),
        lease_duration=leader_elect_lease_duration * scale,
        renew_deadline=leader_elect_renew_deadline * scale,
        retry_period=leader_elect_retry_period * scale,
    )
    installation = Installation.from_environment(finalizer_suffix(names[0]))
    webhook = webhook_endpoint(
        admission_service, admission_url, admission_bind_address, election.namespace
    )
    # Otherwise the election's namespace is a mere default, and may well be one to judge.
    is_home = bool(leader_election_namespace or installation or admission_service)
    settings = Settings(
        relationships=load_custom_relationships(options.relationships),
        require_policy=require_admission_policy,
        shard=shard,
        election=election,
        heartbeat=True,
        max_rows=max_rows or MAX_ROWS,
        max_hold=max_hold,
        notify_hosts=hosts,
        statement_delay=statement_delay,
        webhook=webhook,
        generate_policies=generate_policies,
        namespace=election.namespace if is_home else "",
    )
    level, json = ("debug", False) if zap.zap_devel else log_defaults(names)
    level = options.loglevel or zap.zap_log_level or kaniop.log_level or level
    configure_logging(
        _LEVELS.get(level, level),
        json=chosen == "json" if (chosen := log_format or zap.zap_encoder) else json,
        colours=has_colour(sys.stderr),
        stacks_from=_LEVELS.get(zap.zap_stacktrace_level, zap.zap_stacktrace_level),
        times=zap.zap_time_encoding,
    )
    if enable_http2:
        structlog.get_logger().info("HTTP/2 is not offered; clients fall back on HTTP/1.1")
    os.environ.update(kaniop.tracing_variables() | os.environ)
    as_kaniop = (names, health_probe_bind_address, metrics_bind_address) == _AS_KANIOP
    serving = process.ProcessOptions(
        plain_bind_address=kaniop.plain_address(by_default=as_kaniop),
        health_probe_bind_address=health_probe_bind_address,
        metrics_bind_address=metrics_bind_address,
        metrics_secure=metrics_secure,
        installation=installation,
    )
    elected = leader_elect or kaniop.leader_election
    operate(names, config, settings, kaniop, serving, election if elected else None)
