"""Objects and rules come, change and go, while memory, health and the Lease are watched."""

import asyncio
import json
import statistics
import time
from datetime import datetime
from itertools import count, pairwise

import aiohttp

from benchmarks.lab import Lab
from benchmarks.operators import Job, loaded, rule
from benchmarks.processes import Daemon
from benchmarks.results import OURS, Row, Trial
from benchmarks.writes import secret
from kubewright.kube.api.paths import object_path
from kubewright.model.objects import Ref, name_of
from kubewright.model.reader import Selection
from kubewright.operators.dynamic.api import RULES

_SECONDS = 60 * 60
_RULE_SECONDS = 5
_EVENTS_A_SECOND = 30
_ALIVE = 200
_PROBE_SECONDS = 1
"""A kubelet's default timeout."""
_RENEWAL_SECONDS = 3
"""Renewals are due every 2 s."""
_MIRROR = "MERGE (:ConfigMap {name: self.name, data: {token: self.data.token}});"
_LOOK_UP = 'MATCH (c:ConfigMap {name: "{{$.metadata.name}}"}) RETURN c.name;'


async def _stir(lab: Lab, namespace: str, seconds: int) -> int:
    """Returns how many events it made, which on a busy machine is fewer than it aims for.

    No name is used twice, so anything that is remembered by name piles up.
    """
    path, began = f"/api/v1/namespaces/{namespace}/secrets", time.monotonic()
    n = 0
    while time.monotonic() < began + seconds:
        await asyncio.sleep(began + 3 * n / _EVENTS_A_SECOND - time.monotonic())
        await lab.create("Secret", [secret(namespace, f"s-{n}")])
        await lab.patch(f"{path}/s-{max(0, n - _ALIVE // 2)}", {"data": secret("", "")["data"]})
        if n >= _ALIVE:
            await lab.client.request("DELETE", f"{path}/s-{n - _ALIVE}")
        n += 1
    return 2 * n + max(0, n - _ALIVE)


async def _stir_rules(lab: Lab, namespace: str, made: list[str]) -> None:
    """Three passing rules are there at a time. Each has its own name, query and fields."""
    for n in count():
        label = f"self.metadata.labels.unset{n}"
        queries = {
            "reconcile": f'MATCH (c:ConfigMap) WHERE c.name = toLower(self.name) + "-{n}" RETURN c',
            "onCreate": f"RETURN {label} AS v LIMIT 0",
            "onDelete": f"RETURN {label} AS v LIMIT 0",
        }
        field = list(queries)[n % len(queries)]
        spec = {"resourceKind": "secrets", "namespace": namespace, field: queries[field]}
        made.append(f"passing-{n}")
        await lab.create("DynamicOperator", [rule(made[-1], **spec)])
        if n >= 1:
            await lab.patch(
                object_path(Ref(RULES, "default", made[-2])), {"spec": {"timeout": "2m"}}
            )
        if n >= 3:
            await lab.client.request("DELETE", object_path(Ref(RULES, "default", made[-4])))
        await asyncio.sleep(_RULE_SECONDS)


async def _probe(daemon: Daemon, answers: list[float], sizes: list[float]) -> None:
    port = json.loads(await daemon.said('"listening"'))["port"]
    while True:
        began = time.monotonic()
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}/healthz") as answer:
            if not answer.ok:
                raise RuntimeError(f"it is unhealthy: {await answer.text()}")
        answers.append(time.monotonic() - began)
        sizes.append(daemon.mib)
        await asyncio.sleep(1)


async def _renewals(lab: Lab, namespace: str, times: list[float]) -> None:
    leases = Selection(await lab.kind("Lease"), namespace)
    version = (await lab.client.list(leases)).version
    while True:
        async for event in lab.client.watch(leases, version):
            version = event.version
            if event.type == "MODIFIED":
                times.append(datetime.fromisoformat(event.object["spec"]["renewTime"]).timestamp())


async def _data(lab: Lab, kind: str, namespace: str) -> dict[str, object]:
    found = await lab.client.list(Selection(await lab.kind(kind), namespace))
    return {name_of(each): each["data"] for each in found.items}


async def churn(lab: Lab) -> Row:
    seconds, namespace = max(10, lab.settings.sized(_SECONDS)), await lab.new_namespace()
    watched = {"resourceKind": "secrets", "namespace": namespace}
    handlers = dict.fromkeys(("onCreate", "onUpdate", "onDelete"), _LOOK_UP)
    job = Job([rule("mirror", reconcile=_MIRROR, **watched), rule("events", **handlers, **watched)])
    flags = ("--leader-elect", f"--leader-election-namespace={namespace}")
    answers, sizes, passing = [], [], []
    async with loaded(lab, OURS, job, *flags) as (daemon, begin):
        await begin()
        async with asyncio.TaskGroup() as group:
            renewals = [time.time()]
            watchers = [_probe(daemon, answers, sizes), _renewals(lab, namespace, renewals)]
            watchers.append(_stir_rules(lab, namespace, passing))
            tasks = list(map(group.create_task, watchers))
            events = await _stir(lab, namespace, seconds)
            renewals.append(time.time())
            for task in tasks:
                task.cancel()
        await daemon.settled()
        left = (await lab.client.list(Selection(RULES))).items
        are_ready = len(left) <= 6 and all(each["status"].get("runs") for each in left)
        mirrored = await _data(lab, "Secret", namespace) == await _data(lab, "ConfigMap", namespace)
    quarter = len(sizes) // 4
    early, late = (
        statistics.median(sizes[quarter : 2 * quarter]),
        statistics.median(sizes[-quarter:]),
    )
    rate = f"{events / seconds:.0f} events a second and {len(passing):,} rules in all"
    row = Row(f"{seconds / 60:.3g} minutes of churn, with {rate}")
    figures = {"MiB in the last quarter": late, "MiB in the second": early}
    row.record(OURS, Trial(figures, correct=mirrored and are_ready))
    row.at_most("times the memory of the second quarter", late / early, 1.02)
    row.at_most("s for the slowest health check", max(answers), _PROBE_SECONDS)
    longest = max(after - before for before, after in pairwise(renewals))
    row.at_most("s between renewals, at the longest", longest, _RENEWAL_SECONDS)
    return row
