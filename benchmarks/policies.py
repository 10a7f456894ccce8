"""What a policy adds to a write, and what its findings cost."""

import asyncio
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from itertools import count

import msgspec

from benchmarks.lab import Lab
from benchmarks.operators import Job, loaded, rule
from benchmarks.processes import Daemon
from benchmarks.results import OURS, Row, Trial
from kubewright.kube.api.paths import collection_path
from kubewright.model.errors import ApiError
from kubewright.model.objects import Obj
from kubewright.model.reader import Selection
from kubewright.operators.dynamic.api import RULES
from kubewright.operators.dynamic.enforcement.report_kinds import REPORTS
from kubewright.operators.dynamic.installation import WEBHOOK_KINDS
from tests.policies.lab import stored_reports
from tests.support import eventually, free_port

_INGRESSES = 10_000
_WRITES = 250
_PATH = "/apis/networking.k8s.io/v1/namespaces/{}/ingresses"
_UNIQUE_HOSTS = """
UNWIND self.spec.rules AS rule
MATCH (other:Ingress {namespace: ""})
WHERE other.metadata.namespace != self.metadata.namespace AND rule.host IN other.spec.rules[*].host
RETURN rule.host + " belongs to " + other.metadata.namespace AS message
"""
_TEN_EACH = 'UNWIND range(1, 10) AS n RETURN self.name + " has fault " + toString(n) AS message'
_numbers = count()


def _ingress(namespace: str, judged_by: str, host: str = "") -> Obj:
    name = f"site-{next(_numbers)}"
    backend = {"service": {"name": name, "port": {"number": 80}}}
    http = {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}
    return {
        "metadata": {"name": name, "namespace": namespace, "labels": {"policy": judged_by}},
        "spec": {"rules": [{"host": host or f"{name}.example.com", "http": http}]},
    }


def _policy(name: str, validate: str, enforcement: str = "Deny") -> Obj:
    watched = {"resourceKind": "ingresses", "selector": {"matchLabels": {"policy": name}}}
    return rule(name, **watched, namespace="", validate=validate, enforcement=enforcement)


async def _seed(lab: Lab, total: int) -> None:
    """Up to that many, a hundred to a namespace."""
    for first in range(0, total, 100):
        if (key := f"ingresses from {first}") not in lab.seeded:
            lab.seeded.add(key)
            namespace = await lab.new_namespace()
            await lab.create("Ingress", (_ingress(namespace, "join") for _ in range(100)))


async def _counts(lab: Lab) -> list[Obj]:
    rules = (await lab.client.list(Selection(RULES))).items
    return [each.get("status", {}).get("findings") or {} for each in rules]


@asynccontextmanager
async def _enforcing(lab: Lab, *policies: Obj) -> AsyncIterator[Daemon]:
    url = f"--admission-url=https://127.0.0.1:{free_port()}"
    async with loaded(lab, OURS, Job(policies), url) as (daemon, begin):
        await begin()
        yield daemon
    await lab.client.request("DELETE", collection_path(WEBHOOK_KINDS["validate"], ""))
    for report in await stored_reports(lab.client):
        path = collection_path(REPORTS, report["metadata"]["namespace"])
        await lab.client.request("DELETE", f"{path}/{report['metadata']['name']}")


async def _refuses_a_taken_host(lab: Lab, namespace: str) -> bool:
    try:
        taken = (await lab.client.request("GET", _PATH.format(namespace)))["items"][0]
        await lab.create(
            "Ingress", [_ingress("default", "join", taken["spec"]["rules"][0]["host"])]
        )
    except ApiError as error:
        return f"belongs to {namespace}" in error.message
    return False


async def _latencies(lab: Lab, namespace: str, judged_by: str, clients: int) -> list[float]:
    """Of creations that are stored, in ms."""
    waiting, times = iter(range(_WRITES)), []

    async def write() -> None:
        for _ in waiting:
            body, began = _ingress(namespace, judged_by), time.perf_counter()
            await lab.client.request("POST", _PATH.format(namespace), body=body)
            times.append((time.perf_counter() - began) * 1000)

    await asyncio.gather(*(write() for _ in range(clients)))
    return times


async def _added(lab: Lab, daemon: Daemon, judged_by: str, clients: int) -> Trial:
    """Beside as many writes that no webhook covers: half before, and half after."""

    def reviews() -> float:
        return lab.counted("apiserver_admission_webhook_request_total", lambda _: True)

    namespace, before = await lab.new_namespace(), reviews()
    times: dict[str, list[float]] = {"none": [], judged_by: []}
    for label in ("none", judged_by, judged_by, "none"):
        await daemon.settled()
        times[label] += await _latencies(lab, namespace, label, clients)
    is_right = reviews() - before == 2 * _WRITES and await _refuses_a_taken_host(lab, namespace)
    await lab.client.request("DELETE", _PATH.format(namespace))
    plain, judged = (statistics.quantiles(each, n=100) for each in times.values())
    figures = {f"ms added at p{n}": judged[n - 1] - plain[n - 1] for n in (50, 99)}
    return Trial(figures | {"ms at p50 with no policy": plain[49]}, correct=is_right)


async def admission(lab: Lab) -> Row:
    most = lab.settings.sized(_INGRESSES)
    row = Row("Latency that a Deny policy adds to a write")
    policies = (
        _policy("join", _UNIQUE_HOSTS),
        _policy("empty", "UNWIND [] AS message RETURN message"),
    )

    def name(what: str, clients: int) -> str:
        return f"{OURS}, {what}, {clients} client{'s' * (clients > 1)}"

    async with _enforcing(lab, *policies) as daemon:
        for size in (most // 10, most):
            await _seed(lab, size)
            await daemon.settled(120)
            cases = {f"join among {size:,}": "join"} | (
                {"no join": "empty"} if size == most else {}
            )
            contenders: dict[str, Callable[[], Awaitable[Trial]]] = {
                name(what, clients): partial(_added, lab, daemon, label, clients)
                for what, label in cases.items()
                for clients in (1, 50)
            }
            await row.race(contenders, lab.settings.rounds)
    few, many = (name(f"join among {size:,}", 1) for size in (most // 10, most))
    unit = "ms added at p50"
    row.at_most(f"{unit} with one client", row.median(many, unit), 3)
    row.at_most("times the latency of a tenth of the objects", row.ratio(many, few, unit), 1.2)
    return row


async def findings(lab: Lab) -> Row:
    objects = lab.settings.sized(_INGRESSES)
    await _seed(lab, objects)
    row = Row(f"{objects * 10:,} findings on {objects:,} objects")

    async def is_counted() -> bool:
        return (await _counts(lab))[0].get("fail") == objects * 10

    async def audit() -> Trial:
        async with _enforcing(lab, _policy("join", _TEN_EACH, "Audit")) as daemon:
            began, cpu = time.monotonic(), daemon.cpu
            await eventually(is_counted, 300)
            figures = {"s": time.monotonic() - began}
            await daemon.settled()
            sizes = [len(msgspec.json.encode(each)) for each in await stored_reports(lab.client)]
            figures |= {"s of CPU": daemon.cpu - cpu, "MiB": daemon.peak_mib}
            return Trial(figures | {"reports": len(sizes), "KiB, largest": max(sizes) / 1024})

    await row.race({OURS: audit}, min(2, lab.settings.rounds))
    row.at_most("MiB at the peak", max(row.samples[OURS]["MiB"]), 128)
    row.at_most("KiB in the largest report", max(row.samples[OURS]["KiB, largest"]), 256)
    return row


async def clearing(lab: Lab) -> Row:
    """Two Ingresses claim one host. One gives it up, and the other's report must go."""
    objects = lab.settings.sized(_INGRESSES)
    await _seed(lab, objects)
    row = Row(f"From a change to another object's report, among {objects:,}")
    here, there = await lab.new_namespace(), await lab.new_namespace()
    ours, theirs = _ingress(here, "join", "a.example.com"), _ingress(there, "none")
    await lab.create("Ingress", [ours, theirs])

    async def seconds_to_show(host: str, reports: int) -> float:
        began, spec = time.monotonic(), {"rules": [{"host": host}]}
        await lab.patch(f"{_PATH.format(there)}/{theirs['metadata']['name']}", {"spec": spec})
        async with asyncio.timeout(lab.settings.limit):
            while len(await stored_reports(lab.client)) != reports:
                await asyncio.sleep(0.01)
        return time.monotonic() - began

    async with _enforcing(lab, _policy("join", _UNIQUE_HOSTS, "Audit")) as daemon:
        await daemon.settled(120)
        await seconds_to_show("a.example.com", 1)  # the first also installs the reports' CRDs
        for _ in range(2 * lab.settings.rounds):
            clears = await seconds_to_show("b.example.com", 0)
            appears = await seconds_to_show("a.example.com", 1)
            row.record(OURS, Trial({"s to clear": clears, "s to appear": appears}))
        row.at_most("s to clear, at the longest", max(row.samples[OURS]["s to clear"]), 1)
        row.at_most("MiB at the peak", daemon.peak_mib, 128)
    for namespace in (here, there):
        await lab.client.request("DELETE", _PATH.format(namespace))
    return row
