"""How much memory rules take while they watch many pods."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from benchmarks import workloads as w
from benchmarks.lab import Lab
from benchmarks.operators import KOPF, Job, baseline, cyphernetes, loaded, rule
from benchmarks.results import OURS, Row, Trial
from kubewright.model.errors import NotFound
from kubewright.model.fields import IDENTITY
from kubewright.model.objects import Obj
from kubewright.model.reader import Selection
from kubewright.operators.dynamic.api import RULES

_RULES = 100
_CLEAN = 'MATCH (p:Pod {name: "{{$.metadata.name}}"}) WHERE p.status.phase = "Failed" DELETE p;'


def _cleaner(name: str, **more: object) -> Obj:
    return rule(name, resourceKind="pods", namespace="default", onUpdate=_CLEAN, **more)


async def _cleans_a_pod(lab: Lab, labels: dict[str, str]) -> bool:
    """The pod keeps changing, since a contender shows in no other way that it has caught up."""
    metadata = {"name": "failed", "namespace": "default", "labels": labels}
    await lab.create("Pod", [w.template(0) | {"metadata": metadata}])
    path = "/api/v1/namespaces/default/pods/failed"
    deadline = time.monotonic() + lab.settings.limit
    with suppress(NotFound):
        while (now := time.monotonic()) < deadline:
            await lab.patch(f"{path}/status", {"status": {"phase": "Failed", "message": str(now)}})
            await asyncio.sleep(1)
        await lab.client.request("DELETE", path)
        return False
    return True


async def _watching(lab: Lab, who: str, rules: list[Obj]) -> Trial:
    def watches() -> float:
        return lab.counted(
            "apiserver_longrunning_requests",
            lambda of: (of["resource"], of["verb"], of["scope"]) == ("pods", "WATCH", "namespace"),
        )

    async with loaded(lab, who, Job(rules, "clean", "default")) as (daemon, begin):
        cpu = daemon.cpu
        await begin()
        cleaned = await _cleans_a_pod(lab, {"app": w.app_name(0)})
        await daemon.settled(lab.settings.limit)
        figures = {"MiB": daemon.peak_mib, "s of CPU": daemon.cpu - cpu, "watches": watches()}
        stored = (await lab.client.list(Selection(RULES))).items
    at_work = who != OURS or all(each["status"]["activeWatchers"] for each in stored)
    left = await lab.client.list(Selection(await lab.kind("Pod"), "default", fields=IDENTITY))
    spared = len(left.items) == lab.settings.sized(w.APPS) * w.REPLICAS
    return Trial(figures, not cleaned, at_work and spared)


async def cleaner(lab: Lab) -> Row:
    apps = lab.settings.sized(w.APPS)
    await w.seed_apps(lab, "default", apps)
    row = Row(f"A pod cleaner watching {apps * w.REPLICAS:,} pods")
    everyone = (OURS, *baseline(lab), *cyphernetes(lab)[:1], KOPF)
    contenders = {who: partial(_watching, lab, who, [_cleaner("cleaner")]) for who in everyone}
    await row.race(contenders, min(2, lab.settings.rounds))
    row.at_most("MiB at the peak", max(row.samples[OURS]["MiB"]), 128)
    return row


async def many_rules(lab: Lab) -> Row:
    apps = lab.settings.sized(w.APPS)
    await w.seed_apps(lab, "default", apps)
    row = Row(f"{_RULES} rules on {apps * w.REPLICAS:,} pods")

    def rules(every: int) -> list[Obj]:
        """Each selects one app in `every`."""

        def share(number: int) -> Obj:
            mine = [w.app_name(app) for app in range(number % every, max(apps, every), every)]
            return {"matchExpressions": [{"key": "app", "operator": "In", "values": mine}]}

        return [_cleaner(f"cleaner-{n}", selector=share(n)) for n in range(_RULES)]

    one, apart, overlapping = (
        f"{OURS}, {what}" for what in ("1 rule", "each pod in 1 rule", "each pod in 10 rules")
    )
    sets = {one: [_cleaner("cleaner")], apart: rules(_RULES), overlapping: rules(_RULES // 10)}
    contenders = {name: partial(_watching, lab, OURS, each) for name, each in sets.items()}
    for who in baseline(lab):
        contenders[overlapping.replace(OURS, who)] = partial(_watching, lab, who, sets[overlapping])
    await row.race(contenders, min(2, lab.settings.rounds))
    row.at_most("watches", max(max(each["watches"]) for each in row.samples.values()), 1)
    row.at_most("times one rule's memory, with no overlap", row.ratio(apart, one, "MiB"), 1.5)
    row.at_most("times one rule's memory, with overlap", row.ratio(overlapping, one, "MiB"), 1.5)
    return row
