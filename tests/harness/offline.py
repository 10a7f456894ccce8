"""The harness for tests with no server: objects in memory, and queries over them."""

from functools import cache

from kubewright.engine.compile.compiler import parse
from kubewright.engine.execute.decision import Inputs
from kubewright.engine.session import Session
from kubewright.kube.manifests.objects import Manifest
from kubewright.kube.manifests.reader import FileReader
from kubewright.model.objects import key_of
from kubewright.model.overlay import Overlay
from kubewright.model.preview import Preview
from kubewright.model.reader import ListTable
from kubewright.model.schema.types import ANY, Schema

_GROUPS = {
    "apps/v1": ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"),
    "batch/v1": ("Job", "CronJob"),
    "policy/v1": ("PodDisruptionBudget",),
    "networking.k8s.io/v1": ("Ingress", "NetworkPolicy"),
    "acme.io/v1": ("Widget",),
}


def obj(kind, place, labels=None, owner=None, metadata=None, **fields):
    """`place` is `name` or `namespace/name`."""
    namespace, _, name = place.rpartition("/")
    version = next((v for v, kinds in _GROUPS.items() if kind in kinds), "v1")
    given = {
        "name": name,
        "namespace": namespace,
        "labels": labels,
        "ownerReferences": owner and [reference(owner)],
    }
    metadata = {key: value for key, value in given.items() if value} | (metadata or {})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def reference(owner):
    named = {key: value for key, value in owner["metadata"].items() if key in ("name", "uid")}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **named}


def checked_files(objects):
    return FileReader([Manifest(each, "test", 1) for each in objects], "default")


@cache
def _opened(schema):
    if schema.type == "array":
        return Schema("array", rest=_opened(schema.rest))
    fields = {key: _opened(below) for key, below in schema.fields.items()}
    return Schema("object", fields, ANY) if fields else ANY


class AnyFields(Overlay):
    """Allows every field and value, so that a test of matching can try any path on any kind."""

    def __init__(self, base):
        super().__init__(base, {})

    async def schema(self, kind, *, refresh=False):
        return _opened(await super().schema(kind))


class _AsWritten(AnyFields):
    def __init__(self, objects):
        super().__init__(checked_files(objects))
        self._written = objects
        self._tables = {}

    async def open(self, selection):
        if selection not in self._tables:
            self._tables[selection] = await self._table(selection)
        return self._tables[selection]

    async def _table(self, selection):
        kind, catalog = selection.kind, await self.catalog()
        home = {"namespace": "default"} if kind.namespaced else {}
        mine = [o for o in self._written if catalog.find(o["apiVersion"], o["kind"]) == kind]
        placed = (each | {"metadata": home | each["metadata"]} for each in mine)
        return ListTable(filter(selection.matches, {key_of(o): o for o in placed}.values()))


def files(objects):
    """The objects just as they are written, with no default and no check of their fields."""
    return _AsWritten(objects)


async def run(session, text, namespace="default", **inputs):
    """The result of the last statement."""
    results = [await session.run(each, Inputs(namespace, **inputs)) for each in parse(text)]
    return results[-1]


async def ask(objects, text, namespace="default", custom=(), read=files, **inputs):
    reader = read(objects)
    return await run(Session(lambda: reader, custom=custom), text, namespace, **inputs)


def previewing(fresh_reader, server=None, custom=()):
    preview = Preview(fresh_reader, server)
    return Session(lambda: preview.over(fresh_reader()), preview, custom), preview
