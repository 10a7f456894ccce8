"""An operator in this process, a real API server, and short ways to act on both."""

from contextlib import AsyncExitStack, suppress

from kubewright.kube.api.paths import collection_path, object_path
from kubewright.kube.auth.config import load_config
from kubewright.model.errors import NotFound
from kubewright.model.objects import Ref, name_of
from kubewright.model.reader import Selection
from kubewright.operators.dynamic.api import RULES
from kubewright.operators.dynamic.operator import dynamic_operator
from kubewright.operators.dynamic.settings import Settings
from kubewright.runtime.process.manager import connected
from kubewright.runtime.tasks import is_idle
from tests.support import eventually

WRITES = ("create", "update", "patch", "delete", "deletecollection")


def pod(name, labels=None, **container):
    containers = [{"name": "main", "image": "app:1"} | container]
    return {"metadata": {"name": name, "labels": labels}, "spec": {"containers": containers}}


def workload(name, replicas=1, annotations=None, **pod_spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(name)["spec"] | pod_spec}
    return {
        "metadata": {"name": name, "annotations": annotations},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": template,
        },
    }


def job(name):
    return {
        "metadata": {"name": name},
        "spec": {"template": {"spec": pod(name)["spec"] | {"restartPolicy": "Never"}}},
    }


def ready_condition(rule):
    conditions = rule["status"].get("conditions", ())
    return next((each for each in conditions if each["type"] == "Ready"), {})


class Lab:
    """Kinds are spelt as in a query. A name may be `namespace/name`; the default is the lab's."""

    def __init__(self, sandbox, client, namespace):
        self.sandbox = sandbox
        self.client = client
        self.namespace = namespace
        self.user = f"operator-{namespace}"
        self.context = None
        self._kubeconfig = sandbox.kubeconfig_for(self.user, ["system:masters"])
        self._running = AsyncExitStack()

    async def start(self, **settings):
        self.context = await self._running.enter_async_context(
            connected(load_config(self._kubeconfig))
        )
        await self._running.enter_async_context(
            dynamic_operator(self.context, Settings(**settings))
        )

    async def stop(self):
        await self._running.aclose()
        self.context = None

    async def restart(self, **settings):
        await self.stop()
        await self.start(**settings)

    async def close(self):
        """The next test's operator would run any rule that was left."""
        if not self.context:
            await self.start(max_hold=0)
        for rule in (await self.client.list(Selection(RULES))).items:
            await self.delete("dynamicoperator", f"{rule['metadata']['namespace']}/{name_of(rule)}")
        try:
            await eventually(self._no_rules)
        finally:
            await self.stop()

    async def _no_rules(self):
        return not (await self.client.list(Selection(RULES))).items

    async def ref(self, kind, name=""):
        try:
            kind = (await self.client.catalog()).resolve(kind)
        except Exception:
            kind = (await self.client.catalog(refresh=True)).resolve(kind)
        namespace, _, name = name.rpartition("/")
        return Ref(kind, (namespace or self.namespace) if kind.namespaced else "", name)

    async def create(self, kind, obj, **fields):
        """`obj` is an object, or a name for one with these top-level fields and labels."""
        if isinstance(obj, str):
            metadata = {
                key: fields.pop(key, None) for key in ("labels", "annotations", "finalizers")
            }
            obj = {"metadata": {"name": obj} | metadata} | fields
        ref = await self.ref(kind, name_of(obj))
        body = obj | {"apiVersion": ref.kind.api_version, "kind": ref.kind.name}
        body["metadata"] = obj["metadata"] | {"name": ref.name}
        return await self.client.request(
            "POST", collection_path(ref.kind, ref.namespace), body=body
        )

    async def patch(self, kind, name, patch=None, **fields):
        patch = patch or fields
        metadata = {key: patch.pop(key) for key in ("labels", "annotations") if key in patch}
        path = object_path(await self.ref(kind, name)) + "/status" * ("status" in patch)
        body = patch | ({"metadata": metadata} if metadata else {})
        return await self.client.request(
            "PATCH", path, body=body, content_type="application/merge-patch+json"
        )

    async def delete(self, kind, name):
        with suppress(NotFound):
            path = object_path(await self.ref(kind, name))
            await self.client.request("DELETE", path, body={"propagationPolicy": "Background"})

    async def get(self, kind, name):
        return await self.client.get(await self.ref(kind, name))

    async def names(self, kind, namespace=None):
        ref = await self.ref(kind, f"{namespace or self.namespace}/")
        listing = await self.client.list(Selection(ref.kind, ref.namespace))
        return {name_of(obj) for obj in listing.items} - {"kube-root-ca.crt"}

    async def until(self, kind, name, check=lambda obj: True):
        """The object, once it exists and passes. A missing key means "not yet"."""

        async def passes():
            obj = await self.get(kind, name)
            assert obj, f"{kind} {name} does not exist"
            try:
                assert check(obj), obj
            except KeyError as error:
                raise AssertionError(f"no {error} in {obj}") from None
            return obj

        return await eventually(passes)

    async def gone(self, kind, name):
        async def is_gone():
            return await self.get(kind, name) is None

        await eventually(is_gone)

    async def has(self, kind, names, namespace=None):
        async def exactly():
            assert await self.names(kind, namespace) == set(names)
            return True

        await eventually(exactly)

    async def new_namespace(self, suffix, **labels):
        name = f"{self.namespace}-{suffix}"
        await self.create("namespace", name, labels=labels)
        return name

    async def rule(self, name="rule", reason=None, **spec):
        """Creates a rule on this lab's namespace, and waits until the operator has judged it."""
        await self.create("dynamicoperator", name, spec={"namespace": self.namespace} | spec)
        return await self.judged(name, reason)

    async def edit(self, name="rule", reason=None, **spec):
        await self.patch("dynamicoperator", name, spec=spec)
        return await self.judged(name, reason)

    async def judged(self, name="rule", reason=None):
        def is_judged(rule):
            current = rule["status"]["observedGeneration"] == rule["metadata"]["generation"]
            return current and reason in (None, ready_condition(rule).get("reason"))

        return await self.until("dynamicoperator", name, is_judged)

    async def status(self, check, name="rule"):
        return (await self.until("dynamicoperator", name, lambda rule: check(rule["status"])))[
            "status"
        ]

    async def runs(self, at_least, name="rule"):
        return await self.status(lambda status: status["runs"] >= at_least, name)

    async def events(self, name="rule"):
        ref = await self.ref("core.events")
        found = (await self.client.list(Selection(ref.kind, ref.namespace))).items
        return [event for event in found if event["involvedObject"]["name"] == name]

    async def account(self, name, *rules, cluster_wide=False):
        """A ServiceAccount here with these (group, resource, verbs) rights."""
        await self.create("serviceaccount", name)
        role = "ClusterRole" if cluster_wide else "Role"
        title = f"{self.namespace}-{name}"
        rules = [{"apiGroups": [g], "resources": [r], "verbs": v.split()} for g, r, v in rules]
        await self.create(role, title, rules=rules)
        await self.create(
            f"{role}Binding",
            title,
            roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": role, "name": title},
            subjects=[{"kind": "ServiceAccount", "name": name, "namespace": self.namespace}],
        )

    def requests(self, *verbs, resource=None):
        found = self.sandbox.requests(self.user)
        return [r for r in found if r.verb in verbs and resource in (None, r.resource)]

    async def at_rest(self):
        """Returns once the operator has nothing queued, running or waiting to be written."""
        await eventually(is_idle)
