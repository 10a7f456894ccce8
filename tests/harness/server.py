"""The harness for tests with a real API server: objects, an operator, and the audit log."""

from contextlib import AsyncExitStack, asynccontextmanager, suppress

import kubewright as kw
from kubewright.kube.api.client import Client
from kubewright.kube.api.paths import collection_path, object_path
from kubewright.kube.auth.config import load_config
from kubewright.model.errors import NotFound
from kubewright.model.objects import Ref, name_of
from kubewright.model.reader import Selection
from kubewright.model.values.selectors import Selector
from kubewright.runtime.process.manager import connected
from kubewright.runtime.tasks import is_idle
from tests.support import eventually

WRITES = ("create", "update", "patch", "delete", "deletecollection")


def ready_condition(obj):
    conditions = obj["status"].get("conditions", ())
    return next((each for each in conditions if each["type"] == "Ready"), {})


def connect(kubeconfig, **options):
    return Client(load_config(kubeconfig), **options)


async def create(client, kind, namespace, name, /, *, metadata=None, **content):
    """Returns the object's ref, and the object."""
    body = {"apiVersion": kind.api_version, "kind": kind.name, **content}
    body["metadata"] = {"name": name, **(metadata or {})}
    obj = await client.request("POST", collection_path(kind, namespace), body=body)
    return Ref(kind, namespace, name), obj


async def edit(client, ref, patch, below=""):
    merge = "application/merge-patch+json"
    return await client.request("PATCH", object_path(ref) + below, body=patch, content_type=merge)


async def remove(client, ref):
    await client.request("DELETE", object_path(ref))


class Audited:
    """What the audit log of `self.sandbox` says that `self.user` has done."""

    def requests(self, *verbs, resource=None):
        """With no verbs, all."""
        found = self.sandbox.requests(self.user)
        return [
            r for r in found if (not verbs or r.verb in verbs) and resource in (None, r.resource)
        ]

    def writes(self, resource=None):
        return self.requests(*WRITES, resource=resource)

    def accepted_writes(self, resource=None):
        return [each for each in self.requests(*WRITES, resource=resource) if each.code < 300]


class Harness(Audited):
    """One namespace. An area's subclass says which `operator` runs, and adds its own words.

    Kinds are spelt as in a query. A name may be `namespace/name`; the default is the harness's.
    """

    def __init__(self, sandbox, client, namespace):
        self.sandbox = sandbox
        self.client = client
        self.namespace = namespace
        self.user = f"operator-{namespace}"
        """The operator's. With a name of its own, the audit log tells it apart."""
        self.groups = ("system:masters",)
        self.context = None
        self._running = AsyncExitStack()

    def operator(self, context, **settings):
        """An async context manager, for the length of which the operator runs."""
        raise NotImplementedError

    @asynccontextmanager
    async def with_only(self, rights, cluster_wide=False):
        """Gives the operator these RBAC rules and no more. It must never be refused."""
        self.groups = ()
        role = "ClusterRole" if cluster_wide else "Role"
        await self.bind(role, self.user, rights, {"kind": "User", "name": self.user})
        yield self
        refused = [each for each in self.requests() if each.code == 403]
        assert refused == [], refused

    async def bind(self, role, name, rules, subject):
        """Makes a Role or ClusterRole, and gives it to `subject`."""
        binding = {"roleRef": {"kind": role, "name": name}, "subjects": [subject]}
        for kind, content in ((role, {"rules": rules}), (f"{role}Binding", binding)):
            ref = await self.ref(kind, name)
            await create(self.client, ref.kind, ref.namespace, name, **content)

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
        """Returns once the operator has heard of every change so far, and has no work left."""

        async def has_caught_up():
            # An idle operator may still have the test's last write on its way through a watch.
            with suppress(NotFound):  # a kind has gone, and its cache is about to close
                is_current = not self.context or await self.context.caches.are_current(self.client)
                return is_current and is_idle()

        await eventually(lambda: is_idle() and has_caught_up())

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
        content = {key: value for key, value in obj.items() if key not in ("apiVersion", "kind")}
        content["metadata"] = obj["metadata"] | {"name": ref.name}
        return (await create(self.client, ref.kind, ref.namespace, ref.name, **content))[1]

    async def patch(self, kind, name, patch=None, **fields):
        patch = patch or fields
        metadata = {key: patch.pop(key) for key in ("labels", "annotations") if key in patch}
        body = patch | ({"metadata": metadata} if metadata else {})
        ref = await self.ref(kind, name)
        return await edit(self.client, ref, body, "/status" * ("status" in patch))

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
                assert check(obj), obj if isinstance(obj, dict) else obj.to_dict()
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
            found = set(await self.names(kind, namespace))
            assert found == set(names), f"{kind}: {sorted(found)}, not {sorted(names)}"
            return True

        await eventually(exactly)

    async def new_namespace(self, suffix, **labels):
        name = f"{self.namespace}-{suffix}"
        await self.create("namespace", name, labels=labels)
        return name

    async def events(self, name):
        namespace, _, name = name.rpartition("/")
        found = await self.list("core.events", namespace)
        return [event for event in found if event["involvedObject"]["name"] == name]

    async def told(self, name, reason):
        """The messages of an object's Events of this reason, once there is one."""

        async def messages():
            return [each["message"] for each in await self.events(name) if each["reason"] == reason]

        return " ".join(await eventually(messages))

    async def reports(self, kind, name, reason):
        """An object's Ready condition, once it gives this reason for the present spec."""

        def is_said(obj):
            current = obj["status"]["observedGeneration"] == obj["metadata"]["generation"]
            return current and ready_condition(obj)["reason"] == reason

        return ready_condition(await self.until(kind, name, is_said))

    async def force(self, manager, kind, name, **content):
        """A forced server-side apply, as a GitOps tool makes it."""
        ref = await self.ref(kind, name)
        body = {"apiVersion": ref.kind.api_version, "kind": ref.kind.name} | content
        body["metadata"] = content.get("metadata", {}) | {"name": ref.name}
        options = {"fieldManager": manager, "force": "true"}
        apply = "application/apply-patch+yaml"
        return await self.client.request(
            "PATCH", object_path(ref), params=options, body=body, content_type=apply
        )


class TypedHarness(Harness):
    """The same in the public API's terms: a kind is a class, and an object is one of its own."""

    def __init__(self, sandbox, client, cluster):
        super().__init__(sandbox, client, cluster.namespace)
        self.cluster = cluster
        self.create, self.list = cluster.create, cluster.list

    @classmethod
    @asynccontextmanager
    async def opened(cls, sandbox, namespace):
        async with (
            connect(sandbox.kubeconfig) as client,
            kw.connect(sandbox.kubeconfig, namespace=namespace) as cluster,
        ):
            yield cls(sandbox, client, cluster)

    async def get(self, kind, name, namespace=None):
        place, _, name = name.rpartition("/")
        return await self.cluster.get(kind, name, place or namespace)

    async def names(self, kind, namespace=None):
        """In order."""
        return [o.name for o in await self.list(kind, namespace) if o.name != "kube-root-ca.crt"]

    async def add(self, kind, name, spec=None, **metadata):
        body = {"metadata": {"name": name} | metadata, "spec": spec or {}}
        return await self.create(kind.from_dict(body))

    async def edit(self, kind, name, **patch):
        async def patched():
            try:
                return await self.cluster.patch(await self.until(kind, name), patch)
            except kw.Stale:
                return None

        return await eventually(patched)

    async def remove(self, kind, name):
        async def removed():
            try:
                return await self.cluster.delete(await self.until(kind, name)) or True
            except kw.Stale:
                return None

        await eventually(removed)

    async def says(self, kind, name, reason, type="Ready", message=""):
        """The condition, once it gives this reason for the present spec."""

        async def said():
            obj = await self.get(kind, name)
            condition = obj.status.condition(type)
            assert condition and condition.observed_generation == obj.metadata.generation
            assert condition.reason == reason and message in condition.message, condition
            return condition

        return await eventually(said)
