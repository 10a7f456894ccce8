"""Kubewright and Kyverno, each on a control plane of its own, with the same policies."""

import asyncio
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from typing import NamedTuple

import yaml

from benchmarks.lab import KUBEWRIGHT, Lab
from benchmarks.operators import rule
from benchmarks.processes import Daemon
from benchmarks.results import OURS
from kubewright.model.objects import Obj
from tests.support import apply, eventually, free_port

KYVERNO = "Kyverno"
_UNIQUE_HOSTS = """
UNWIND self.spec.rules AS rule
MATCH (other:Ingress {namespace: ""})
WHERE other.namespace != self.namespace AND rule.host IN other.spec.rules[*].host
RETURN rule.host + " belongs to " + other.namespace AS message
"""
_TAKEN = "[?metadata.namespace != '{{request.namespace}}'].spec.rules[].host"


def _kyvernos(name: str, kind: str, enforcement: str, validate: Obj, **more: object) -> Obj:
    action = {"failureAction": "Enforce" if enforcement == "Deny" else "Audit"}
    only = {
        "name": name,
        "match": {"any": [{"resources": {"kinds": [kind], "operations": ["CREATE", "UPDATE"]}}]},
        **more,
    }
    spec = {"rules": [only | {"validate": validate | action}]}
    return {
        "apiVersion": "kyverno.io/v1",
        "kind": "ClusterPolicy",
        "metadata": {"name": name},
        "spec": spec,
    }


def ours(name: str, kind: str, validate: str, enforcement: str) -> Obj:
    head = {"apiVersion": "cyphernetes-operator.cyphernet.es/v1", "kind": "DynamicOperator"}
    return head | rule(name, resourceKind=kind, validate=validate, enforcement=enforcement)


def restricted(who: str, enforcement: str) -> list[Obj]:
    """Kyverno has the standard built in, as one rule."""
    if who == KYVERNO:
        standard = {"podSecurity": {"level": "restricted", "version": "latest"}}
        return [_kyvernos("restricted", "Pod", enforcement, standard)]
    command = [KUBEWRIGHT, "library", "pod-security-restricted", "--enforcement", enforcement]
    return list(yaml.safe_load_all(subprocess.check_output(command)))


def unique_hosts(who: str, enforcement: str) -> list[Obj]:
    """Kyverno reads the other Ingresses from its own cache, and not by a request each time."""
    if who != KYVERNO:
        return [ours("unique-hosts", "ingresses", _UNIQUE_HOSTS, enforcement)]
    cached = {"group": "networking.k8s.io", "version": "v1", "resource": "ingresses"}
    entry = {"apiVersion": "kyverno.io/v2", "kind": "GlobalContextEntry"}
    entry |= {"metadata": {"name": "ingresses"}, "spec": {"kubernetesResource": cached}}
    context = [{"name": "taken", "globalReference": {"name": "ingresses", "jmesPath": _TAKEN}}]
    hosts = "{{ request.object.spec.rules[].host }}"
    clash = {"key": hosts, "operator": "AnyIn", "value": "{{ taken }}"}
    validate = {"message": "it belongs to another", "deny": {"conditions": {"any": [clash]}}}
    policy = _kyvernos("unique-hosts", "Ingress", enforcement, validate, context=context)
    policy["spec"]["background"] = False  # it would hold a core for the whole run
    return [entry, policy]


class Engine(NamedTuple):
    lab: Lab
    daemons: Sequence[Daemon] = ()

    @property
    def cpu(self) -> float:
        return sum(each.cpu for each in self.daemons)

    async def settled(self, limit: float = 120) -> None:
        for _ in range(int(limit) * 2 if self.daemons else 0):
            before = self.cpu
            await asyncio.sleep(0.5)
            if self.cpu - before <= 0.03:
                return

    async def apply(self, policies: Sequence[Obj]) -> None:
        await asyncio.to_thread(apply, self.lab.sandbox, *policies)


@asynccontextmanager
async def running(lab: Lab, who: str, *flags: str) -> AsyncIterator[Engine]:
    """With no policy yet. For any other `who`, nothing runs."""
    with ExitStack() as stack:
        daemons = []
        if who.startswith(OURS):
            command = [KUBEWRIGHT, "run", "--health-probe-bind-address=127.0.0.1:0", *flags]
            command += [f"--admission-url=https://127.0.0.1:{free_port()}"]
            daemons = [stack.enter_context(Daemon(command, lab.env, lab.folder / "ours.log"))]
            await daemons[0].said('"ready"')
        elif who == KYVERNO:
            daemons = await _start_kyverno(lab, stack)
        engine = Engine(lab, daemons)
        await engine.settled()
        yield engine


async def _start_kyverno(lab: Lab, stack: ExitStack) -> list[Daemon]:
    """Its admission and reports controllers, on loopback, and otherwise with their defaults."""
    folder, port, kubectl = lab.settings.kyverno, free_port(), lab.sandbox.kubectl
    kubectl("apply", "--server-side", "--recursive", "--filename", str(folder / "crds"))
    established = ["wait", "--for=condition=Established", "crd", "--all"]
    await eventually(lambda: not kubectl(*established, check=False).returncode)
    kubectl("create", "namespace", "kyverno")
    names = ("NAMESPACE", "SERVICEACCOUNT_NAME", "DEPLOYMENT", "POD_NAME")
    env = lab.env | {f"KYVERNO_{each}": "kyverno" for each in names}
    env |= {"INIT_CONFIG": "kyverno", "METRICS_CONFIG": "kyverno-metrics"}
    common = [f"--kubeconfig={env['KUBECONFIG']}", "--metricsHost=127.0.0.1"]
    programs = {
        "kyverno": [
            *(f"--serverIP=127.0.0.1:{port}", f"--webhookServerPort={port}"),
            *("--webhookServerHost=127.0.0.1", "--controllerRuntimeMetricsAddress=0"),
            *("--caSecretName=kyverno-ca", "--tlsSecretName=kyverno-tls"),
            *(f"--{each}ServiceAccountName=kubewright-admin" for each in ("background", "reports")),
        ],
        "reports-controller": [],
    }
    daemons = [
        stack.enter_context(
            Daemon(
                [folder / name, *common, f"--metricsPort={free_port()}", *own],
                env,
                lab.folder / f"{name}.log",
            )
        )
        for name, own in programs.items()
    ]
    for each in daemons:
        await each.said("started leading")

    def has_certificate() -> bool:
        probe = ["create", "--dry-run=server", "--filename=-"]
        (policy,) = restricted(KYVERNO, "Audit")
        return not kubectl(*probe, input=yaml.safe_dump(policy), check=False).returncode

    await eventually(
        lambda: not kubectl("get", "secret/kyverno-tls", "-nkyverno", check=False).returncode, 60
    )
    await eventually(has_certificate, 60)
    return daemons
