import asyncio
import json
from datetime import timedelta

import pytest
from structlog.testing import capture_logs

import kubewright as kw
from kubewright.kinds import ConfigMap, Deployment, PersistentVolumeClaim, Secret, Service
from kubewright.runtime.cache.store import Store
from tests.harness.server import TypedHarness
from tests.support import apply, eventually, install


class SiteSpec(kw.Model):
    pages: list[str] = []  # noqa: RUF012


class SiteStatus(kw.Status):
    phase: str | None = None


class Site(kw.Resource[SiteSpec, SiteStatus], api="reconcilers.example.dev/v1"):
    pass


class Gadget(kw.Object, api="reconcilers.example.dev/v1"):
    pass


@pytest.fixture(scope="module", autouse=True)
def installed(sandbox):
    class GadgetSpec(kw.Model):
        free: dict[str, object]

    class Typed(kw.Resource[GadgetSpec, None], api=Gadget.api_version, kind="Gadget"):
        pass

    install(sandbox, Site, Typed)


class World(TypedHarness):
    """A namespace with a Site in it, and an operator that starts as a user's would."""

    def running(self, *reconcilers, **options):
        options = {"namespace": self.namespace} | options
        kubeconfig = self.sandbox.kubeconfig_for(self.user, self.groups)
        return kw.running(*reconcilers, kubeconfig=kubeconfig, **options)

    def kubectl(self, *arguments):
        return self.sandbox.kubectl("-n", self.namespace, *arguments).stdout

    def pages(self, *pages):
        self.kubectl(
            "patch", "site/s", "--type=merge", "-p", json.dumps({"spec": {"pages": pages}})
        )

    async def site(self):
        return await self.cluster.get(Site, "s")

    async def says(self, reason):
        """The Ready condition, once it gives this reason for the present spec."""

        async def check():
            site = await self.site()
            assert site.status.observed_generation == site.metadata.generation
            assert site.status.conditions[0].reason == reason
            return site.status.conditions[0]

        return await eventually(check)

    async def has(self, kind, *names):
        await super().has(kind, names)


@pytest.fixture
async def world(sandbox, namespace):
    async with World.opened(sandbox, namespace) as made:
        await made.create(Site(metadata=kw.Metadata(name="s"), spec=SiteSpec(pages=["a", "b"])))
        yield made


def pages(it):
    return [ConfigMap(page, data={"title": page}) for page in it.spec.pages]


@kw.reconciler(Site, owns=[ConfigMap])
async def publish(it, cluster):
    if await cluster.get(Secret, "pause"):
        return kw.Waiting("Paused")
    return kw.Ready(SiteStatus(phase="Up"), children=pages(it))


def awkward(it):
    """Children that the server defaults, rewrites and files under keys."""
    app = {"app": "web"}
    container = {
        "name": "web",
        "image": "web:1",
        "args": [],
        "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "envFrom": [],
        "ports": [{"containerPort": 80}],
        "resources": {"limits": {"cpu": "0.5"}, "requests": {}},
        "stdin": False,
    }
    pod = {"containers": [container], "volumes": [], "hostname": None}
    template = {"metadata": {"labels": app}, "spec": pod}
    return [
        Deployment(
            "web", spec={"replicas": 0, "selector": {"matchLabels": app}, "template": template}
        ),
        Service("web", labels=app, spec={"selector": app, "ports": [{"port": 80}]}),
        Secret("web", stringData={"pages": ",".join(it.spec.pages)}),
        Gadget("web", spec={"free": {"a": {"b": 1}}}),
        ConfigMap("web", data={}),
    ]


def stating(children, kinds, runs=None, **options):
    @kw.reconciler(Site, owns=kinds, **options)
    async def state(it, cluster):
        if runs is not None:
            runs.append(it)
        return kw.Ready(children=children(it))

    return state


AWKWARD = [Deployment, Service, Secret, Gadget, ConfigMap]


async def test_children_are_owned_and_pruned_only_after_ready(world):
    async with world.running(publish):
        await world.says("Reconciled")
        site, page = await world.site(), await world.cluster.get(ConfigMap, "a")
        assert site.status.phase == "Up" and not site.metadata.finalizers
        assert page.metadata.owner_references[0]["uid"] == site.metadata.uid
        pause = await world.cluster.create(Secret("pause"))
        await world.says("Paused")
        world.pages("a")
        await world.says("Paused")
        assert await world.names(ConfigMap) == ["a", "b"]
        assert (await world.site()).status.phase == "Up"
        await world.cluster.delete(pause)
        await world.has(ConfigMap, "a")
    reasons = set(world.kubectl("get", "events", "-ojsonpath={..reason}").split())
    assert reasons == {"Created", "Reconciled", "Paused", "Deleted"}


async def test_a_settled_object_gets_no_write_even_after_a_restart(world):
    async with world.running(stating(awkward, AWKWARD)):
        await world.says("Reconciled")
    before, runs = world.writes(), []
    assert len([r for r in before if r.resource != "events"]) == len(AWKWARD) + 1
    async with world.running(stating(awkward, AWKWARD, runs)):
        await eventually(lambda: runs)
    assert world.writes() == before


async def test_drift_is_repaired_and_additions_by_others_stay(world):
    container = "/spec/template/spec/containers/0"
    edits = [
        (Deployment, "replace", f"{container}/image", "evil"),
        (Deployment, "remove", f"{container}/ports", None),
        (Deployment, "replace", "/spec/replicas", 1),
        (Service, "add", "/spec/selector/extra", "x"),
        (Service, "remove", "/metadata/labels", None),
        (Secret, "replace", "/data/pages", "eA=="),
        (Secret, "remove", "/metadata/annotations", None),
        (Gadget, "replace", "/spec/free/a/b", 2),
    ]
    async with world.running(stating(awkward, AWKWARD)):
        await world.says("Reconciled")
        world.kubectl("label", "deployment/web", "theirs=kept")
        for kind, op, path, value in edits:

            async def content(kind=kind):
                obj = await world.cluster.get(kind, "web")
                mark = obj.metadata.annotations.get("kubewright.dev/owner")
                return obj.get("spec"), obj.get("data"), obj.metadata.labels, mark

            async def repaired(before=await content(), content=content):  # noqa: B008
                assert await content() == before
                return True

            patch = json.dumps([{"op": op, "path": path, "value": value}])
            group = kind.api_version.rpartition("/")[0]  # other tests have a Gadget too
            resource = f"{kind.kind}.{group}".rstrip(".")
            world.kubectl("patch", resource, "web", "--type=json", "-p", patch)
            await eventually(repaired)
        world.kubectl("delete", "configmap/web")
        await world.has(ConfigMap, "web")
        world.pages("new")
        await world.says("Reconciled")
        assert (await world.cluster.get(Secret, "web")).text("pages") == "new"


async def test_someone_elses_object_is_reported_and_neither_written_nor_pruned(world):
    theirs = await world.cluster.create(ConfigMap("a", data={"title": "theirs"}))
    async with world.running(publish):
        assert "/a belongs to someone else" in (await world.says("NameTaken")).message
        ours = await world.cluster.get(ConfigMap, "b")
        await world.cluster.create(ConfigMap("copy", annotations=ours.metadata.annotations))
        world.pages()
        await world.says("Reconciled")
    assert await world.names(ConfigMap) == ["a", "copy"]
    assert (await world.cluster.get(ConfigMap, "a")).to_dict() == theirs.to_dict()


async def test_an_object_is_adopted_only_where_the_reconciler_says_so(world):
    for name in "ab":
        await world.cluster.create(ConfigMap(name, data={"title": "old"}))
    adopter = stating(pages, [ConfigMap], adopts=lambda it, existing: existing.name == "a")
    async with world.running(adopter):
        await world.says("NameTaken")
    titles = [(await world.cluster.get(ConfigMap, name)).get("data.title") for name in "ab"]
    assert titles == ["a", "old"]


async def test_a_claim_is_never_pruned_or_collected(world):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}

    def claims(it):
        return [PersistentVolumeClaim(page, spec=spec) for page in it.spec.pages]

    async with world.running(stating(claims, [PersistentVolumeClaim])):
        await world.says("Reconciled")
        world.pages()
        await world.says("Reconciled")
    left = await world.cluster.list(PersistentVolumeClaim)
    assert [(c.terminating, c.metadata.owner_references) for c in left] == [(False, [])] * 2


@pytest.mark.parametrize("how", ["prune", "delete"])
async def test_a_lagging_cache_deletes_nothing(world, monkeypatch, how):
    @kw.reconciler(Site, owns=[ConfigMap])
    async def keep_while_wanted(it, cluster):
        if it.spec.pages or await cluster.get(Secret, "wanted"):
            return kw.Ready(children=[ConfigMap("a")])
        if how == "delete" and (page := await cluster.get(ConfigMap, "a")):
            await cluster.delete(page)
        return kw.Ready()

    held, watched = [], Store.watched

    def lagging(store, obj, *, deleted):
        if obj["kind"] == "Secret":
            held.append(obj)
        else:
            watched(store, obj, deleted=deleted)

    monkeypatch.setattr(Store, "watched", lagging)
    async with world.running(keep_while_wanted, stating(lambda it: [], [Secret], name="warm.dev")):
        await world.has(ConfigMap, "a")
        wanted = await world.cluster.create(Secret("wanted"))
        await eventually(lambda: held)
        world.pages()
        await world.says("Reconciled")
    assert not [r for r in world.writes() if r.verb == "delete"]
    await world.cluster.delete(wanted)
    async with world.running(keep_while_wanted):
        await world.has(ConfigMap)


async def test_a_child_in_another_namespace_goes_with_its_owner(world, sandbox):
    def far(it):
        return [Secret(world.namespace, "default")] if it.namespace == world.namespace else []

    async with world.running(stating(far, [Secret]), namespace=""):
        await world.says("Reconciled")
        child = await world.cluster.get(Secret, world.namespace, "default")
        assert not child.metadata.owner_references
        await world.cluster.delete(await world.site())
        await world.has(Site)
    assert await world.cluster.get(Secret, world.namespace, "default") is None


async def test_finalize_holds_the_object_until_it_is_done(world):
    outside, guarded = set(), stating(pages, [ConfigMap])

    async def unregister():
        outside.add("unregistered")

    @guarded.finalize
    async def leave(it, cluster):
        if await cluster.get(Secret, "busy"):
            return kw.Waiting("InUse")
        return await cluster.effect("unregister", unregister)

    busy = await world.cluster.create(Secret("busy"))
    async with world.running(guarded):
        await world.says("Reconciled")
        await world.cluster.delete(await world.site())
        await world.says("InUse")
        assert not outside
        await world.cluster.delete(busy)
        await world.has(Site)
    assert outside == {"unregistered"}


async def test_a_saved_intent_survives_a_failure_whose_text_stays_out_of_the_status(world):
    attempts, failed = [], asyncio.Event()

    async def migrate():
        attempts.append(1)
        raise RuntimeError("password=hunter2")

    @kw.reconciler(Site)
    async def once(it, cluster):
        if it.status.phase is None:
            await cluster.save_status(it, SiteStatus(phase="Started"))
            await cluster.effect("migrate", migrate)
        await failed.wait()
        backed_up = kw.Condition(type="BackedUp", status="False", reason="Never")
        return kw.Stalled("Interrupted", status=SiteStatus(phase="Failed", conditions=[backed_up]))

    async with world.running(once):
        assert (await world.says("ReconcileFailed")).message == "RuntimeError"
        failed.set()
        await world.says("Interrupted")
    conditions = (await world.site()).status.conditions
    assert [(c.type, c.observed_generation) for c in conditions] == [
        ("Ready", 1),
        ("Stalled", 1),
        ("BackedUp", 1),
    ]
    assert attempts == [1]


@pytest.mark.parametrize(
    ("children", "complaint"),
    [
        ([Secret("a")], "add Secret to the reconciler's `owns`"),
        ([ConfigMap("a", "default")], "outside the watched namespace"),
        ([ConfigMap("a"), ConfigMap("a", data={"b": "c"})], "stated twice"),
        ([ConfigMap("Not_A_Name")], "RFC 1123"),
        ([ConfigMap("a", dat={"b": "c"})], "unknown field dat"),
    ],
)
async def test_a_child_that_cannot_work_stalls_with_the_cause(world, children, complaint):
    async with world.running(stating(lambda it: children, [ConfigMap])):
        assert complaint in (await world.says("Invalid")).message


async def test_a_recheck_runs_again_with_no_change(world):
    answers = [kw.Ready(), kw.Waiting("Soon", recheck=timedelta(milliseconds=10))]

    @kw.reconciler(Site)
    async def poll(it, cluster):
        return answers.pop()

    async with world.running(poll):
        await world.says("Reconciled")


async def test_a_child_that_differs_in_each_run_is_slowed(world):
    runs = []

    def restless(it):
        return [ConfigMap("a", data={"run": str(len(runs))})]

    async with world.running(stating(restless, [ConfigMap], runs)):
        await eventually(lambda: "Slowed" in world.kubectl("get", "events"))
    assert len(runs) == 20


async def test_a_dry_run_says_what_it_would_do_and_does_none_of_it(world):
    @kw.reconciler(Site, name="effects.example.dev")
    async def drastic(it, cluster):
        await cluster.effect("explode", lambda: pytest.fail("performed"))

    def said():
        return {entry.get("effect") or entry.get("target") for entry in logs if "dry_run" in entry}

    before = (await world.site()).to_dict()
    with capture_logs() as logs:
        async with world.running(publish, drastic, dry_run=True):
            await eventually(lambda: {"explode", f"ConfigMap {world.namespace}/b"} <= said())
    assert await world.names(ConfigMap) == []
    assert (await world.site()).to_dict() == before
    assert all("dryRun=All" in request.uri for request in world.writes())


async def test_a_built_in_kind_can_be_reconciled_and_its_status_is_left_alone(world):
    @kw.reconciler(Service, owns=[ConfigMap], name="ports.example.dev")
    async def describe(it, cluster):
        return kw.Ready(children=[ConfigMap(it.name, data={"type": it.get("spec.type")})])

    await world.cluster.create(Service("web", spec={"ports": [{"port": 80}]}))
    async with world.running(describe):
        await world.has(ConfigMap, "web")
    assert {request.resource for request in world.writes()} == {"configmaps", "events"}


async def test_mistakes_in_a_declaration_are_refused_at_the_start(world):
    class Absent(kw.Resource[SiteSpec, None], api="absent.example.dev/v1"):
        pass

    with pytest.raises(kw.KubewrightError, match="needs a name"):
        kw.reconciler(Service)
    for reconcilers, complaint in [
        ([publish, publish], "two reconcilers are named"),
        ([kw.reconciler(Absent)(publish.reconcile)], "is its CRD installed"),
    ]:
        with pytest.raises(kw.KubewrightError, match=complaint):
            async with world.running(*reconcilers):
                pass


async def test_a_query_in_a_reconciler_is_tracked_and_cannot_write(world):
    @kw.reconciler(Site)
    async def count(it, cluster):
        text = "MATCH (s:Secret) WHERE s.name IN $pages RETURN s.name AS name"
        rows = await kw.query(text, cluster, params={"pages": it.spec.pages})
        return kw.Ready(reason="Found", message=str(rows)) if rows else kw.Waiting("Nothing")

    async with world.running(count):
        await world.says("Nothing")
        for name in "za":
            await world.cluster.create(Secret(name))
        assert (await world.says("Found")).message == "[{'name': 'a'}]"
    with pytest.raises(kw.KubewrightError, match="only read"):
        await kw.query("MATCH (s:Secret) DELETE s", world.cluster)
    assert await world.names(Secret) == ["a", "z"]


async def test_a_reconciler_resumes_when_its_kind_comes_back(world, sandbox):
    class Phoenix(kw.Resource[SiteSpec, SiteStatus], api="reconcilers.example.dev/v1"):
        pass

    rise = kw.reconciler(Phoenix, owns=[ConfigMap])(publish.reconcile)
    with capture_logs() as logs:
        async with world.running(rise, install_crds=True):
            await asyncio.to_thread(world.kubectl, "delete", "crd", Phoenix.kind_info.resource)
            await eventually(lambda: any(entry["event"] == "cannot watch" for entry in logs))
            install(sandbox, Phoenix)
            spec = SiteSpec(pages=["again"])
            apply(
                sandbox,
                Phoenix(metadata=kw.Metadata(name="p"), spec=spec).to_dict(),
                namespace=world.namespace,
            )
            await world.has(ConfigMap, "again")


async def test_a_helper_can_raise_the_outcome_and_progress_is_neither_true_nor_false(world):
    @kw.reconciler(Site)
    async def needy(it, cluster):
        secret = await cluster.need(Secret, "key")
        raise kw.Progressing("Found", secret.name)

    async with world.running(needy):
        waiting = await world.says("SecretNotFound")
        assert (waiting.status, waiting.message) == ("False", "there is no Secret key")
        await world.cluster.create(Secret("key"))
        assert (await world.says("Found")).status == "Unknown"
    site = await world.site()
    assert site.status.condition("Reconciling").status == "True" and not site.ready


async def test_a_child_applied_in_the_run_is_kept_pruned_and_refused_like_any_other(world):
    @kw.reconciler(Site, owns=[ConfigMap])
    async def eager(it, cluster):
        return kw.Ready(
            message=" ".join([(await cluster.apply(p)).metadata.uid for p in pages(it)])
        )

    await world.cluster.create(ConfigMap("theirs"))
    async with world.running(eager):
        said = await world.says("Reconciled")
        assert (await world.cluster.get(ConfigMap, "b")).metadata.uid in said.message
        world.pages("a")
        await world.has(ConfigMap, "a", "theirs")
        world.pages("theirs")
        await world.says("NameTaken")
    with pytest.raises(kw.Invalid, match="only a reconciler"):
        await world.cluster.apply(ConfigMap("a"))


@pytest.mark.parametrize("change", ["deleted", "edited"])
@pytest.mark.parametrize("way", ["got and applied", "listed and returned"])
async def test_a_secret_that_changes_in_the_run_does_not_get_its_old_value_back(world, way, change):
    fresh = iter(["first", "second"])
    changed = False

    async def value_in(cluster):
        if way == "got and applied":
            secret = await cluster.get(Secret, "key")
        else:
            secret = next(iter(await cluster.list(Secret)), None)
        return secret and secret.text("value")

    async def someone_changes_it(cluster):
        secret = await world.cluster.get(Secret, "key")
        if change == "deleted":
            await world.cluster.delete(secret)
        else:
            await world.cluster.patch(secret, {"stringData": {"value": "second"}})

        async def the_cache_knows():
            return await value_in(cluster) != "first"

        await eventually(the_cache_knows)

    @kw.reconciler(Site, owns=[Secret])
    async def keeper(it, cluster):
        nonlocal changed
        value = await value_in(cluster) or next(fresh)
        if it.spec.pages == ["c"] and not changed:
            changed = True
            await someone_changes_it(cluster)
        secret = Secret("key", stringData={"value": value})
        if way == "got and applied":
            await cluster.apply(secret)
            return kw.Ready()
        return kw.Ready(children=[secret])

    async with world.running(keeper):
        await world.says("Reconciled")
        world.pages("c")
        await world.says("Reconciled")

        async def holds_the_new_value():
            return await value_in(world.cluster) == "second"

        await eventually(holds_the_new_value)


async def test_a_run_can_write_a_secret_that_it_has_read_several_times(world):
    runs = []

    @kw.reconciler(Site, owns=[Secret], adopts=lambda it, existing: True)
    async def busy(it, cluster):
        if not runs:
            runs.append("began")
            await cluster.patch(await cluster.need(Secret, "key"), {"stringData": {"a": "1"}})
            await cluster.apply(Secret("key", stringData={"b": "1"}))
            await cluster.need(Secret, "key")
            await cluster.apply(Secret("key", stringData={"b": "2"}))
            await cluster.apply(Secret("key", stringData={"b": "3"}))
            runs.append("ended")
        return kw.Waiting("Done")

    await world.cluster.create(Secret("key"))
    async with world.running(busy):
        await world.says("Done")
    assert runs == ["began", "ended"]
    assert (await world.cluster.get(Secret, "key")).text("b") == "3"


async def test_adoption_drops_the_fields_of_the_former_maker_but_not_its_labels(world):
    await world.cluster.create(ConfigMap("a", labels={"by": "hand"}, data={"old": "x"}))
    async with world.running(stating(pages, [ConfigMap], adopts=lambda it, existing: True)):
        await world.says("Reconciled")
    page = await world.cluster.get(ConfigMap, "a")
    assert (page["data"], page.metadata.labels) == ({"title": "a"}, {"by": "hand"})


async def test_a_created_object_can_have_an_owner_but_only_in_its_own_namespace(world):
    site = await world.site()
    assert (await world.cluster.create(Secret("near"), owner=site)).is_owned_by(site)
    with pytest.raises(kw.Invalid, match="another namespace"):
        await world.cluster.create(Secret("far", "default"), owner=site)
