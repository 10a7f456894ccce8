"""`kubewright run`: its flags here, and what a real process tells of itself."""

import re
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import pytest
import typer
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from kubewright.cli.main import app
from kubewright.compat.go_flags import go_duration
from kubewright.compat.kaniop_flags import KaniopFlags
from kubewright.operators.dynamic import installation
from kubewright.operators.eevee.operator import manifests as eevee_manifests
from kubewright.runtime.election.leases import Election
from tests.operators.dynamic.lab import Lab
from tests.replicas import QUICK, Replica
from tests.support import apply, eventually

MANUAL = (Path(__file__).parents[2] / "docs/reference/running.md").read_text("utf-8")
FLAGS = {
    flag.opts[0]: flag
    for flag in typer.main.get_command(app).commands["run"].params
    if flag.name
    not in ("version", "namespace", "all_namespaces", "dry_run", *KaniopFlags.__slots__)
}
VALUES = {
    "--generate-policies": "false",
    "--operators": "dynamic,eevee",
    "--health-probe-bind-address": ":1",
    "--metrics-bind-address": ":2",
    "--metrics-secure": "false",
    "--enable-http2": "true",
    "--leader-elect": "true",
    "--leader-election-namespace": "leases",
    "--leader-elect-lease-duration": "1m",
    "--leader-elect-renew-deadline": "11s",
    "--leader-elect-retry-period": "1s",
    "--shard": "blue",
    "--max-rows": "7",
    "--admission-service": "policies",
    "--admission-url": "https://127.0.0.1:9443",
    "--admission-bind-address": ":3",
    "--max-hold": "1h",
    "--notify-hosts": "chat.example.com,relay:8080",
    "--statement-delay": "5ms",
    "--require-admission-policy": "false",
    "--log-format": "text",
    "--zap-devel": "true",
    "--zap-encoder": "console",
    "--zap-log-level": "2",
    "--zap-stacktrace-level": "error",
    "--zap-time-encoding": "epoch",
    "--context": "other",
    "--kubeconfig": "missing",
    "--relationships": "missing",
    "--no-color": "true",
    "--loglevel": "warn",
}


@pytest.mark.parametrize("flag", FLAGS)
def test_a_flag_has_a_variable_a_go_spelling_and_a_line_in_the_manual(
    flag, understood, monkeypatch
):
    value, usual = VALUES[flag], understood("run")
    wanted = understood("run", f"{flag}={value}")
    assert wanted != usual and "Usage:" not in wanted["said"]
    assert understood("run", f"{flag[1:]}={value}") == wanted
    if not FLAGS[flag].is_flag:
        assert understood("run", flag[1:], value) == wanted
    monkeypatch.setenv("KUBEWRIGHT_" + flag[2:].upper().replace("-", "_"), value)
    assert understood("run") == wanted
    assert f"`{flag}`" in MANUAL


def test_the_arguments_of_cyphernetes_own_deployment_keep_their_meaning(understood, monkeypatch):
    monkeypatch.setenv("OPERATOR_STATEMENT_EXECUTION_DELAY", "1m30s")
    monkeypatch.setenv("KUBEWRIGHT_VERSION", "1.2.3")
    got = understood("run", "--metrics-bind-address=:8443", "-leader-elect", "-metrics-secure=F")
    assert got["election"] == Election(
        namespace="here", lease_duration=15, renew_deadline=10, retry_period=2
    )
    assert (got["options"].metrics_bind_address, got["options"].metrics_secure) == (":8443", False)
    assert (got["settings"].statement_delay, got["settings"].max_hold) == (90, 300)
    assert (got["names"], got["level"], got["json"]) == (["dynamic"], "info", True)


def test_a_flag_beats_its_variable_wherever_it_stands(understood, monkeypatch):
    monkeypatch.setenv("KUBEWRIGHT_LEADER_ELECT", "true")
    monkeypatch.setenv("KUBEWRIGHT_CONTEXT", "here")
    assert understood("run", "--leader-elect=false")["election"] is None
    assert understood("--context", "other", "run")["election"].namespace == "other"


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ("run --dry-run", "no dry run"),
        ("--dry-run run", "no dry run"),
        ("-n shop run", "spec.namespace"),
        ("run -A", "spec.namespace"),
        ("run --cluster-domain example.org", "for the kanidm operator"),
        ("run --operators kanidm --tls-cert a.pem", "both --tls-cert and --tls-key"),
        ("run --operators kanidm --kanidm-url http://localhost", "an https URL"),
        ("run --operators kanidm --kanidm-url https://{pod}", "may hold {name}"),
        ("run --operators kanidm --log-filter loud", "not loud"),
        ("run --operators dynamc", "did you mean dynamic"),
        ("run --operators ,", "takes dynamic, eevee and kanidm"),
        ("run --operators eevee --shard blue", "for the dynamic operator"),
        ("run --shard Blue/1", "a-z"),
        ("run --leader-elect=maybe", "true or false"),
        ("run --max-hold 5", "a duration such as"),
        ("run --leader-elect-renew-deadline 15s", "below the lease duration"),
        ("run --zap-log-level 0", "a number above"),
    ],
)
def test_what_cannot_be_honoured_is_refused(understood, arguments, why):
    got = understood(*arguments.split())
    assert got["code"] == 2 and why in got["said"] and "names" not in got


def test_durations_are_read_as_go_reads_them():
    read = {"0": 0, "250ms": 0.25, "1.5h": 5400, "+2m30s": 150, ".5s": 0.5, "1000µs": 0.001}
    assert {text: go_duration(text) for text in read} == pytest.approx(read)
    for text in ("", "5", "-1s", "1d", "1s 2s", "s", "1e3s", "9" * 400 + "h"):
        with pytest.raises(typer.BadParameter):
            go_duration(text)


def test_the_tracing_sdk_is_not_imported_without_an_endpoint():
    code = """if True:
        import sys, kubewright.cli.commands.operating, kubewright.operators.dynamic.operator
        from kubewright.runtime.telemetry.traces import span, tracing
        with tracing(), span("run"):
            print([name for name in sys.modules if name.startswith("opentelemetry")])"""
    assert subprocess.check_output([sys.executable, "-c", code], env={}, text=True) == "[]\n"


@asynccontextmanager
async def collector():
    """Yields an OTLP endpoint, and the requests that it has received."""
    received = []

    async def take(request):
        received.append(ExportTraceServiceRequest.FromString(await request.read()))
        return web.Response()

    application = web.Application()
    application.router.add_post("/v1/traces", take)
    runner = web.AppRunner(application)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}", received
    finally:
        await runner.cleanup()


def install(sandbox, manifests):
    apply(sandbox, *manifests)
    sandbox.kubectl("wait", "--for=condition=Established", "crd", "--all")


async def test_a_process_tells_of_its_work_in_logs_metrics_and_traces_and_of_no_secret(
    sandbox, client, namespace, tmp_path
):
    install(sandbox, installation.manifests())
    lab = Lab(sandbox, client, namespace)
    await lab.create("secret", "login", stringData={"password": "hunter2"})
    async with collector() as (endpoint, received):
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_SERVICE_NAME": "ours"}
        with Replica(sandbox, tmp_path, "-zap-log-level=debug", env=env) as replica:
            await replica.said("ready")
            copy = "MERGE (c:ConfigMap {metadata: {name: self.name}, data: self.data})"
            await lab.rule(resourceKind="secrets", onCreate=copy)
            bad = "SET self.metadata.labels.n = toString(toInteger(self.data.password))"
            await lab.rule("bad", resourceKind="secrets", onCreate=bad)
            changed = await replica.said("changed")
            await eventually(lambda: replica.metric("kubewright_queue_retries_total"))
            await lab.delete("dynamicoperator", "bad")
            await lab.gone("dynamicoperator", "bad")

            assert await replica.get("/healthz") == (200, "ok")
            assert await replica.metric("kubewright_cache_objects", resource="secrets") == 1
            assert await replica.metric("kubewright_watches", resource="secrets", state="ok") == 1
            made = {"method": "PATCH", "resource": "configmaps", "code": "201"}
            assert await replica.metric("kubewright_api_requests_total", **made) == 1
            assert await replica.metric("kubewright_queue_wait_seconds_count", queue="objects")
            ours = [each for each in await replica.samples() if each.name.startswith("kubewright")]
            assert not [each for each in ours if namespace in str(each.labels)]
            names = {re.sub("_(bucket|count|sum)$", "", each.name) for each in ours}
            assert {name for name in names if f"`{name}`" not in MANUAL} == set()
            replica.process.terminate()
            assert await replica.exit_status() == 0
    leases = {each.name for each in replica.writes() if each.resource == "leases"}
    assert leases == {"default.running.kubewright.dev"}  # and not the election's
    await lab.close()

    sources = [source for request in received for source in request.resource_spans]
    spans = [span for source in sources for scope in source.scope_spans for span in scope.spans]
    run = next(span for span in spans if span.span_id.hex() == changed["span_id"])
    assert (run.name, run.attributes[0].value.string_value) == ("onCreate", f"{namespace}/rule")
    assert "PATCH configmaps" in [each.name for each in spans if each.parent_span_id == run.span_id]
    assert [each for each in spans if each.name == "onCreate" and each.status.code == 2]
    assert 'string_value: "ours"' in str(sources[0].resource)
    assert not re.search("hunter2|aHVudGVyMg", str(received) + replica.text)


async def test_a_process_whose_server_is_down_is_alive_and_stops_cleanly(sandbox, tmp_path):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{unserved.getsockname()[1]}"
        kubeconfig = tmp_path / "kubeconfig"
        kubeconfig.write_text(sandbox.kubeconfig.read_text().replace(sandbox.server, server))
        with Replica(sandbox, tmp_path, "--leader-elect", kubeconfig=kubeconfig) as replica:
            await replica.said("cannot watch rules")
            assert [(await replica.get(path))[0] for path in ("/healthz", "/readyz")] == [200, 503]
            replica.process.terminate()
            assert await replica.exit_status() == 0


async def test_a_leader_that_loses_its_lease_says_so_and_fails(
    sandbox, client, namespace, tmp_path
):
    install(sandbox, installation.manifests())
    flags = ("--leader-elect", "--leader-election-namespace", namespace, "--shard=lone")
    with Replica(sandbox, tmp_path, *flags, "--leader-elect-retry-period=100ms") as replica:
        await replica.said("leading")
        await Lab(sandbox, client, namespace).patch(
            "lease", "lone.dynamic.kubewright.dev", spec={"holderIdentity": "usurper"}
        )
        assert await replica.exit_status() == 2
        assert "usurper" in (await replica.said("failed", level="critical"))["error"]


async def test_an_eevee_standby_serves_the_api_and_reconciles_only_once_it_leads(
    sandbox, client, namespace, tmp_path
):
    install(sandbox, eevee_manifests(pascal_case=False))
    lab = Lab(sandbox, client, namespace)
    held = {"holderIdentity": "another", "leaseDurationSeconds": 3600}
    await lab.create("lease", "eevee.kubewright.dev", spec=held)
    await lab.create("ipcconfigs.eevee.bot", "ipc", spec={})
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = {"NAMESPACE": namespace, "HTTP_API_HOST": "127.0.0.1", "HTTP_API_PORT": str(port)}
    flags = ("--operators=eevee", "--leader-elect", f"--leader-election-namespace={namespace}")
    with Replica(sandbox, tmp_path, *flags, *QUICK, env=env) as replica:
        await replica.said("ready")
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}/") as answer:
            assert answer.status == 200
        assert not await replica.metric("kubewright_queue_work_seconds_count")
        await lab.patch("lease", "eevee.kubewright.dev", spec={"holderIdentity": ""})
        await lab.until("ipcconfigs.eevee.bot", "ipc", lambda ipc: ipc["status"]["conditions"])
        replica.process.terminate()
        assert await replica.exit_status() == 0
    assert replica.writes()[0].resource == "leases"
