"""The harness for tests with a real API server: objects, an operator, and the audit log."""

from contextlib import AsyncExitStack, asynccontextmanager, suppress

from kubewright.kube.api.paths import collection_path, object_path
from kubewright.kube.auth.config import load_config
from kubewright.model.errors import NotFound
from kubewright.model.objects import Ref, name_of
from kubewright.model.reader import Selection
from kubewright.model.selectors import Selector
from kubewright.runtime.process.manager import connected
from kubewright.runtime.tasks import is_idle
from tests.support import eventually

WRITES = ("create", "update", "patch", "delete", "deletecollection")


def ready_condition(obj):
    conditions = obj["status"].get("conditions", ())
    return next((each for each in conditions if each["type"] == "Ready"), {})


class Harness:
    """One namespace. An area's subclass says which `operator` runs, and adds its own words.

    Kinds are spelt as in a query. A name may be `namespace/name`; the default is the harness's.
    """

    groups = ("system:masters",)
    """Of the operator's user, who has a name of its own so that the audit log tells it apart."""

    def __init__(self, sandbox, client, namespace):
        self.sandbox = sandbox
        self.client = client
        self.namespace = namespace
        self.user = f"operator-{namespace}"
        self.context = None
        self._running = AsyncExitStack()

    def operator(self, context, **settings):
        """An async context manager, for the length of which the operator runs."""
        raise NotImplementedError

    @asynccontextmanager
    async def running(self, *arguments, **settings):
        """Runs the operator in this process."""
        config = load_config(self.sandbox.kubeconfig_for(self.user, self.groups))
        try:
            async with (
                connected(config) as self.context,
                self.operator(self.context, *arguments, **settings) as entered,
            ):
                yield entered
        finally:
            self.context = None

    async def start(self, **settings):
        await self._running.enter_async_context(self.running(**settings))

    async def stop(self):
        await self._running.aclose()

    async def restart(self, **settings):
        await self.stop()
        await self.start(**settings)

    async def at_rest(self):
        """Returns once the operator has nothing queued, running or waiting to be written."""
        await eventually(is_idle)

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

    async def list(self, kind, namespace=None, labels=None):
        ref = await self.ref(kind, f"{namespace or self.namespace}/")
        selection = Selection(ref.kind, ref.namespace, labels=Selector.equal_to(labels or {}))
        return (await self.client.list(selection)).items

    async def names(self, kind, namespace=None):
        return set(map(name_of, await self.list(kind, namespace))) - {"kube-root-ca.crt"}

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
            found = await self.names(kind, namespace)
            assert found == set(names), f"{kind}: {sorted(found)}, not {sorted(names)}"
            return True

        await eventually(exactly)

    async def new_namespace(self, suffix, **labels):
        name = f"{self.namespace}-{suffix}"
        await self.create("namespace", name, labels=labels)
        return name

    async def events(self, name):
        found = await self.list("core.events")
        return [event for event in found if event["involvedObject"]["name"] == name]

    def requests(self, *verbs, resource=None):
        """The operator's, from the audit log."""
        found = self.sandbox.requests(self.user)
        return [r for r in found if r.verb in verbs and resource in (None, r.resource)]
