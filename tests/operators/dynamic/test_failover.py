"""Two real processes, and a leader that ends in each way that it can."""

import asyncio
import signal
from contextlib import ExitStack

import pytest

from kubewright.operators.dynamic.installation import manifests
from kubewright.sandbox.control_plane import Sandbox
from tests.operators.dynamic.lab import Lab, workload
from tests.operators.dynamic.stream import EVENTS, Stream, receipt
from tests.replicas import QUICK, Replica
from tests.support import apply, eventually

SHARD = "kubewright.dev/shard"


@pytest.fixture(scope="module")
def sandbox(servers):
    """Its own: thousands of objects would slow later tests, and so would deleting them."""
    with Sandbox(audit=True) as own:
        apply(own, *manifests())
        own.kubectl("wait", "--for=condition=Established", "crd", "--all")
        yield own


@pytest.fixture
def lab(sandbox, client):
    return Lab(sandbox, client, sandbox.new_namespace())


@pytest.fixture
def start(sandbox, lab, tmp_path):
    """Starts a replica, in a shard of its own that earlier tests' rules are not in."""
    flags = ("--leader-elect", f"--leader-election-namespace={lab.namespace}", *QUICK)
    with ExitStack() as stack:
        yield lambda: stack.enter_context(
            Replica(sandbox, tmp_path, *flags, f"--shard={lab.namespace}")
        )


@pytest.fixture
async def pair(start):
    """The leader, and the standby."""
    both = [start(), start()]
    for each in both:
        await each.said("ready")
    await eventually(lambda: any(each.lines("leading") for each in both))
    return sorted(both, key=lambda each: not each.lines("leading"))


def work_of(replica):
    return [each for each in replica.writes() if each.resource != "leases"]


async def test_no_event_of_a_thousand_is_lost_as_leaders_are_killed_frozen_and_stopped(
    lab, pair, start
):
    leader, standby = pair
    stream = Stream(lab, **{SHARD: lab.namespace})
    await stream.prepare()
    endings = {signal.SIGKILL: -signal.SIGKILL, signal.SIGSTOP: signal.SIGALRM, signal.SIGTERM: 0}
    for turn, (fault, status) in enumerate(endings.items()):
        await standby.said("ready")
        sending = asyncio.create_task(stream.send(turn * 300, turn * 300 + 300))
        await leader.said("changed", trigger=f"ConfigMap {lab.namespace}/n{turn * 300 + 55}")
        assert not work_of(standby)
        leader.process.send_signal(fault)
        await sending
        await standby.said("changed")
        written = leader.writes()
        leader.process.send_signal(signal.SIGCONT)
        assert await leader.exit_status() == status
        assert leader.writes() == written
        assert bool(leader.lines("released the Lease")) == (fault == signal.SIGTERM)
        if fault != signal.SIGTERM:
            leader, standby = standby, start()
    await stream.send(900, len(EVENTS))
    await stream.handled()
    assert (written[-1].verb, written[-1].resource) == ("update", "leases")


async def test_a_standby_is_ready_writes_nothing_and_takes_over_without_listing(lab, pair):
    leader, standby = pair
    source = await lab.new_namespace("source")
    await lab.create("secret", f"{source}/pull", stringData={"key": "1"})
    await lab.create("deployment", workload("web", replicas=0))
    await lab.account("reader", ("", "services", "get list watch patch"))
    await lab.create("service", "web", spec={"ports": [{"port": 80}]})
    rules = {
        "copy": {
            "resourceKind": "deployments",
            "reconcile": f"""
                MATCH (s:Secret {{name: "pull", namespace: "{source}"}})
                MERGE (c:Secret {{metadata: {{name: self.name}}, data: s.data}});
                MATCH (a:ServiceAccount {{name: "default"}})
                KEEP a.metadata.labels.pulls = "yes";
                CREATE (m:ConfigMap {{metadata: {{name: self.name}}}})""",
        },
        "tenant": {
            "resourceKind": "services",
            "serviceAccountName": "reader",
            "onCreate": 'SET self.metadata.labels.seen = "yes"',
            "onDelete": "MATCH (s:Service) RETURN s.name",
        },
    }
    for name, spec in rules.items():
        spec |= {"namespace": lab.namespace}
        await lab.create("dynamicoperator", name, labels={SHARD: lab.namespace}, spec=spec)
        await lab.judged(name, "Watching")
        await standby.said("warm", rule=f"{lab.namespace}/{name}")
    await lab.until("configmap", "web")
    await lab.until("service", "web", lambda service: service["metadata"]["labels"]["seen"])
    assert await standby.get("/readyz") == (200, "ok")
    assert [await each.metric("kubewright_leader") for each in pair] == [1, 0]
    assert not work_of(standby)
    listed = standby.requests("list")

    leader.process.terminate()
    assert await leader.exit_status() == 0
    await lab.patch("secret", f"{source}/pull", stringData={"key": "2"})
    await lab.create("service", "new", spec={"ports": [{"port": 80}]})
    await lab.until("secret", "web", lambda copy: copy["data"]["key"] == "Mg==")
    await lab.until("service", "new", lambda service: service["metadata"]["labels"]["seen"])
    relisted = {each.resource for each in standby.requests("list")[len(listed) :]}
    assert relisted == {"leases", "ruleledgers"}
    assert await standby.metric("kubewright_leader") == 1
    runs = await standby.metric("cyphernetes_operator_reconciliations_total", name="tenant")
    assert runs == 1, "a clean stop repeats nothing"


async def test_what_comes_changes_and_goes_while_nobody_leads_is_handled(lab, pair):
    leader, standby = pair
    spec = {"resourceKind": "secrets", "namespace": lab.namespace}
    spec |= {f"on{event}": receipt(event.lower()) for event in ("Update", "Delete")}
    await lab.create("dynamicoperator", "rule", labels={SHARD: lab.namespace}, spec=spec)
    await lab.judged("rule", "Watching")
    await standby.said("warm")
    leader.process.kill()
    for name in ("brief", "changed", "calm"):
        await lab.create("secret", name)
    await lab.patch("secret", "changed", stringData={"a": "b"})
    await lab.delete("secret", "brief")
    await lab.until("secret", "calm", lambda secret: secret["metadata"]["finalizers"])
    await lab.has("serviceaccount", {"default", "update-changed", "delete-brief"})
