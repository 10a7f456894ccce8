"""A reconciler's children are repaired, replaced and left as a rule's objects are."""

import asyncio
import json

import pytest
from structlog.testing import capture_logs

import kubewright as kw
from kubewright.kinds import ConfigMap, Deployment, Namespace, Secret, Service, StatefulSet
from tests.runtime.test_reconcilers import SiteSpec, SiteStatus, World
from tests.support import eventually, install


class Shop(kw.Resource[SiteSpec, SiteStatus], api="children.example.dev/v1"):
    pass


class NetworkPolicy(kw.Object, api="networking.k8s.io/v1"):
    pass


class ClusterRole(kw.Object, api="rbac.authorization.k8s.io/v1"):
    pass


@pytest.fixture(scope="module", autouse=True)
def installed(sandbox):
    install(sandbox, Shop)


class ShopWorld(World):
    async def site(self):
        return await self.cluster.get(Shop, "s")

    def pages(self, *pages):
        self.edit("shop/s", {"spec": {"pages": pages}})

    def edit(self, what, patch, manager="kubectl-patch"):
        self.kubectl(
            "patch", what, "--type=merge", "--field-manager", manager, "-p", json.dumps(patch)
        )

    def reasons(self, namespace=None):
        where = ["-n", namespace or self.namespace]
        return self.kubectl("get", "events", *where, "-ojsonpath={..reason}").split()


@pytest.fixture
async def world(sandbox, namespace):
    async with ShopWorld.opened(sandbox, namespace) as made:
        await made.create(Shop(metadata=kw.Metadata(name="s"), spec=SiteSpec(pages=["one"])))
        yield made


def stating(children, *kinds, runs=None):
    @kw.reconciler(Shop, owns=kinds)
    async def state(it, cluster):
        if runs is not None:
            runs.append(it)
        return kw.Ready(children=children(*it.spec.pages))

    return state


def pods(app):
    template = {
        "metadata": {"labels": {"app": app}},
        "spec": {"containers": [{"name": "a", "image": "a"}]},
    }
    return {"selector": {"matchLabels": {"app": app}}, "template": template}


def web(app):
    return [
        Secret("web", stringData={"a": "1"}),
        NetworkPolicy("web", spec={"podSelector": {}, "policyTypes": ["Ingress"]}),
        Service("web", spec={"selector": {"app": app}, "ports": [{"port": 80}]}),
        Deployment("web", spec=pods(app)),
    ]


WEB = (Secret, NetworkPolicy, Service, Deployment)


async def test_what_is_added_by_hand_is_removed(world):
    def content(obj):
        return obj.get("spec"), obj.get("data")

    async with world.running(stating(web, *WEB)):
        await world.says("Reconciled")
        for kind, patch in [
            (Secret, {"stringData": {"b": "2"}}),
            (NetworkPolicy, {"spec": {"ingress": [{}]}}),
            (NetworkPolicy, {"spec": {"podSelector": {"matchLabels": {"a": "b"}}}}),
            (Deployment, {"spec": {"template": {"spec": {"hostPID": True}}}}),
        ]:
            made = content(await world.cluster.get(kind, "web"))
            world.edit(f"{kind.kind}/web", patch)
            await world.until(kind, "web", lambda it, made=made: content(it) == made)


async def test_what_controllers_keep_and_what_equals_a_default_cost_no_write(world):
    async with world.running(stating(web, *WEB)):
        await world.says("Reconciled")
    for policy in ("Default", "ClusterFirst"):  # the second is the server's own choice
        world.edit("deployment/web", {"spec": {"template": {"spec": {"dnsPolicy": policy}}}})
    runs = []
    async with world.running(stating(web, *WEB, runs=runs)):
        await eventually(lambda: runs)
    world.kubectl("scale", "deployment/web", "--replicas=0")
    world.kubectl("rollout", "restart", "deployment/web")
    world.edit("service/web", {"spec": {"selector": {"hash": "1"}}}, "rollouts-controller")
    world.edit("secret/web", {"stringData": {"ca.crt": "1"}}, "ca-injector")
    before, runs = world.writes(), []
    async with world.running(stating(web, *WEB, runs=runs)):
        await eventually(lambda: runs)
    assert world.writes() == before


async def test_a_secret_whose_data_is_not_stated_keeps_what_is_put_in_it(world):
    async with world.running(stating(lambda page: [Secret("a", labels={"p": page})], Secret)):
        await world.says("Reconciled")
        world.edit("secret/a", {"stringData": {"filled": "in"}})
        world.pages("two")
        await world.says("Reconciled")
    assert (await world.cluster.get(Secret, "a")).text("filled") == "in"


def typed(page):
    return [Secret("a", type=f"example/{page}", stringData={page: "1"})]


async def test_a_child_with_no_state_is_replaced_and_a_dry_run_says_so(world):
    async with world.running(stating(typed, Secret)):
        await world.says("Reconciled")
    world.pages("two")
    with capture_logs() as logs:

        def said():
            return [e["event"] for e in logs if e.get("target", "").startswith("Secret")]

        async with world.running(stating(typed, Secret), dry_run=True):
            await eventually(lambda: said()[:2] == ["deleted", "created"])
    assert (await world.cluster.get(Secret, "a"))["type"] == "example/one"
    async with world.running(stating(typed, Secret)):
        await world.says("Reconciled")
    replaced = await world.cluster.get(Secret, "a")
    assert (replaced["type"], list(replaced["data"])) == ("example/two", ["two"])
    assert "Replaced" in world.reasons()


async def test_a_child_with_state_is_not_replaced(world):
    @kw.reconciler(Shop, owns=[Secret, StatefulSet])
    async def state(it, cluster):
        await cluster.get(Secret, "a")  # as one does that states the password that it finds
        [page] = it.spec.pages
        return kw.Ready(children=[*typed(page), StatefulSet("a", spec=pods(page))])

    async with world.running(state):
        await world.says("Reconciled")
        world.pages("two")
        said = (await world.says("Invalid")).message
    assert "no other copy" in said and "its pods" in said
    assert not [each for each in world.writes() if each.verb == "delete"]


@pytest.mark.parametrize("how", ["no longer stated", "the owner goes"])
async def test_a_namespace_is_filled_only_if_it_is_ours_and_keeps_its_contents(world, how):
    ours, theirs = f"{world.namespace}-ours", f"{world.namespace}-theirs"
    name = f"{world.namespace}.example.dev"

    @kw.reconciler(ClusterRole, owns=[ConfigMap, Namespace], name=name)
    async def tenants(it, cluster):
        names = it.metadata.annotations.get(name, "").split()
        return kw.Ready(children=[*(ConfigMap("c", ns) for ns in names), *map(Namespace, names)])

    await world.cluster.create(Namespace(theirs))
    await world.cluster.create(ClusterRole(name, annotations={name: f"{ours} {theirs}"}))
    async with world.running(tenants, namespace=""):
        await eventually(lambda: "NameTaken" in world.reasons("default"))
        made = await world.until(ConfigMap, f"{ours}/c")
        assert not made.metadata.owner_references
        assert not await world.cluster.get(ConfigMap, "c", theirs)
        if how == "no longer stated":
            world.kubectl("annotate", "clusterrole", name, f"{name}-")
        else:
            await asyncio.to_thread(world.kubectl, "delete", "clusterrole", name)
        await eventually(lambda: f"Namespace {ours} is no" in world.kubectl("get", "events", "-A"))
    assert (await world.cluster.get(ConfigMap, "c", ours)).metadata.uid == made.metadata.uid


async def test_a_copy_of_a_stored_object_can_be_created(world):
    original = await world.cluster.create(Secret("a"), owner=await world.site())
    body = original.to_dict()
    body["metadata"] |= {"name": world.namespace, "namespace": "default"}
    copy = await world.cluster.create(Secret.from_dict(body))
    assert copy.metadata.uid != original.metadata.uid and not copy.metadata.owner_references
    await world.cluster.delete(copy)


async def test_reconcilers_that_patch_one_object_send_no_request_that_must_fail(world):
    await world.cluster.create(ConfigMap("shared"))

    def labelling(key):
        @kw.reconciler(Shop, name=f"{key}.example.dev")
        async def label(it, cluster):
            shared = await cluster.need(ConfigMap, "shared")
            await cluster.patch(shared, {"metadata": {"labels": {key: "yes"}}})
            return kw.Ready()

        return label

    async with world.running(*map(labelling, "abcdefgh")):
        await world.until(ConfigMap, "shared", lambda it: len(it.metadata.labels) == 8)
    assert [each.code for each in world.writes() if each.resource == "configmaps"] == [200] * 8
