"""`kubewright run`: the operators that it can mount, and the event loop that runs them."""

import asyncio
import gc
import os
import re
import sys
from datetime import timedelta
from functools import partial

import structlog

from kubewright.compat.kaniop_flags import KaniopFlags
from kubewright.kube.auth.config import Config
from kubewright.model.errors import KubewrightError, UnknownKind
from kubewright.model.limits.container import keep_buffers_off_the_heap, memory_limit
from kubewright.operators.dynamic.settings import Settings, WebhookEndpoint, lease_of
from kubewright.runtime.election.leases import Election
from kubewright.runtime.process.manager import Elected, Operator, ProcessOptions, serve

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop

log = structlog.get_logger()

_OBJECTS_PER_COLLECTION = 2_000
"""Fewer than for a command, since here garbage that waits shows as memory that grows."""
_DRAIN_SECONDS = 5
_SERVICE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_URL = re.compile(r"https://(?P<host>[a-z0-9.-]+|\[[\da-f:]+\])(:(?P<port>[1-9]\d{0,4}))?/?")


def operate(
    names: list[str],
    config: Config,
    settings: Settings,
    kaniop: KaniopFlags,
    options: ProcessOptions,
    election: Election | None,
) -> None:
    """Once it has begun, a failure is a log line like any other, and an exit status."""
    operators = [
        Elected(operator, lease, election) if lease and election else operator
        for name in names
        for operator, lease in _parts(name, settings, kaniop)
    ]
    keep_buffers_off_the_heap()
    gc.freeze()  # the modules stay for good, and each full collection would go over them
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        if limit := memory_limit():
            log.info("queries share a memory limit", bytes=limit)
        with asyncio.Runner(loop_factory=new_event_loop) as runner:
            runner.get_loop().set_exception_handler(_log_unless_closed)
            runner.run(serve(operators, config, options))
    except Exception as error:
        log.critical("failed", error=str(error), exc_info=not isinstance(error, KubewrightError))
        sys.exit(1 if "eevee" in names and isinstance(error, UnknownKind) else 2)


def _parts(name: str, settings: Settings, kaniop: KaniopFlags) -> list[tuple[Operator, str | None]]:
    """Each with its Lease, or None if every replica runs it. Only what is asked for is imported."""
    if name == "dynamic":
        from kubewright.operators.dynamic.operator import dynamic_operator

        return [(partial(dynamic_operator, settings=settings), lease_of(settings.shard))]
    if name == "kanidm":
        return _kanidm_parts(kaniop)
    from kubewright.operators.eevee import operator as eevee
    from kubewright.runtime.reconciler.runnables import as_operator

    own = eevee.EeveeSettings.from_environment()
    return [
        (as_operator(partial(eevee.eevee_operator, settings=own)), "eevee.kubewright.dev"),
        (as_operator(partial(eevee.eevee_api, settings=own)), None),
    ]


def _kanidm_parts(flags: KaniopFlags) -> list[tuple[Operator, str | None]]:
    from kubewright.operators.kanidm import operator as kanidm
    from kubewright.runtime.reconciler.runnables import as_operator

    settings = kanidm.KanidmSettings(
        cluster_domain=flags.cluster_domain,
        identity_interval=timedelta(seconds=flags.idm_reconcile_interval_seconds),
        reset_links_in_events=flags.reset_links_in_events,
        image=os.environ.get("KUBEWRIGHT_IMAGE", "").strip(),
        server_url=flags.kanidm_url,
    )
    parts: list[tuple[Operator, str | None]] = [
        (
            as_operator(partial(kanidm.kanidm_operator, settings=settings)),
            flags.leader_election_lease_name,
        )
    ]
    if flags.tls_cert and flags.tls_key:
        endpoint = kanidm.Endpoint(flags.webhook_bind_address, flags.tls_cert, flags.tls_key)
        parts.append(
            (
                as_operator(partial(kanidm.kanidm_webhook, settings=settings, endpoint=endpoint)),
                None,
            )
        )
    return parts


def _log_unless_closed(loop: asyncio.AbstractEventLoop, context: dict[str, object]) -> None:
    """uvloop may finish a TLS read on a connection that was just closed, and calls that fatal."""
    transport, error = context.get("transport"), context.get("exception")
    if not (transport and isinstance(error, RuntimeError) and "handler is closed" in str(error)):
        loop.default_exception_handler(context)


def webhook_endpoint(
    service: str, url: str, bind_address: str, namespace: str
) -> WebhookEndpoint | None:
    if service and url:
        raise KubewrightError("give --admission-service or --admission-url, not both")
    if service and not _SERVICE.fullmatch(service):
        raise KubewrightError(f"--admission-service takes a Service's name, not {service!r}")
    if bind_address and not (service or url):
        raise KubewrightError(
            "--admission-bind-address needs --admission-service or --admission-url"
        )
    if not (service or url):
        return None
    address = ":9443"
    if url:
        if not (found := _URL.fullmatch(url.lower())):
            raise KubewrightError(f"--admission-url takes https://HOST:PORT, not {url!r}")
        address = f"{found['host']}:{found['port'] or 443}"
    return WebhookEndpoint(
        bind_address=bind_address or address,
        namespace=namespace,
        service=service,
        url=f"https://{address}" if url else "",
        # With nothing in front of the process, there is no other replica to turn to.
        drain_seconds=_DRAIN_SECONDS if service or bind_address else 0,
    )


def log_defaults(names: list[str]) -> tuple[str, bool]:
    """The level, and whether to write JSON, where no flag says. eevee has its own variables."""
    if names != ["eevee"]:
        return "info", not sys.stderr.isatty()
    from kubewright.operators.eevee import operator as eevee

    own = eevee.EeveeSettings.from_environment()
    return own.log_level, own.json_logs or not sys.stderr.isatty()
