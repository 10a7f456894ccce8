"""One rule's Reports and ClusterReports: chunked, capped, and written only where they differ."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import msgspec

from kubewright.model.changes import Apply, Delete
from kubewright.model.clock import clock
from kubewright.model.errors import ApiError, Forbidden, NotFound, Stale
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import (
    Obj,
    Ref,
    labels_of,
    owner_reference,
    uid_and_generation,
)
from kubewright.model.reader import Selection, read_one
from kubewright.model.values.selectors import Selector
from kubewright.operators.dynamic.enforcement.report_entries import SOURCE, EntryIds, ReportEntry
from kubewright.operators.dynamic.enforcement.report_kinds import (
    CLUSTER_REPORTS,
    REPORTS,
    RESULTS,
    report_crds,
)
from kubewright.operators.dynamic.installation import RULES_CRD
from kubewright.operators.dynamic.state.ledger import RULE_LABEL
from kubewright.runtime.cache.caches import Caches, Subscription
from kubewright.runtime.resources.crds import CRDS

MOST_LISTED = 5000
_MOST_BYTES = 4 * 2**20
_CHUNK_BYTES = 128 * 2**10
_TIME_BYTES = 48
_WATCHED = Fields.of("metadata.generation", ("metadata", "labels", RULE_LABEL))


class _Listed(NamedTuple):
    text: bytes
    since: int

    @property
    def size(self) -> int:
        """As stored. The server spells some characters in six bytes."""
        escaped = sum(map(self.text.count, (b"<", b">", b"&")))
        return len(self.text) + 5 * escaped + _TIME_BYTES


@dataclass(eq=False)
class _ReportChunk:
    """One report. An entry stays in it for life, so that a change rewrites no other."""

    ref: Ref
    entries: dict[int, _Listed] = field(default_factory=dict)
    size: int = 0
    stored: tuple[str, int, int] | None = None
    """The uid and generation of what holds these entries, and its count of passes."""


class Reports:
    """`changed` is called when someone else has touched one, and `write` should be called."""

    def __init__(self, caches: Caches, uid: str, name: str, changed: Callable[[], None]) -> None:
        self._caches = caches
        self._uid = uid
        self._prefix = f"{name[:200].rstrip('.-')}-{uid[:8]}-"
        self._changed = changed
        self._chunks: dict[str, dict[str, _ReportChunk]] = defaultdict(dict)
        """By namespace, and then by name."""
        self._places: dict[int, _ReportChunk] = {}
        self._size = 0
        self._dirty: set[str] = set()
        self._watches: dict[Kind, Subscription] = {}

    def __contains__(self, entry: int) -> bool:
        return entry in self._places

    def __len__(self) -> int:
        return len(self._places)

    @property
    def has_room(self) -> bool:
        return len(self._places) < MOST_LISTED and self._size < _MOST_BYTES

    async def load(self) -> None:
        """Takes up what is stored, so that a finding keeps its time and is not told again."""
        ids = EntryIds()
        for kind, stored in await _stored(self._caches, self._uid, Fields(None)):
            chunk = self._chunk(Ref.to(kind, stored))
            for entry in stored.get("results") or ():
                since = entry.pop("timestamp", {}).get("seconds", 0)
                if chunk.ref.name.startswith(self._prefix):
                    number, text = ids.next(entry)
                    self._put(chunk, number, _Listed(text, since))
            passes = (stored.get("summary") or {}).get("pass", 0)
            chunk.stored = *uid_and_generation(stored), passes

    def close(self) -> None:
        for watch in self._watches.values():
            watch.close()

    def add(self, namespace: str, entry: ReportEntry) -> None:
        listed = _Listed(entry.text, int(clock.now()))
        kind, room = REPORTS if namespace else CLUSTER_REPORTS, _CHUNK_BYTES - listed.size
        chunks = (self._chunk(Ref(kind, namespace, f"{self._prefix}{n}")) for n in count())
        self._put(next(each for each in chunks if each.size <= room), entry.id, listed)

    def remove(self, entry: int) -> None:
        if chunk := self._places.pop(entry, None):
            size = chunk.entries.pop(entry).size
            chunk.size -= size
            self._size -= size
            self._touch(chunk)

    def keep_only(self, entries: Container[int]) -> None:
        for each in [each for each in self._places if each not in entries]:
            self.remove(each)

    def passes_changed(self, namespace: str) -> None:
        self._dirty.add(namespace)

    async def write(self, passes: Mapping[str, int]) -> None:
        """One report that fails holds up no other, and its error is raised at the end."""
        failure = None
        for namespace in sorted(self._dirty):
            self._dirty.discard(namespace)
            try:
                await self._write_namespace(namespace, passes.get(namespace, 0))
            except BaseException as error:
                self._dirty.add(namespace)
                if not isinstance(error, ApiError):
                    raise
                failure = failure or error
        if failure:
            raise failure

    async def _write_namespace(self, namespace: str, passes: int) -> None:
        chunks = self._chunks.get(namespace, {})
        for name, chunk in sorted(chunks.items()):
            stored = (await self._watch(chunk.ref.kind)).get(namespace, name)
            if chunk.entries:
                if not stored or chunk.stored != (*uid_and_generation(stored), passes):
                    await self._apply(chunk, stored, passes)
                passes = 0  # only the first counts them
                continue
            if stored:
                await self._caches.writer().write(Delete(ref=chunk.ref, before=stored))
            elif chunk.stored:  # the cache may not show it yet
                await self._delete_unseen(chunk.ref)
            if not chunk.entries:
                del chunks[name]
        if not chunks:
            self._chunks.pop(namespace, None)

    async def _delete_unseen(self, ref: Ref) -> None:
        if stored := await read_one(self._caches.live(), ref, IDENTITY):
            await self._caches.writer().write(Delete(ref=ref, before=stored))

    async def _apply(self, chunk: _ReportChunk, before: Obj | None, passes: int) -> None:
        # Deleting the CRD deletes every rule, maybe while no operator is there to clean up.
        owner = await read_one(self._caches.reader(), RULES_CRD, IDENTITY)
        entries = dict(chunk.entries)
        results = [
            msgspec.json.decode(text) | {"timestamp": {"seconds": since, "nanos": 0}}
            for text, since in entries.values()
        ]
        counts = Counter(each.get("result") for each in results)
        metadata = {
            "labels": {RULE_LABEL: self._uid, "app.kubernetes.io/managed-by": SOURCE},
            "ownerReferences": [owner_reference(owner, "")] if owner else [],
        }
        summary = {result: counts[result] for result in RESULTS} | {"pass": passes}
        body = {"metadata": metadata, "source": SOURCE, "summary": summary, "results": results}
        try:
            change = Apply(ref=chunk.ref, body=body, before=before, manager=SOURCE)
            after = (await self._caches.writer().write(change)).after
        except Forbidden as error:
            if any(cause.reason == "NamespaceTerminating" for cause in error.causes):
                return
            raise
        if after and entries.keys() == chunk.entries.keys():
            chunk.stored = *uid_and_generation(after), passes

    async def _watch(self, kind: Kind) -> Subscription:
        def saw(old: Obj | None, new: Obj | None, listed: bool) -> None:
            for obj in filter(None, (old, new)):
                if labels_of(obj).get(RULE_LABEL) == self._uid:
                    self._chunk(Ref.to(kind, obj))
                    self._changed()

        def lost(error: ApiError) -> None:
            del self._watches[kind]
            self._dirty.update(self._chunks)
            self._changed()

        if kind not in self._watches:
            await _install_crds(self._caches)
            selection = Selection(kind, fields=_WATCHED)
            self._watches[kind] = await self._caches.subscribe(selection, saw, lost)
        return self._watches[kind]

    def _chunk(self, ref: Ref) -> _ReportChunk:
        self._dirty.add(ref.namespace)
        chunks = self._chunks[ref.namespace]
        return chunks.get(ref.name) or chunks.setdefault(ref.name, _ReportChunk(ref))

    def _put(self, chunk: _ReportChunk, entry: int, listed: _Listed) -> None:
        chunk.entries[entry], self._places[entry] = listed, chunk
        chunk.size += listed.size
        self._size += listed.size
        self._touch(chunk)

    def _touch(self, chunk: _ReportChunk) -> None:
        chunk.stored = None
        self._dirty.add(chunk.ref.namespace)


async def delete_reports(caches: Caches, uid: str) -> None:
    for kind, stored in await _stored(caches, uid, IDENTITY):
        await caches.writer().write(Delete(ref=Ref.to(kind, stored), before=stored))


async def _stored(caches: Caches, uid: str, fields: Fields) -> list[tuple[Kind, Obj]]:
    found: list[tuple[Kind, Obj]] = []
    for kind in (REPORTS, CLUSTER_REPORTS):
        selection = Selection(kind, labels=Selector.equal_to({RULE_LABEL: uid}), fields=fields)
        with suppress(NotFound, Forbidden):  # a write will tell of either
            found += ((kind, each) for each in (await caches.live().open(selection)).all())
    return found


async def _install_crds(caches: Caches) -> None:
    """Only where there is none: this apply can create, and cannot change."""
    for crd in report_crds():
        ref = Ref.to(CRDS, crd)
        if not await read_one(caches.reader(), ref, IDENTITY):
            with suppress(Stale):
                change = Apply(ref=ref, body=crd, before=None, manager=SOURCE)
                await caches.writer().write(change)
