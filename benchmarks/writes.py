"""How fast a rule writes."""

import asyncio
import statistics
import time
from base64 import b64encode
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from secrets import token_bytes

import yaml

from benchmarks.lab import Lab
from benchmarks.operators import KOPF, PLAIN, Job, Loaded, baseline, cyphernetes, loaded, rule
from benchmarks.results import BASELINE, OURS, PROTOTYPE, Row, Trial
from kubewright.cli.commands.granting import rbac_for
from kubewright.cli.options import GlobalFlags
from kubewright.model.fields import IDENTITY
from kubewright.model.objects import Obj, name_of
from kubewright.model.reader import Selection
from kubewright.operators.dynamic.api import SHARD_LABEL
from tests.support import apply

_SECRETS = 2000
_NAMESPACES = 5000
_EVENTS = 500
_EVENTS_A_SECOND = 50
_NOTE = """CREATE (c:ConfigMap {
  "metadata": {"name": "{{$.metadata.name}}"}, "data": {"secret": "{{$.metadata.name}}"}
});"""
_NOTING = ("secrets", "configmaps", "events", "dynamicoperators", "ruleledgers")
_APPLYING = f"{PLAIN}, applying"
_PULL_SECRET = Path(__file__).parents[1] / "examples" / "pull-secret.yaml"


def secret(namespace: str, name: str) -> Obj:
    data = {"token": b64encode(token_bytes(96)).decode()}
    return {"metadata": {"namespace": namespace, "name": name}, "data": data}


async def _noting(lab: Lab) -> tuple[Job, Selection]:
    """One ConfigMap for each Secret of a new namespace, and where those appear."""
    namespace = await lab.new_namespace()
    rules = [rule("note", resourceKind="secrets", namespace=namespace, onCreate=_NOTE)]
    notes = Selection(await lab.kind("ConfigMap"), namespace, fields=IDENTITY)
    return Job(rules, "note", namespace), notes


async def _are_noted(lab: Lab, notes: Selection, names: list[str]) -> bool:
    found = (await lab.client.list(Selection(notes.kind, notes.namespace))).items
    owners = [[o["name"] for o in each["metadata"].get("ownerReferences", ())] for each in found]
    stated = {name_of(each): (each["data"], by) for each, by in zip(found, owners, strict=True)}
    return stated == {name: ({"secret": name}, [name]) for name in names}


async def _backlog(lab: Lab, who: str, size: int) -> Trial:
    def requests() -> float:
        return lab.requests(
            lambda of: of["resource"] in _NOTING and of["verb"] not in ("LIST", "WATCH")
        )

    job, notes = await _noting(lab)
    names = [f"secret-{n}" for n in range(size)]
    await lab.create("Secret", (secret(job.namespace, name) for name in names))
    async with loaded(lab, who, job) as (daemon, begin):
        async with lab.arrivals(notes, size, max(1, size // _SECRETS)) as times:
            asked = requests()
            served, cpu, began = lab.server_cpu, daemon.cpu, time.monotonic()
            await begin()
        seconds, stopped = time.monotonic() - began, len(times) < size
        if not stopped:
            await daemon.settled()
        figures = {
            "a second": len(times) / seconds,
            "ms of CPU each": 1000 * (daemon.cpu - cpu) / max(1, len(times)),
            "ms of server CPU each": 1000 * (lab.server_cpu - served) / max(1, len(times)),
            "requests each": (requests() - asked) / max(1, len(times)),
            "MiB": daemon.peak_mib,
        }
    return Trial(figures, stopped, await _are_noted(lab, notes, names))


async def create(lab: Lab) -> Row:
    size = lab.settings.sized(_SECRETS)
    row = Row(f"Create a ConfigMap for each of {size:,} Secrets")
    everyone = (OURS, *baseline(lab), *cyphernetes(lab), KOPF, PROTOTYPE, PLAIN)
    await row.race({w: partial(_backlog, lab, w, size) for w in everyone}, lab.settings.rounds)
    row.at_least("times kopf's rate", row.ratio(OURS, KOPF, "a second"), 3)
    row.at_least("of the plain client's rate", row.ratio(OURS, PLAIN, "a second"), 0.8)
    row.at_most("ms of CPU each", row.median(OURS, "ms of CPU each"), 0.5)
    row.at_most("of kopf's CPU", row.ratio(OURS, KOPF, "ms of CPU each"), 0.5)
    return row


async def create_growth(lab: Lab) -> Row:
    size = lab.settings.sized(_SECRETS)
    row = Row("The rule at ten times the size")
    contenders = {
        f"{OURS}, {n:,} Secrets": partial(_backlog, lab, OURS, n) for n in (size, 10 * size)
    }
    await row.race(contenders, min(2, lab.settings.rounds))
    small, large = contenders
    row.at_most("times the time", 10 * row.ratio(small, large, "a second"), 12)
    row.at_most("times the memory", row.ratio(large, small, "MiB"), 12)
    return row


async def _stream(lab: Lab, who: str) -> Trial:
    job, notes = await _noting(lab)
    names = [f"secret-{n}" for n in range(max(2, lab.settings.sized(_EVENTS)))]
    sent = {}
    async with loaded(lab, who, job) as (daemon, begin):
        async with lab.arrivals(notes, 1):
            await lab.create("Secret", [secret(job.namespace, "first")])
            await begin()
        await daemon.settled()
        async with lab.arrivals(notes, len(names)) as times, asyncio.TaskGroup() as sending:
            began = time.monotonic()
            for number, name in enumerate(names):
                await asyncio.sleep(began + number / _EVENTS_A_SECOND - time.monotonic())
                sent[job.namespace, name] = time.monotonic()
                sending.create_task(lab.create("Secret", [secret(job.namespace, name)]))
        ended = time.monotonic()
        await daemon.settled(limit=2)
    waits = [1000 * (times.get(key, ended) - at) for key, at in sent.items()]
    cuts = statistics.quantiles(waits, n=100, method="inclusive")
    figures = {"ms at p99": cuts[98], "ms at p50": cuts[49]}
    return Trial(figures, len(times) < len(names), await _are_noted(lab, notes, ["first", *names]))


async def latency(lab: Lab) -> Row:
    row = Row(f"From an event to its write, at {_EVENTS_A_SECOND} events a second")
    everyone = (OURS, *baseline(lab), *cyphernetes(lab), KOPF, PLAIN)
    await row.race({w: partial(_stream, lab, w) for w in everyone}, min(3, lab.settings.rounds))
    behind = row.median(OURS, "ms at p99") - row.median(PLAIN, "ms at p99")
    row.at_most("ms behind the plain client at p99", behind, 20)
    return row


async def _rotate(lab: Lab, operator: Loaded, name: str, size: int) -> Trial:
    def writes() -> float:
        return lab.requests(
            lambda of: of["resource"] == "secrets" and of["verb"] not in ("GET", "LIST", "WATCH"),
        )

    kind, data, daemon = await lab.kind("Secret"), secret("", name)["data"], operator.daemon
    before = writes()
    async with lab.arrivals(Selection(kind, name=name, fields=IDENTITY), size + 1) as times:
        served, cpu, began = lab.server_cpu, daemon.cpu, time.monotonic()
        await lab.patch(f"/api/v1/namespaces/automation/secrets/{name}", {"data": data})
    seconds = time.monotonic() - began
    await daemon.settled()
    figures = {
        "a second": (len(times) - 1) / seconds,
        "ms of CPU each": 1000 * (daemon.cpu - cpu) / size,
        "ms of server CPU each": 1000 * (lab.server_cpu - served) / size,
        "writes each": (writes() - before - 1) / size,
        "MiB": daemon.peak_mib,
    }
    copies = (await lab.client.list(Selection(kind, name=name))).items
    return Trial(figures, len(times) <= size, [c["data"] for c in copies] == [data] * (size + 1))


def _in_own_shard(example: Obj, name: str) -> Obj:
    """The same rule, for a Secret and a shard of this name, so that two builds can run at once."""
    query = example["spec"]["reconcile"].replace('"pull-secret"', f'"{name}"')
    metadata = example["metadata"] | {"name": name, "labels": {SHARD_LABEL: name}}
    return example | {"metadata": metadata, "spec": example["spec"] | {"reconcile": query}}


async def pull_secret(lab: Lab) -> Row:
    size = lab.settings.sized(_NAMESPACES)
    example = yaml.safe_load(_PULL_SECRET.read_text("utf-8"))
    rights = list(yaml.safe_load_all(await rbac_for(GlobalFlags(), [str(_PULL_SECRET)])))
    (role,) = (each for each in rights if each["kind"] == "ClusterRole")
    role["rules"][-1]["resourceNames"] += ["applied", "prototype", BASELINE]
    role["rules"][-1]["verbs"].append("get")  # a baseline may need it
    apply(
        lab.sandbox, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "automation"}}
    )
    apply(lab.sandbox, *rights)
    names, labels = [f"team-{n}" for n in range(size)], {"example.com/pull-secret": "true"}
    await lab.create("Namespace", ({"metadata": {"name": n, "labels": labels}} for n in names))
    source = secret("automation", "plain")
    copies = (source | {"metadata": {"namespace": name, "name": "plain"}} for name in names)
    sources = [
        secret("automation", name) for name in ("pull-secret", "applied", "prototype", BASELINE)
    ]
    await lab.create("Secret", [source, *sources, *copies])
    row = Row(f"Spread a changed pull secret to {size:,} namespaces")
    async with (
        loaded(lab, OURS, Job([example])) as ours,
        loaded(lab, PLAIN, Job([], "spread", "automation")) as plain,
        loaded(lab, _APPLYING, Job([], "apply", "automation")) as applying,
        loaded(lab, PROTOTYPE, Job([], "apply", "automation")) as prototype,
        AsyncExitStack() as stack,
    ):
        others = {
            who: await stack.enter_async_context(
                loaded(lab, who, Job([_in_own_shard(example, who)]), f"--shard={who}")
            )
            for who in baseline(lab)
        }
        makers = {"pull-secret": ours, "applied": applying, "prototype": prototype, **others}
        for name, operator in makers.items():
            made = Selection(await lab.kind("Secret"), name=name, fields=IDENTITY)
            async with lab.arrivals(made, size, limits=5):
                await operator.begin()
            await operator.daemon.settled()
        await plain.begin()
        await plain.daemon.settled()
        contenders = {
            OURS: partial(_rotate, lab, ours, "pull-secret", size),
            **{who: partial(_rotate, lab, each, who, size) for who, each in others.items()},
            PROTOTYPE: partial(_rotate, lab, prototype, "prototype", size),
            PLAIN: partial(_rotate, lab, plain, "plain", size),
            _APPLYING: partial(_rotate, lab, applying, "applied", size),
        }
        await row.race(contenders, lab.settings.rounds)
    row.at_least("of the plain client's rate", row.ratio(OURS, PLAIN, "a second"), 0.7)
    row.at_most("writes for each copy", max(row.samples[OURS]["writes each"]), 1)
    return row
