"""How much memory rules take while they watch many pods, or keep large objects."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from secrets import token_hex

from benchmarks import workloads as w
from benchmarks.lab import Lab
from benchmarks.operators import KOPF, Job, baseline, cyphernetes, loaded, rule
from benchmarks.queries import seconds_to_page
from benchmarks.results import OURS, Row, Trial
from kubewright.model.errors import NotFound
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.objects import Obj
from kubewright.model.reader import Selection
from kubewright.operators.dynamic.api import RULES

_RULES = 100
_CHANGES = 100
_COPIES = 100
_CLEAN = 'MATCH (p:Pod {name: "{{$.metadata.name}}"}) WHERE p.status.phase = "Failed" DELETE p;'
_KEEP_CLEAN = 'WITH self WHERE self.status.phase = "Failed" DELETE self'
_COPY = """MATCH (source:ConfigMap {name: self.metadata.labels.copies, namespace: "default"})
MERGE (:ConfigMap {name: source.name, namespace: self.name, data: source.data})"""


def _cleaner(name: str, namespace: str = "default", **more: object) -> Obj:
    return rule(name, resourceKind="pods", namespace=namespace, onUpdate=_CLEAN, **more)


async def _until_rules(lab: Lab, holds: Callable[[Obj], object]) -> None:
    statuses = Selection(RULES, fields=Fields.of("status.activeWatchers", "status.runs"))
    async with asyncio.timeout(30 * lab.settings.limit):
        while not all(holds(e.get("status", {})) for e in (await lab.client.list(statuses)).items):
            await asyncio.sleep(0.25)


async def _cleans_a_pod(lab: Lab, namespace: str) -> bool:
    """The pod keeps changing, since a contender shows in no other way that it has caught up."""
    metadata = {"name": "failed", "namespace": namespace, "labels": {"app": w.app_name(0)}}
    await lab.create("Pod", [w.template(0) | {"metadata": metadata}])
    path = f"/api/v1/namespaces/{namespace}/pods/failed"
    deadline = time.monotonic() + lab.settings.limit
    with suppress(NotFound):
        while (now := time.monotonic()) < deadline:
            await lab.patch(f"{path}/status", {"status": {"phase": "Failed", "message": str(now)}})
            await asyncio.sleep(1)
        await lab.client.request("DELETE", path)
        return False
    return True


async def _watching(lab: Lab, who: str, rules: list[Obj], pods: int, *more: str) -> Trial:
    """`more` names the figures to give besides the usual ones."""
    namespace = rules[0]["spec"]["namespace"]

    def watches() -> float:
        return lab.counted(
            "apiserver_longrunning_requests",
            lambda of: (of["resource"], of["verb"], of["scope"]) == ("pods", "WATCH", "namespace"),
        )

    async with loaded(lab, who, Job(rules, "clean", namespace)) as (daemon, begin):
        cpu, began = daemon.cpu, time.monotonic()
        await begin()
        if who == OURS:
            await _until_rules(lab, lambda status: status.get("activeWatchers"))
        figures = {"s until ready": time.monotonic() - began}
        if "reconcile" in rules[0]["spec"]:
            await _until_rules(lab, lambda status: status.get("runs", 0) >= pods)
        cleaned = await _cleans_a_pod(lab, namespace)
        await daemon.settled(lab.settings.limit)
        usual = {"s of CPU": daemon.cpu - cpu, "watches": watches()}
        if "ms of CPU for a change" in more:
            cpu, path = daemon.cpu, f"/api/v1/namespaces/{namespace}/pods/{w.pod_name(0, 0)}"
            for _ in range(_CHANGES):
                await lab.patch(path, {"metadata": {"annotations": {"unread": token_hex(4)}}})
                await asyncio.sleep(0.05)
            await daemon.settled(lab.settings.limit)
            figures["ms of CPU for a change"] = 1000 * (daemon.cpu - cpu) / _CHANGES
        figures = {"MiB": daemon.peak_mib} | usual | {each: figures[each] for each in more}
    left = await lab.client.list(Selection(await lab.kind("Pod"), namespace, fields=IDENTITY))
    return Trial(figures, not cleaned, len(left.items) == pods)


async def cleaner(lab: Lab) -> Row:
    apps = lab.settings.sized(w.APPS)
    await w.seed_apps(lab, "default", apps)
    row, pods = Row(f"A pod cleaner watching {apps * w.REPLICAS:,} pods"), apps * w.REPLICAS
    everyone = (OURS, *baseline(lab), *cyphernetes(lab)[:1], KOPF)
    contenders = {
        who: partial(_watching, lab, who, [_cleaner("cleaner")], pods) for who in everyone
    }
    await row.race(contenders, min(2, lab.settings.rounds))
    row.at_most("MiB at the peak", max(row.samples[OURS]["MiB"]), 128)
    return row


async def cleaner_growth(lab: Lab) -> Row:
    apps = lab.settings.sized(w.APPS)
    row, ready = Row("The pod cleaner at ten times the size"), "s until ready"

    async def trial(namespace: str, pods: int) -> Trial:
        listed = await seconds_to_page(lab, namespace, pods)
        watched = await _watching(lab, OURS, [_cleaner("cleaner", namespace)], pods, ready)
        return watched._replace(figures=watched.figures | {"s for curl": listed})

    contenders = {}
    for namespace, size in (("default", apps), (await lab.new_namespace(), 10 * apps)):
        await w.seed_apps(lab, namespace, size)
        pods = size * w.REPLICAS
        contenders[f"{OURS}, {pods:,} pods"] = partial(trial, namespace, pods)
    await row.race(contenders, min(2, lab.settings.rounds))
    small, large = contenders
    row.at_most("MiB at the peak", max(row.samples[large]["MiB"]), 256)
    behind = row.median(large, ready) / row.median(large, "s for curl")
    row.at_most("times curl's time, until it is ready", behind, 1.5)
    row.at_most("times the CPU of a tenth", row.ratio(large, small, "s of CPU"), 12)
    return row


async def many_rules(lab: Lab) -> Row:
    apps = lab.settings.sized(w.APPS)
    await w.seed_apps(lab, "default", apps)
    row, pods = (
        Row(f"{_RULES} rules that each select {apps * w.REPLICAS:,} pods"),
        apps * w.REPLICAS,
    )
    watched, change = {"resourceKind": "pods", "namespace": "default"}, "ms of CPU for a change"
    handlers = [_cleaner(f"cleaner-{n}") for n in range(_RULES)]
    reconcilers = [rule(f"keeper-{n}", reconcile=_KEEP_CLEAN, **watched) for n in range(_RULES)]
    contenders = {
        f"{OURS}, {count} with `{field}`": partial(_watching, lab, OURS, each[:count], pods, change)
        for field, each in (("onUpdate", handlers), ("reconcile", reconcilers))
        for count in (1, _RULES // 10, _RULES)
    }
    await row.race(contenders, 1)
    row.at_most("watch", max(max(each["watches"]) for each in row.samples.values()), 1)
    for field in ("onUpdate", "reconcile"):
        one, all_ = (row.median(f"{OURS}, {n} with `{field}`", "MiB") for n in (1, _RULES))
        row.at_most(f"MiB more than one rule, with `{field}`", all_ - one, 80)
    return row


async def _keeping_copies(lab: Lab, who: str, count: int, size: int) -> Trial:
    """It makes the copies, follows a change of their source, and is started again."""
    name = f"copy-{token_hex(4)}"
    source = {"metadata": {"name": name, "namespace": "default"}}
    await lab.create("ConfigMap", [source | {"data": {"text": token_hex(size // 2)}}])
    targets = ({"name": f"{name}-{n}", "labels": {"copies": name}} for n in range(count))
    await lab.create("Namespace", ({"metadata": each} for each in targets))
    selector = {"matchLabels": {"copies": name}}
    job = Job([rule("copier", resourceKind="namespaces", selector=selector, reconcile=_COPY)])
    kind, data = await lab.kind("ConfigMap"), {"text": token_hex(size // 2)}
    copies = Selection(kind, name=name, fields=IDENTITY)
    async with loaded(lab, who, job) as (daemon, begin):
        cpu = daemon.cpu
        async with lab.arrivals(copies, count, limits=10):
            await begin()
        await daemon.settled()
        async with lab.arrivals(copies, count + 1, limits=10):
            await lab.patch(f"/api/v1/namespaces/default/configmaps/{name}", {"data": data})
        await daemon.settled()
        figures = {"MiB": daemon.peak_mib, "s of CPU": daemon.cpu - cpu}
        daemon.kill()
        async with loaded(lab, who, job) as (successor, _):
            figures["MiB after a restart"] = successor.peak_mib
    stored = await lab.client.list(Selection(kind, name=name), kept_as=lambda e: e["data"] == data)
    return Trial(figures, correct=stored.items == [True] * (count + 1))


async def copies(lab: Lab) -> Row:
    count = lab.settings.sized(_COPIES)
    row = Row("Keep copies of a ConfigMap")
    sizes = [(count, 1000, "1 KB"), (max(1, count // 10), 10**6, "1 MB"), (count, 10**6, "1 MB")]
    contenders = {
        f"{OURS}, {n} of {text}": partial(_keeping_copies, lab, OURS, n, size)
        for n, size, text in sizes
    }
    small, *_, large = contenders
    for who in baseline(lab):
        contenders[large.replace(OURS, who)] = partial(_keeping_copies, lab, who, count, 10**6)
    await row.race(contenders, 1)
    for unit, when in (("MiB", ""), ("MiB after a restart", ", after a restart")):
        more = row.median(large, unit) - row.median(small, unit)
        row.at_most(f"MiB more than for small ones{when}", more, 20)
    return row
