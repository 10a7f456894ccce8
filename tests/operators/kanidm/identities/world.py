"""A namespace with a Kanidm, and the identity reconcilers under the operator's published rights."""

from base64 import b64decode
from contextlib import asynccontextmanager
from datetime import timedelta
from secrets import token_hex

import kubewright as kw
from kubewright.model.values.patches import merge_patch
from kubewright.operators.kanidm.connections import Connections
from kubewright.operators.kanidm.identities.reconcilers import identity_reconcilers
from kubewright.operators.kanidm.rbac import RBAC
from kubewright.operators.kanidm.settings import KanidmSettings
from tests.harness.server import Harness, ready_condition
from tests.operators.kanidm.admin import admin_of
from tests.operators.kanidm.wire import wire_to
from tests.support import apply, eventually

GROUP = "kanidm-operators"
"""Of the users who have the operator's rights."""
KINDS = {
    "person": "kanidmpersonaccount",
    "group": "kanidmgroup",
    "oauth2": "kanidmoauth2client",
    "service_account": "kanidmserviceaccount",
}
LEAST = {
    "person": {"personAttributes": {"displayname": "Someone"}},
    "group": {},
    "oauth2": {
        "displayname": "Wiki",
        "origin": "https://wiki.example.com",
        "redirectUrl": ["https://wiki.example.com/back"],
    },
    "service_account": {
        "serviceAccountAttributes": {"displayname": "Reports", "entryManagedBy": "idm_admin"}
    },
}
PATIENCE = 60
"""Seconds for a pass of a dozen writes, since kanidmd may be a debug build on a busy machine."""
LONG_AGO = {"kaniop.rs/last-rotation-time": "2020-01-01T00:00:00Z"}


@asynccontextmanager
async def identity_operator(context, server, namespace, seconds=0.2, **settings):
    interval = timedelta(seconds=seconds)
    settings = KanidmSettings(server_url=server.url, identity_interval=interval, **settings)
    async with (
        Connections(settings) as connections,
        kw.Manager(context).reconciling(
            *identity_reconcilers(settings, connections), namespace=namespace
        ),
    ):
        yield


async def add_kanidm(lab, server, namespace=None, **spec):
    """One named `idm`, with the Secrets that its own reconciler and its owner would make."""
    where = namespace or lab.namespace
    await lab.create("secret", f"{where}/idm-tls", stringData=server.tls)
    await lab.create("secret", f"{where}/idm-admin-passwords", stringData=server.admin_secret)
    spec |= {"domain": "idm.example.com", "replicaGroups": [{"name": "default", "replicas": 1}]}
    await lab.create("kanidm", f"{where}/idm", spec=spec)


def texts_of(secret):
    return {key: b64decode(value).decode() for key, value in secret.get("data", {}).items()}


class Resource:
    """An identity resource, and the entry that it stands for."""

    def __init__(self, world, collection, name, entry_name):
        self.world, self.collection, self.kind = world, collection, KINDS[collection]
        self.name, self.entry_name = name, entry_name

    async def edit(self, reason="Reconciled", **spec):
        await self.world.patch(self.kind, self.name, spec=spec)
        return await self.says(reason)

    async def says(self, reason="Reconciled", words=""):
        """Its status, once Ready gives this reason for the present spec."""

        async def has_said():
            obj = await self.world.get(self.kind, self.name)
            assert obj, f"{self.kind} {self.name} does not exist"
            ready = ready_condition({"status": {}} | obj)
            is_current = ready.get("observedGeneration") == obj["metadata"]["generation"]
            assert is_current and ready["reason"] == reason and words in ready["message"], ready
            return obj["status"]

        return await eventually(has_said, PATIENCE)

    async def status(self):
        return (await self.world.get(self.kind, self.name))["status"]

    async def has(self, type, status, words=""):
        """Waits for one condition."""

        def holds(obj):
            said = {each["type"]: each for each in obj["status"]["conditions"]}[type]
            assert said["status"] == status and words in said["message"], said
            return True

        await self.world.until(self.kind, self.name, holds)

    async def conditions(self):
        """The types that are True, and the others."""
        found = (await self.status())["conditions"]
        true = {each["type"] for each in found if each["status"] == "True"}
        return true, {each["type"] for each in found} - true

    async def entry(self):
        return await self.world.admin.get(self.collection, self.entry_name)

    async def holds(self, **attributes):
        """The entry, once it has these values. A set is for values in any order."""

        async def held():
            entry = await self.entry()
            assert entry, f"there is no {self.entry_name}"
            assert {key: type(of)(entry[key]) for key, of in attributes.items()} == attributes
            return entry

        return await eventually(held, PATIENCE)

    async def tamper(self, **attributes):
        await self.world.admin.update(self.collection, self.entry_name, attributes)

    async def delete(self):
        await self.world.delete(self.kind, self.name)
        await self.world.gone(self.kind, self.name)

    async def passes(self, count=2):
        """Returns once the operator has begun this many more passes over the entry."""
        requests, read = self.world.wire.requests, f"GET /v1/{self.collection}/{self.entry_name}"
        before = requests.count(read)
        await eventually(lambda: requests.count(read) >= before + count)

    async def is_settled(self):
        """Whether further passes, and those of a new operator, write nothing anywhere."""
        world = self.world
        await self.passes()
        await world.at_rest()
        before = world.writes()
        await self.passes()
        await world.restart()
        await self.passes()
        await world.at_rest()
        assert world.writes() == before
        return True


class World(Harness):
    """The operator reaches the Kanidm through `wire`; `admin` goes straight to it."""

    def __init__(self, sandbox, client, namespace, wire, admin):
        super().__init__(sandbox, client, namespace)
        self.wire, self.admin = wire, admin
        self.groups = (GROUP,)

    def operator(self, context, **settings):
        return identity_operator(context, self.wire.server, self.namespace, **settings)

    async def add(self, collection, reason="Reconciled", name=None, **spec):
        """Creates a resource, and waits until it says `reason`, unless that is None."""
        name = name or self.new_name()
        spec = merge_patch({"kanidmRef": {"name": "idm"}} | LEAST[collection], spec)
        await self.create(KINDS[collection], name, spec=spec)
        resource = Resource(self, collection, name, spec.get("kanidmName", name).lower())
        if reason:
            await resource.says(reason)
        return resource

    async def by_hand(self, collection="group", **attributes):
        """The name of a new entry that no resource stands for."""
        name = self.new_name()
        needed = {} if collection == "group" else {"displayname": ["By hand"]}
        await self.admin.create(collection, name, needed | attributes)
        return name

    def new_name(self):
        return f"n{token_hex(4)}"

    async def secret(self, name, check=lambda texts: True):
        return texts_of(await self.until("secret", name, lambda obj: check(texts_of(obj))))

    async def replaced(self, name, key, old):
        """A Secret's value, once it is no longer `old`."""
        return (await self.secret(name, lambda texts: texts[key] != old))[key]

    async def event(self, resource, reason):
        async def found():
            return [e for e in await self.events(resource.name) if e["reason"] == reason]

        return (await eventually(found))[0]

    def writes(self):
        """To Kubernetes and to Kanidm."""
        return super().writes(), list(self.wire.writes)


def grant_rights(sandbox):
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": GROUP}}
    binding = {
        "kind": "ClusterRoleBinding",
        "roleRef": {"kind": "ClusterRole", "name": GROUP},
        "subjects": [{"kind": "Group", "name": GROUP}],
    }
    apply(sandbox, head | {"kind": "ClusterRole", "rules": RBAC}, head | binding)


@asynccontextmanager
async def world_in(sandbox, client, namespace, server, folder):
    async with wire_to(server, folder) as wire, admin_of(server) as admin:
        world = World(sandbox, client, namespace, wire, admin)
        await add_kanidm(world, wire.server)
        await world.start()
        try:
            yield world
        finally:
            await world.stop()
            await world.delete("kanidm", "idm")  # or a later test's operator would start servers
