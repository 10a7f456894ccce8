"""A reconciler waits, runs Jobs once, overrides, copies and notifies as a rule does."""

from datetime import UTC

import pytest

import kubewright as kw
from kubewright.kinds import ConfigMap, Deployment, Job, Namespace, Secret, Service
from tests.harness.kubelet import end_job, report_pods
from tests.harness.receiver import receiver
from tests.harness.server import Harness
from tests.operators.dynamic.lab import job, workload
from tests.runtime.test_reconcilers import SiteSpec, SiteStatus
from tests.support import install


class Plant(kw.Resource[SiteSpec, SiteStatus], api="whole.example.dev/v1"):
    pass


class Works(Harness):
    def running(self, reconciler, **options):
        kubeconfig = self.sandbox.kubeconfig_for(self.user, self.groups)
        return kw.running(
            reconciler, kubeconfig=kubeconfig, **options or {"namespace": self.namespace}
        )

    async def pages(self, *pages):
        await self.patch("plant", "p", spec={"pages": pages})

    async def says(self, reason):
        return (await self.reports("plant", "p", reason))["message"]


@pytest.fixture(scope="module", autouse=True)
def installed(sandbox):
    install(sandbox, Plant)


@pytest.fixture
async def works(sandbox, client, namespace):
    works = Works(sandbox, client, namespace)
    await works.create("plant", "p", spec={"pages": ["one"]})
    yield works
    if await works.get("plant", "p"):
        await works.patch("plant", "p", metadata={"finalizers": None})
        await works.delete("plant", "p")


async def test_it_is_ready_once_its_children_are(works):
    @kw.reconciler(Plant, owns=[Deployment], wait_for_children=True)
    async def serve(it, cluster):
        return kw.Ready(children=[Deployment("web", spec=workload("web")["spec"])])

    async with works.running(serve):
        assert "Deployment" in await works.says("ChildNotReady")
        await report_pods(works, {"app": "web"})
        await works.says("Reconciled")


async def test_a_job_runs_once_for_each_version_also_if_it_goes_unseen(works):
    @kw.reconciler(Plant, owns=[Job])
    async def migrate(it, cluster):
        spec = job("once")["spec"]
        spec["template"]["spec"]["containers"][0]["args"] = it.spec.pages
        ran = await cluster.run_once(Job("once", spec=spec))
        return kw.Ready() if ran.succeeded else kw.Waiting("Migrating")

    async with works.running(migrate):
        await works.says("Migrating")
    await end_job(works, "once")
    await works.delete("job", "once")
    async with works.running(migrate):
        await works.says("Reconciled")
        await works.gone("job", "once")
        await works.at_rest()
        assert [each.code for each in works.writes("jobs")].count(201) == 1
        for page in ("two", "three"):
            await works.pages(page)
            await works.says("Migrating")
            ran = await works.until("job", "once", lambda it, page=page: page in str(it["spec"]))
            assert ran["metadata"]["finalizers"], "also a Job that replaces another is held"
            if page == "two":
                await end_job(works, "once")
                await works.says("Reconciled")
        await works.delete("plant", "p")
        await works.gone("plant", "p")
    # The garbage collector may take half a minute to learn of a new CRD, so it is not waited for.
    await works.delete("job", "once")
    await works.gone("job", "once")


async def test_a_lagging_cache_does_not_make_a_job_run_again(works, lag):
    @kw.reconciler(Plant, owns=[Job])
    async def migrate(it, cluster):
        if await cluster.get(ConfigMap, "skip") and it.spec.pages == ["two"]:
            return kw.Ready(reason="Skipped")
        ran = await cluster.run_once(Job("once", spec=job("once")["spec"]))
        return kw.Ready() if ran.succeeded else kw.Waiting("Migrating")

    await works.create("configmap", "skip")
    async with works.running(migrate):
        await works.says("Migrating")
        await end_job(works, "once")
        await works.says("Reconciled")
        await works.delete("job", "once")
        await works.gone("job", "once")
        caught_up = lag("configmaps")
        await works.delete("configmap", "skip")
        await works.pages("two")
        await works.says("Skipped")
        caught_up.set()
        await works.says("Reconciled")
    assert [each.code for each in works.writes("jobs")].count(201) == 1


async def test_an_override_holds_and_is_given_back(works):
    @kw.reconciler(Plant, overrides=[Deployment])
    async def sleep(it, cluster):
        if it.spec.pages:
            await cluster.override(await cluster.need(Deployment, "web"), {"spec": {"replicas": 0}})
        return kw.Ready()

    async def size_is(size):
        return await works.until("deployment", "web", lambda each: each["spec"]["replicas"] == size)

    async with works.running(sleep):
        for size in (3, 4, 5, 6):
            await works.force("flux", "deployment", "web", spec=workload("web", size)["spec"])
            await size_is(0)
        assert '"flux"' in await works.told("p", "Undoing")
    await works.pages()
    async with works.running(sleep):
        await size_is(6)
        await works.pages("again")
        await size_is(0)
        await works.delete("plant", "p")
        await works.gone("plant", "p")
    assert "kubewright" not in str((await size_is(6))["metadata"])


async def test_a_copy_is_pruned_or_kept_as_its_annotation_says(works):
    preview = f"{works.namespace}-preview"

    @kw.reconciler(Plant, owns=[Namespace, Service, ConfigMap])
    async def copy(it, cluster):
        children = [
            Namespace(preview, annotations={"kubewright.dev/prune": "always"}),
            ConfigMap("kept", annotations={"kubewright.dev/prune": "never"}),
            (await cluster.need(Service, "web")).copy_to(preview),
        ]
        return kw.Ready(children=children if it.spec.pages else [])

    original = await works.create(
        "service", "web", spec={"type": "NodePort", "ports": [{"port": 80}]}
    )
    async with works.running(copy, namespace=""):
        await works.says("Reconciled")
        made = await works.get("service", f"{preview}/web")
        assert made["spec"]["clusterIP"] != original["spec"]["clusterIP"]
        await works.pages()
        await works.says("Reconciled")
    assert "deletionTimestamp" in (await works.get("namespace", preview))["metadata"]
    assert "ownerReferences" not in (await works.get("configmap", "kept"))["metadata"]


async def test_it_posts_rows_to_a_listed_host_only(sandbox):
    async with (
        receiver() as chat,
        kw.connect(sandbox.kubeconfig, namespace=sandbox.new_namespace()) as cluster,
    ):
        secret = await cluster.create(Secret("hook", stringData={"url": chat.url}))
        with pytest.raises(kw.KubewrightError, match="not among"):
            await cluster.notify(secret, "Report", [{"a": 1}], hosts=["example.com"])
        await cluster.notify(secret, "Report", [{"a": "x" * 1000}] * 30, hosts=[chat.host])
    (post,) = chat.posts
    assert (len(post["rows"]), post["total"]) == (16, 30)
    assert post["text"].endswith("and 14 more\n```")


def test_the_next_tick_is_a_time_to_recheck_at():
    tick = kw.next_tick("30 8 * * 1")
    assert (tick.isoweekday(), tick.hour, tick.minute, tick.tzinfo) == (1, 8, 30, UTC)
    assert 0 < (tick - kw.now()).total_seconds() <= 7 * 86400
