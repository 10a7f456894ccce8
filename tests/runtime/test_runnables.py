"""Runnables and their Manager, and the lookups and helpers of the public API."""

import asyncio
import os
import subprocess
import sys
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from prometheus_client import Counter

import kubewright as kw
from kubewright.kinds import ConfigMap, Deployment, Pod, Secret
from kubewright.runtime.tasks import is_idle
from tests.support import apply, eventually, grant, install, wait_for

EXAMPLES = Path(__file__).parents[2] / "examples/python"
API = "runnables.example.dev/v1"


class NoteSpec(kw.Model):
    text: str = ""


class Note(kw.Resource[NoteSpec, kw.Status], api=API):
    pass


@pytest.fixture(scope="module", autouse=True)
def installed(sandbox):
    install(sandbox, Note)


@pytest.fixture
async def manager(sandbox, namespace):
    given = []

    @asynccontextmanager
    async def runnable(manager):
        yield given.append(manager)

    async with kw.running(runnable, kubeconfig=sandbox.kubeconfig, namespace=namespace):
        yield given[0]


def note(name, text=""):
    return Note(metadata=kw.Metadata(name=name), spec=NoteSpec(text=text))


@kw.reconciler(Note)
async def accept(it, cluster):
    return kw.Ready()


async def test_the_manuals_status_page_shows_each_mirror(manager, sandbox, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    from status_page import Mirror, status_page

    install(sandbox, Mirror)
    async with (
        status_page(manager, "127.0.0.1:0") as port,
        aiohttp.request("GET", f"http://127.0.0.1:{port}/") as answer,
    ):
        assert await answer.json() == {}


async def test_a_port_that_is_taken_is_named_and_zero_is_off():
    async with kw.serving_http(web.Application(), "127.0.0.1:0") as port:
        with pytest.raises(kw.KubewrightError, match=f"cannot listen on 127.0.0.1:{port}"):
            async with kw.serving_http(web.Application(), f"127.0.0.1:{port}"):
                pass
    async with kw.serving_http(web.Application(), "0") as port:
        assert port == 0


async def test_a_runnable_starts_reconcilers_and_reads_their_metrics(manager):
    cluster = manager.cluster()
    await cluster.create(note("a"))
    Counter("notes_seen", "Notes.", registry=manager.metrics).inc()

    async def is_ready():
        return (await cluster.need(Note, "a")).ready

    def is_counted():
        samples = (s for family in manager.builtin_metrics.collect() for s in family.samples)
        wanted = "kubewright_reconciles_total", {"reconciler": accept.name, "outcome": "ready"}
        return any((each.name, each.labels) == wanted for each in samples)

    async with manager.reconciling(accept):
        await eventually(is_ready)
        await eventually(is_counted)
        with pytest.raises(kw.Invalid, match="two reconcilers are named"):
            async with manager.reconciling(accept):
                pass
    assert manager.metrics.get_sample_value("notes_seen_total") == 1


async def test_no_reconciler_runs_unless_all_can_start(sandbox, namespace):
    ran = []

    async def note_run(it, cluster):
        ran.append(it.name)
        return kw.Ready()

    sandbox.kubectl("create", "configmap", "a", "-n", namespace)
    grant(sandbox, namespace, namespace)
    allowed = kw.reconciler(ConfigMap, name="allowed.example.dev")(note_run)
    refused = kw.reconciler(Secret, name="refused.example.dev")(note_run)
    kubeconfig = sandbox.kubeconfig_for(namespace)
    with pytest.raises(kw.Forbidden, match="secrets"):
        async with kw.running(allowed, refused, kubeconfig=kubeconfig, namespace=namespace):
            pass
    assert ran == []


async def test_a_task_that_raises_fails_the_operator(sandbox):
    async def fail():
        raise ValueError("broken")

    @asynccontextmanager
    async def runnable(manager):
        yield await asyncio.wait([manager.spawn(fail())])

    with pytest.raises(ValueError, match="broken"):
        async with kw.running(runnable, kubeconfig=sandbox.kubeconfig):
            pass
    with pytest.raises(kw.Invalid, match="a dry run takes only reconcilers"):
        async with kw.running(runnable, kubeconfig=sandbox.kubeconfig, dry_run=True):
            pass


async def test_a_watch_tells_of_what_exists_and_then_of_each_change(manager):
    cluster = manager.cluster()
    first = await cluster.create(note("a", "old"))
    async with asyncio.timeout(30), manager.watching(Note) as events:
        seen = [await anext(events)]
        edited = await cluster.patch(first, {"spec": {"text": "new"}})
        seen.append(await anext(events))
        await cluster.delete(edited)
        seen.append(await anext(events))
    texts = [(change, obj.get("spec.text")) for change, obj in seen]
    assert texts == [("ADDED", "old"), ("MODIFIED", "new"), ("DELETED", "new")]


async def test_a_watch_raises_when_its_kind_goes(manager, sandbox):
    class Passing(kw.Resource[NoteSpec, None], api=API):
        pass

    install(sandbox, Passing)
    await manager.require_crds([Note, Passing])
    async with asyncio.timeout(60), manager.watching(Passing) as events:
        sandbox.kubectl("delete", "crd", Passing.kind_info.resource)
        with pytest.raises(kw.ApiError):
            await anext(events)


async def test_another_operators_crd_is_refused(manager, sandbox):
    class Older(kw.Resource[NoteSpec, None], api=API, kind="Memo"):
        pass

    class Memo(kw.Resource[NoteSpec, kw.Status], api=API):
        pass

    install(sandbox, Older)

    async def refusal():  # the server publishes a schema a moment after the kind
        try:
            await manager.require_crds([Memo], advice="see our manual")
        except kw.UnknownKind as error:
            return str(error).endswith("is not Kubewright's; see our manual")

    await eventually(refusal)


def team_of(obj):
    return obj["data"].get("team")


async def test_find_reruns_a_reconciler_for_its_key_and_never_hides_a_failure(manager):
    runs = []

    @kw.reconciler(Note)
    async def count(it, cluster):
        found = await cluster.find(ConfigMap, team_of, it.spec.text)
        runs.append(it.name)
        return kw.Ready(message=" ".join(each.name for each in found))

    async def says(name, message):
        async def holds():
            said = (await cluster.need(Note, name)).status.condition("Ready")
            return said and said.message == message

        await eventually(holds)

    cluster = manager.cluster()
    for team in ("web", "db"):
        await cluster.create(note(team, team))
        await cluster.create(ConfigMap(f"{team}-1", data={"team": team}))
    async with manager.reconciling(count):
        await says("db", "db-1")
        await says("web", "web-1")
        await eventually(is_idle)
        runs.clear()
        await cluster.create(ConfigMap("web-2", data={"team": "web"}))
        await says("web", "web-1 web-2")
        await eventually(is_idle)
        assert set(runs) == {"web"}
        teamless = await cluster.create(ConfigMap("teamless"))
        await says("db", "KeyError")
        await cluster.delete(teamless)
        await says("db", "db-1")


async def test_validate_asks_the_server_and_makes_nothing(manager):
    cluster = manager.cluster()
    await cluster.validate(ConfigMap("fine"))
    assert await cluster.get(ConfigMap, "fine") is None
    with pytest.raises(kw.Invalid, match="selector"):
        await cluster.validate(Deployment("empty", spec={}))


async def test_serves_can_insist_on_the_preferred_version(manager):
    class Any(kw.Object, api="autoscaling/v1", kind="HorizontalPodAutoscaler"): ...

    class Preferred(kw.Object, api=Any.api_version, kind=Any.kind, preferred_only=True): ...

    class Absent(kw.Object, api=API): ...

    served = [await manager.cluster().serves(each) for each in (Any, Preferred, Absent)]
    assert served == [True, False, False]


async def test_an_admission_policy_refuses_with_its_message(manager, sandbox):
    rule = kw.Rule("variables.text != 'rude'", "be polite")
    apply(sandbox, *Note.admission_policy("notes.example.dev", rule, text="object.spec.text"))

    async def is_refused():
        try:
            await manager.cluster().validate(note("a", "rude"))
        except kw.Invalid as error:
            return "be polite" in str(error)

    await eventually(is_refused)
    await manager.cluster().validate(note("a", "kind"))


def test_the_helpers_that_need_no_cluster():
    assert kw.digest({"b": 1, "a": "é"}) == kw.digest({"a": "é", "b": 1}) != kw.digest({})
    assert kw.merge_patch({"a": {"b": 1, "c": 2}}, {"a": {"b": None}}) == {"a": {"c": 2}}
    assert kw.Quantity.parse("1024Mi") == kw.Quantity.parse("1Gi")
    assert kw.Quantity.parse("2k").amount == 2000 and kw.Quantity.parse("much") is None
    assert 3.2 <= kw.backoff(3, 1, 60) <= 4 and 48 <= kw.backoff(1000, 1, 60) <= 60
    selector = kw.LabelSelector(match_labels={"team": "web"})
    assert selector.matches({"team": "web", "more": ""}) and not selector.matches({})
    status = {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}
    old, new = (Pod.from_dict({"metadata": {"generation": n}, "status": status}) for n in (1, 2))
    assert old.ready and old.observed and not new.observed and not Pod("bare").ready


PROGRAM = """
import sys
from contextlib import asynccontextmanager
import kubewright as kw
from kubewright.kinds import ConfigMap

name, namespace = sys.argv[1:]

@asynccontextmanager
async def elected(manager):
    async def lead():
        await manager.elected()
        await manager.cluster().create(ConfigMap(f"{name}-leads"))

    manager.spawn(lead())
    if name == "b":
        try:
            await manager.cluster().create(ConfigMap("b-wrote-too-soon"))
        except kw.ApiError:
            pass
    yield

@asynccontextmanager
async def everywhere(manager):
    yield await manager.cluster().create(ConfigMap(f"{name}-runs"))

kw.run(elected, without_lease=[everywhere], namespace=namespace, leader_election_id="runnables")
"""


def test_a_standby_writes_only_in_runnables_without_the_lease(sandbox, kubectl, namespace):
    def made():
        return set(
            kubectl("get", "cm", "-n", namespace, "-ojsonpath={..metadata.name}").stdout.split()
        )

    def start(name):
        env = os.environ | {"KUBECONFIG": str(sandbox.kubeconfig)}
        process = subprocess.Popen([sys.executable, "-c", PROGRAM, name, namespace], env=env)
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        leader = start("a")
        wait_for(lambda: {"a-runs", "a-leads"} <= made(), 60)
        start("b")
        wait_for(lambda: "b-runs" in made(), 60)
        assert not made() & {"b-leads", "b-wrote-too-soon"}
        leader.terminate()
        wait_for(lambda: "b-leads" in made(), 60)


def test_runnables_alone_need_a_name_for_the_lease(sandbox):
    program = "import kubewright as kw; kw.run(lambda manager: None)"
    env = os.environ | {"KUBECONFIG": str(sandbox.kubeconfig)}
    ended = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert ended.returncode == 1 and "give leader_election_id" in ended.stderr
