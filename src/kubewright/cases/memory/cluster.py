"""A Client over objects in memory. It has every right, and calls the operator's webhooks itself."""

import copy
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Unpack
from urllib.parse import urlsplit

from kubewright.cases.cluster import CaseCluster, CaseLog, FindReviewer
from kubewright.cases.memory.store import Admission, MemoryStore
from kubewright.kube.api.client import Client, Listing, WatchEvent
from kubewright.kube.api.writer import WriterOptions
from kubewright.kube.manifests import FileReader, Manifest
from kubewright.model.changes import Change, Writer, Written
from kubewright.model.errors import Forbidden, Unavailable
from kubewright.model.fields import EVERYTHING, Fields
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj, Ref
from kubewright.model.reader import Selection
from kubewright.model.schema.types import Schema
from kubewright.model.values.selectors import Selector
from kubewright.operators.dynamic.installation import WEBHOOK_KINDS, WEBHOOKS_NAME
from kubewright.operators.dynamic.settings import WebhookEndpoint
from kubewright.runtime.webhook.reviews import AdmissionRequest, Requester, ReviewedResource


class MemoryCluster(CaseCluster):
    endpoint = WebhookEndpoint(bind_address="0", namespace="kube-system", url="https://localhost")

    @asynccontextmanager
    async def fresh(self, crds: Sequence[Obj]) -> AsyncIterator[None]:
        self.log = CaseLog()
        self._store = MemoryStore(FileReader([Manifest(e, "", 0) for e in crds], ""), self.log)
        self._find: FindReviewer | None = None
        self.client = _MemoryClient(self._store, self._admit)
        yield

    def serve_webhooks(self, find: FindReviewer) -> None:
        self._find = find

    async def _admit(
        self, user: Requester, dry_run: bool, ref: Ref, old: Obj | None, new: Obj | None
    ) -> Obj | None:
        """As a server does: the mutating webhooks, again if one changed it, and then the rest."""
        kind, namespace, name = ref
        request = partial(
            AdmissionRequest,
            "",
            "CREATE" if not old else "UPDATE" if new else "DELETE",
            ReviewedResource(kind.group, kind.plural),
            namespace=namespace,
            name=name,
            user_info=user,
            old_object=old,
            dry_run=dry_run,
        )
        written = new
        for again, webhook in enumerate(("mutate", "mutate", "validate")):
            entries = self._entries(webhook) if again != 1 or new is not written else []
            for entry in entries:
                if _covers(entry, asked := request(object=new)):
                    new = await self._review(entry, asked) or new
        return new

    def _entries(self, webhook: str) -> list[Obj]:
        stored = self._store.objects.get(Ref(WEBHOOK_KINDS[webhook], "", WEBHOOKS_NAME))
        return stored["webhooks"] if stored else []

    async def _review(self, entry: Obj, request: AdmissionRequest) -> Obj | None:
        assert self._find
        try:
            reviewer = await self._find(urlsplit(entry["clientConfig"]["url"]).path)
        except Unavailable:
            if entry["failurePolicy"] == "Fail":
                raise
            return None
        if not reviewer:
            return None
        refusal, _, mutated = await reviewer(request)
        if refusal is not None:
            raise Forbidden(f'admission webhook "{entry["name"]}" denied the request: {refusal}')
        return mutated


def _covers(entry: Obj, request: AdmissionRequest) -> bool:
    """The policy itself looks at its selector again, so the entry's can be passed over."""
    asked = request.resource
    home = request.name if asked.resource == "namespaces" else request.namespace
    in_reach = Selector.parse(entry["namespaceSelector"]).matches
    return (not home or in_reach({"kubernetes.io/metadata.name": home})) and any(
        asked.group in rule["apiGroups"]
        and asked.resource in rule["resources"]
        and request.operation in rule["operations"]
        for rule in entry["rules"]
    )


@dataclass(frozen=True)
class _MemoryWriter:
    store: MemoryStore
    admit: Admission
    options: WriterOptions

    async def write(self, change: Change) -> Written:
        dry_run, manager = self.options.get("dry_run", False), self.options.get("manager")
        written = await self.store.write(
            change, manager or "kubewright", self.admit, dry_run=dry_run
        )
        is_stored = not dry_run and written.action != "unchanged"
        if is_stored and (observe := self.options.get("observe")):
            observe(written)
        return written


class _MemoryClient(Client):
    """It has no connection, and replaces each method that an operator calls."""

    def __init__(
        self,
        store: MemoryStore,
        admit: Callable[[Requester, bool, Ref, Obj | None, Obj | None], Awaitable[Obj | None]],
    ) -> None:
        self._store = store
        self._admit = admit
        self._user = Requester("kubewright-admin", ["system:masters", "system:authenticated"])

    def impersonating(self, user: str, groups: Sequence[str] = ()) -> Client:
        if user.startswith("system:serviceaccount:") and not groups:
            groups = ["system:serviceaccounts", f"system:serviceaccounts:{user.split(':')[2]}"]
        other = copy.copy(self)
        other._user = Requester(user, [*groups, "system:authenticated"])
        return other

    def writer(self, **options: Unpack[WriterOptions]) -> Writer:
        admit = partial(self._admit, self._user, options.get("dry_run", False))
        return _MemoryWriter(self._store, admit, options)

    async def is_allowed(self, verb: str, ref: Ref, subresource: str = "") -> bool:
        return True

    async def catalog(self, refresh: bool = False) -> Catalog:
        return await self._store.kinds.catalog()

    async def schema(self, kind: Kind, *, refresh: bool = False) -> Schema | None:
        return await self._store.kinds.schema(kind)

    async def get(self, ref: Ref, fields: Fields = EVERYTHING) -> Obj | None:
        found = self._store.objects.get(ref)
        return found and fields.project(found)

    async def list(self, selection: Selection, **_: object) -> Listing:
        stored = (obj for ref, obj in self._store.objects.items() if ref.kind == selection.kind)
        items = map(selection.needs.project, filter(selection.matches, stored))
        return Listing([*items], str(len(self._store.history)))

    async def watch(
        self, selection: Selection, version: str, *, seconds: int = 300
    ) -> AsyncGenerator[WatchEvent, None]:
        """A cache selects by namespace and name only, so no object can leave its watch."""
        history, seen = self._store.history, int(version)
        while True:
            if seen == len(history):
                await self._store.news.wait()
            (kind, event), seen = history[seen], seen + 1
            if kind == selection.kind and selection.matches(event.object):
                yield event._replace(object=selection.needs.project(event.object))
