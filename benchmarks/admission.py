"""The latency that policies add to a write, beside a control plane that has none."""

import asyncio
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from typing import NamedTuple

from benchmarks import workloads as w
from benchmarks.lab import Lab, open_lab
from benchmarks.policy_engines import KYVERNO, Engine, ours, restricted, running, unique_hosts
from benchmarks.results import OURS, Row, Trial
from kubewright.kube.api.paths import collection_path
from kubewright.model.errors import ApiError
from kubewright.model.objects import Obj
from tests.support import eventually

_NONE = "no policy"
_ONE_HOST = f'WITH self WHERE self.spec.rules[0].host = "{w.TAKEN_HOST}" RETURN "no" AS message'
_WRITES = {1: 400, 50: 400}
"""By the number of clients."""
_WARM_UP = 0.2
"""The share of them that is not counted, since programs that were idle are slow at first."""
_UNITS = [(clients, percentile) for clients in _WRITES for percentile in (50, 99)]


class Contender(NamedTuple):
    policies: Sequence[Obj] = ()
    ingresses: int = 0
    flags: Sequence[str] = ()


class Writes(NamedTuple):
    kind: str
    good: Callable[[str], Obj]
    """For this namespace."""
    bad: Obj


def _unit(clients: int, percentile: int) -> str:
    return f"ms at p{percentile}, {clients} client{'s' * (clients > 1)}"


async def _figures(engine: Engine, writes: Writes, clients: int) -> dict[str, float]:
    """Of creations that are stored. A client waits for each answer."""
    lab, times = engine.lab, []
    namespace = await lab.new_namespace()
    path, waiting = (
        collection_path(await lab.kind(writes.kind), namespace),
        iter(range(_WRITES[clients])),
    )

    async def write() -> None:
        for _ in waiting:
            if time.perf_counter() > deadline and len(times) > 2 * clients:
                return
            body, began = writes.good(namespace), time.perf_counter()
            await lab.client.request("POST", path, body=body)
            times.append((time.perf_counter() - began) * 1000)

    await lab.create("ServiceAccount", [{"metadata": {"name": "app", "namespace": namespace}}])
    deadline = time.perf_counter() + lab.settings.limit / 6
    cpu, served = engine.cpu, lab.server_cpu
    await asyncio.gather(*(write() for _ in range(clients)))
    served = lab.server_cpu - served
    await engine.settled()
    spent = {"ms of own CPU each": engine.cpu - cpu, "ms of server CPU each": served}
    if writes.kind == "Ingress":  # or there would be more and more to join with
        await lab.client.request("DELETE", path)
        await engine.settled()
    cuts = statistics.quantiles(times[int(len(times) * _WARM_UP) :], n=100)
    figures = {_unit(clients, n): cuts[n - 1] for n in (50, 99)}
    return figures | {unit: 1000 * s / len(times) for unit, s in spent.items() if clients > 1}


async def _is_refused(lab: Lab, writes: Writes) -> bool:
    path = collection_path(await lab.kind(writes.kind), "default")
    try:
        await lab.client.request("POST", path, params={"dryRun": "All"}, body=writes.bad)
    except ApiError as error:
        return "denied" in error.message
    return False


async def _race(lab: Lab, row: Row, contenders: Mapping[str, Contender], writes: Writes) -> None:
    """They take turns. A contender's figures are its own less those of `_NONE` in that round."""
    async with AsyncExitStack() as stack:
        engines = {}
        for name, (policies, ingresses, flags) in contenders.items():
            own = await stack.enter_async_context(open_lab(lab.settings))
            await w.seed_ingresses(own, ingresses)
            await own.create(
                "ServiceAccount", [{"metadata": {"name": "app", "namespace": "default"}}]
            )
            engine = engines[name] = await stack.enter_async_context(running(own, name, *flags))
            if policies:
                await engine.apply(policies)
                await eventually(lambda own=own: _is_refused(own, writes), 120)
                await engine.settled()
        names = list(engines)
        for first in range(lab.settings.rounds):
            figures: dict[str, dict[str, float]] = {name: {} for name in names}
            for clients in _WRITES:
                for name in names[first % len(names) :] + names[: first % len(names)]:
                    figures[name] |= await _figures(engines[name], writes, clients)
            for name, own in figures.items():
                added = {unit: ms - figures[_NONE][unit] for unit, ms in own.items()}
                row.record(
                    f"{_NONE}, in all" if name == _NONE else name,
                    Trial(own if name == _NONE else added),
                )
    for unit in (_unit(*each) for each in _UNITS if KYVERNO in contenders):
        row.at_most(f"of Kyverno's {unit}", row.ratio(OURS, KYVERNO, unit), 0.33)


async def pod_security(lab: Lab) -> Row:
    row = Row("Latency added to a pod's creation by the restricted standard")
    policies = restricted(OURS, "Deny")
    contenders = {OURS: Contender(policies)}
    contenders[f"{OURS}, on the webhook"] = Contender(policies, flags=["--no-generate-policies"])
    contenders |= {KYVERNO: Contender(restricted(KYVERNO, "Deny"))} if lab.settings.kyverno else {}
    bad = w.restricted_pod("default")
    bad["spec"]["containers"][0]["securityContext"]["capabilities"] = {}
    await _race(lab, row, contenders | {_NONE: Contender()}, Writes("Pod", w.restricted_pod, bad))
    return row


async def unique_host(lab: Lab) -> Row:
    most = lab.settings.sized(w.INGRESSES)
    row = Row(f"Latency added to an Ingress by a join among {most:,}")
    policies, few = unique_hosts(OURS, "Deny"), f"{OURS}, among {most // 10:,}"
    no_join = ours("taken", "ingresses", _ONE_HOST, "Deny")
    contenders = {
        OURS: Contender(policies, most),
        few: Contender(policies, most // 10),
        f"{OURS}, with no join": Contender([no_join], flags=["--no-generate-policies"]),
    }
    if lab.settings.kyverno:
        contenders[KYVERNO] = Contender(unique_hosts(KYVERNO, "Deny"), most)
    writes = Writes("Ingress", w.ingress, w.ingress("default", w.TAKEN_HOST))
    await _race(lab, row, contenders | {_NONE: Contender(ingresses=most)}, writes)
    unit = _unit(1, 50)
    row.at_most(unit, row.median(OURS, unit), 3)
    row.at_most("times that among a tenth as many", row.ratio(OURS, few, unit), 1.2)
    return row
