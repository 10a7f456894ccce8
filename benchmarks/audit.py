"""What it costs to judge objects that exist: in a cluster, and in files."""

import asyncio
import json
import time
from functools import partial

import msgspec
import yaml

from benchmarks import workloads as w
from benchmarks.lab import KUBEWRIGHT, Lab, open_lab
from benchmarks.policy_engines import KYVERNO, Engine, ours, restricted, running, unique_hosts
from benchmarks.processes import measure
from benchmarks.results import OURS, Row, Trial
from kubewright.model.fields import IDENTITY
from kubewright.model.reader import Selection
from kubewright.operators.dynamic.api import RULES
from tests.policies.lab import stored_reports
from tests.support import eventually

_TEN_EACH = 'UNWIND range(1, 10) AS n RETURN self.name + " has fault " + toString(n) AS message'
_CONTROLS_BROKEN = 4
"""By each pod of `workloads.template`."""
_MANIFESTS = 5000
_POLL_SECONDS = 0.25


async def _failures(lab: Lab) -> int:
    rules = (await lab.client.list(Selection(RULES))).items
    return sum(each.get("status", {}).get("findings", {}).get("fail", 0) for each in rules)


async def _last_busy(engine: Engine) -> float:
    """When it last used the CPU, before it was idle for two seconds."""
    last, cpu = time.monotonic(), engine.cpu
    while time.monotonic() < last + 2:
        await asyncio.sleep(_POLL_SECONDS)
        if engine.cpu - cpu > 0.1 * _POLL_SECONDS:
            last = time.monotonic()
        cpu = engine.cpu
    return last


async def first_audit(shared: Lab) -> Row:
    apps = shared.settings.sized(w.APPS)
    row = Row(f"First audit of {apps * w.REPLICAS:,} pods by the restricted standard")

    async def audit(who: str) -> Trial:
        async with open_lab(shared.settings) as lab:
            await w.seed_apps(lab, "default", apps)
            policies = restricted(who, "Audit")
            async with running(lab, who) as engine:
                writes = partial(lab.requests, _is_write)
                before, cpu, began = writes(), engine.cpu, time.monotonic()
                if who == OURS:
                    await engine.apply(policies)
                    ended = await _last_busy(engine)
                    done, correct = 1.0, await _failures(lab) == apps * _CONTROLS_BROKEN
                else:  # a report for each pod, ReplicaSet and Deployment
                    kind = (await lab.client.catalog(refresh=True)).resolve("PolicyReport")
                    reports = Selection(kind, fields=IDENTITY)
                    async with lab.arrivals(reports, apps * (w.REPLICAS + 2), 6) as times:
                        await engine.apply(policies)
                    ended, correct = time.monotonic(), bool(times)
                    done = len(times) / (apps * (w.REPLICAS + 2))
                figures = {"s": ended - began, "s of CPU": engine.cpu - cpu}
                figures |= {"MiB": engine.daemons[-1].peak_mib, "writes": writes() - before}
                return Trial(figures, done < 1, correct)

    everyone = [OURS, *[KYVERNO] * bool(shared.settings.kyverno)]
    await row.race({who: partial(audit, who) for who in everyone}, 1)
    row.at_most("MiB at the peak", max(row.samples[OURS]["MiB"]), 192)
    if KYVERNO in everyone:
        row.at_most("of Kyverno's time", row.ratio(OURS, KYVERNO, "s"), 0.2)
    return row


def _is_write(of: dict[str, str]) -> bool:
    is_change = of["verb"] in ("POST", "PUT", "PATCH", "APPLY", "DELETE")
    return is_change and of["resource"] != "leases" and not of["resource"].endswith("reviews")


async def scan(lab: Lab) -> Row:
    count = lab.settings.sized(_MANIFESTS)
    row = Row(f"Scan {count:,} manifests by the restricted standard")
    folder, output = lab.folder / "manifests", lab.folder / "findings"
    folder.mkdir()
    for number in range(count):  # one in ten breaks the standard
        manifest = w.deployment(number, is_restricted=number % 10 > 0)
        (folder / f"{number}.yaml").write_text(
            yaml.dump(manifest, Dumper=yaml.CSafeDumper), "utf-8"
        )
    policy, broken = lab.folder / "restricted.yaml", len(range(0, count, 10))
    policy.write_text(yaml.safe_dump_all(restricted(KYVERNO, "Audit")), "utf-8")

    async def run(who: str) -> Trial:
        command = [
            KUBEWRIGHT,
            "scan",
            "--library=pod-security-restricted",
            "-ojson",
            "--from",
            folder,
        ]
        if who == KYVERNO:
            command = [lab.settings.kyverno / "kubectl-kyverno", "apply", policy, "--audit-warn"]
            command += ["--resource", folder]
        used = measure(command, lab.env, output, 4 * lab.settings.limit)
        text = output.read_text("utf-8")
        if who == OURS:
            correct = len({each["name"] for each in json.loads(text)["findings"]}) == broken
        else:
            correct = f"pass: {count - broken}, fail: 0, warn: {broken}," in text
        figures = {"s": used.seconds, "s of CPU": used.cpu, "MiB": used.peak_mib}
        return Trial(figures, used.stopped, correct)

    everyone = [OURS, *[KYVERNO] * bool(lab.settings.kyverno)]
    await row.race({who: partial(run, who) for who in everyone}, min(3, lab.settings.rounds))
    if KYVERNO in everyone:
        row.at_least("times as fast as Kyverno", row.ratio(KYVERNO, OURS, "s"), 3)
    return row


async def findings(shared: Lab) -> Row:
    objects = shared.settings.sized(w.INGRESSES)
    row = Row(f"{objects * 10:,} findings on {objects:,} objects")

    async def audit() -> Trial:
        async with open_lab(shared.settings) as lab:
            await w.seed_ingresses(lab, objects)

            async def is_counted() -> bool:
                return await _failures(lab) == objects * 10

            async with running(lab, OURS) as engine:
                began, cpu = time.monotonic(), engine.cpu
                await engine.apply([ours("ten", "ingresses", _TEN_EACH, "Audit")])
                await eventually(is_counted, 300)
                figures = {"s": time.monotonic() - began}
                await engine.settled()
                sizes = [len(msgspec.json.encode(e)) for e in await stored_reports(lab.client)]
                figures |= {"s of CPU": engine.cpu - cpu, "MiB": engine.daemons[0].peak_mib}
                return Trial(figures | {"reports": len(sizes), "KiB, largest": max(sizes) / 1024})

    await row.race({OURS: audit}, min(2, shared.settings.rounds))
    row.at_most("MiB at the peak", max(row.samples[OURS]["MiB"]), 128)
    row.at_most("KiB in the largest report", max(row.samples[OURS]["KiB, largest"]), 256)
    return row


async def clearing(shared: Lab) -> Row:
    """Two Ingresses claim one host. One gives it up, and both reports must go."""
    objects = shared.settings.sized(w.INGRESSES)
    row = Row(f"From a change to the reports that rest on it, among {objects:,} objects")
    async with open_lab(shared.settings) as lab, running(lab, OURS) as engine:
        await w.seed_ingresses(lab, objects)
        (rival,) = await lab.create("Ingress", [w.ingress("default")])
        path = (
            f"/apis/networking.k8s.io/v1/namespaces/default/ingresses/{rival['metadata']['name']}"
        )

        async def seconds_to_show(host: str, reports: int) -> float:
            began = time.monotonic()
            await lab.patch(path, {"spec": {"rules": [{"host": host}]}})
            async with asyncio.timeout(lab.settings.limit):
                while len(await stored_reports(lab.client)) != reports:
                    await asyncio.sleep(0.01)
            return time.monotonic() - began

        await engine.apply(unique_hosts(OURS, "Audit"))
        await _last_busy(engine)
        await seconds_to_show(w.TAKEN_HOST, 2)  # the first also installs the reports' CRDs
        for _ in range(2 * lab.settings.rounds):
            clears = await seconds_to_show("free.example.com", 0)
            appears = await seconds_to_show(w.TAKEN_HOST, 2)
            row.record(OURS, Trial({"s to clear": clears, "s to appear": appears}))
        row.at_most("s to clear, at the longest", max(row.samples[OURS]["s to clear"]), 1)
        row.at_most("MiB at the peak", engine.daemons[0].peak_mib, 128)
    return row
