"""The programs that can do a rule's job. Each is loaded first, and then told to begin."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.lab import KUBEWRIGHT, Lab
from benchmarks.processes import Command, Daemon
from benchmarks.results import BASELINE, OURS, PROTOTYPE
from kubewright.kube.api.paths import collection_path, object_path
from kubewright.model.fields import IDENTITY
from kubewright.model.objects import Obj, Ref
from kubewright.model.reader import Selection
from kubewright.operators.dynamic.api import LEDGERS, RULES

PLAIN = "plain client"
KOPF = "kopf"
_PEERS = Path(__file__).with_name("peers")


class Job(NamedTuple):
    rules: Sequence[Obj]
    name: str = ""
    """What the programs in `peers` call it."""
    namespace: str = ""


class Loaded(NamedTuple):
    daemon: Daemon
    begin: Callable[[], Awaitable[object]]


def rule(name: str, **spec: object) -> Obj:
    return {"metadata": {"name": name, "namespace": "default"}, "spec": spec}


def baseline(lab: Lab) -> list[str]:
    return [BASELINE] if lab.settings.baseline else []


def cyphernetes(lab: Lab) -> list[str]:
    return ["Cyphernetes", "Cyphernetes, no delay"] if lab.settings.cyphernetes_operator else []


@asynccontextmanager
async def loaded(lab: Lab, who: str, job: Job, *flags: str) -> AsyncIterator[Loaded]:
    command, ready = _command(lab, who, job)
    env = lab.env | {"JOB": job.name, "NAMESPACE": job.namespace}
    if who.endswith("no delay"):
        env["OPERATOR_STATEMENT_EXECUTION_DELAY"] = "0"
    with Daemon([*command, *flags], env, lab.folder / f"{who}.log") as daemon:
        await daemon.said(ready)
        await daemon.settled()

        async def release() -> None:
            daemon.tell("begin")

        if who.startswith((PLAIN, KOPF, PROTOTYPE)):
            yield Loaded(daemon, release)
            return
        yield Loaded(daemon, partial(lab.create, "DynamicOperator", job.rules))
    await _remove_rules(lab)


def _command(lab: Lab, who: str, job: Job) -> tuple[Command, str]:
    """And what it prints once it is loaded."""
    if who.startswith(PLAIN):
        return [sys.executable, "-m", "benchmarks.peers.plain"], "loaded"
    if who == PROTOTYPE:
        return [sys.executable, "-m", "benchmarks.peers.prototype"], "loaded"
    if who == KOPF:
        run = ["run", "--standalone", "--namespace", job.namespace, _PEERS / "kopf_handlers.py"]
        return [sys.executable, "-m", "kopf", *run], "loaded"
    probes = "--health-probe-bind-address=127.0.0.1:0"
    if who in (OURS, BASELINE):
        return [KUBEWRIGHT if who == OURS else lab.settings.baseline, "run", probes], '"ready"'
    return [lab.settings.cyphernetes_operator, probes], "Starting workers"


async def _remove_rules(lab: Lab) -> None:
    for each in (await lab.client.list(Selection(RULES, fields=IDENTITY))).items:
        path = object_path(Ref.to(RULES, each))
        await lab.patch(path, {"metadata": {"finalizers": None}})
        await lab.client.request("DELETE", path)
    await lab.client.request("DELETE", collection_path(LEDGERS, ""))
