"""A writer that stores nothing, and a view of the world as its writes would leave it."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from kubewright.model.changes import Action, Apply, Change, Create, Delete, Patch, Writer, Written
from kubewright.model.errors import (
    AlreadyExists,
    Cause,
    FieldConflict,
    Forbidden,
    Invalid,
    NotFound,
)
from kubewright.model.objects import Obj, Ref, is_terminating
from kubewright.model.overlay import Overlay
from kubewright.model.reader import Reader, read_one
from kubewright.model.schema.defaults import WrongType, with_defaults
from kubewright.model.values.patches import leaves, merge_patch, restrict, same

_SERVER_METADATA = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp")


class Difference(Struct, frozen=True):
    """One change that was previewed, between whole objects, without the server's bookkeeping."""

    ref: Ref
    action: Action
    before: Obj | None
    after: Obj | None
    conceal: bool
    """Its values may be secret: show paths only."""


class Preview:
    """`server` is a dry-run writer, which checks rights, validates and fills in defaults.

    Without one, or where a change builds on an earlier one that the server never stored, the
    outcome is worked out here.
    """

    def __init__(self, fresh_reader: Callable[[], Reader], server: Writer | None) -> None:
        self.differences: list[Difference] = []
        self._fresh_reader = fresh_reader
        self._server = server
        self._pending: dict[Ref, Obj | None] = {}

    def over(self, reader: Reader) -> Reader:
        return Overlay(reader, self._pending)

    def fresh_view(self) -> Reader:
        """The cluster as it is at this moment, with the previewed changes."""
        return self.over(self._fresh_reader())

    async def write(self, change: Change) -> Written:
        ref = change.ref
        if isinstance(change, Patch) and not change.patch:
            return Written(change, "unchanged", change.before)
        if isinstance(change, Create) and change.dry_run:
            asked = self._server and await self._server.write(change)
            return asked or Written(change, "unchanged", None)
        before = await self._current(change)
        if self._server is None and isinstance(change, Apply) and not change.force:
            _refuse_conflicts(change, before)
        written = _simulate(change, before)
        is_simulated = self._server is None or ref in self._pending
        if is_simulated and written.after and written.action != "unchanged":
            written = replace(written, after=await self._as_stored(ref, written.after))
        if self._server and not is_simulated:
            try:
                answer = await self._server.write(change)
                written = written if isinstance(change, Delete) else answer
            except NotFound:
                if not self._creates_namespace(ref.namespace):
                    raise
        shown = _without_bookkeeping(before), _without_bookkeeping(written.after)
        if written.action == "unchanged" or (written.action == "patched" and same(*shown)):
            return replace(written, action="unchanged")
        self._pending[ref] = written.after
        self.differences.append(Difference(ref, written.action, *shown, change.conceals))
        return written

    async def _as_stored(self, ref: Ref, obj: Obj) -> Obj:
        """Stored objects have their defaults, which a change must not seem to remove."""
        schema = await self._fresh_reader().schema(ref.kind)
        try:
            stored: Obj = with_defaults(obj, schema) if schema else obj
        except WrongType as error:
            raise Invalid(f"{ref}: {error}") from None
        return stored

    async def _current(self, change: Change) -> Obj | None:
        if change.ref in self._pending:
            return self._pending[change.ref]
        if isinstance(change, Create) and self._server:
            return None  # the server says if it exists, and needs no right to read for that
        try:
            return await read_one(self._fresh_reader(), change.ref)
        except Forbidden:
            return None if isinstance(change, Create) else change.before

    def _creates_namespace(self, name: str) -> bool:
        return any(
            obj and ref.kind.resource == "namespaces" and ref.name == name
            for ref, obj in self._pending.items()
        )


def _refuse_conflicts(change: Apply, before: Obj | None) -> None:
    """With no server to say who holds a field, any value that is already there is another's."""
    present = dict(leaves(restrict(before, change.body)))
    causes = [
        Cause("FieldManagerConflict", "." + ".".join(path), "")
        for path, value in leaves(change.body)
        if value != {} and path in present and not same(present[path], value)
    ]
    if causes:
        raise FieldConflict(f"{change.ref} has other values", code=409, causes=causes)


def _simulate(change: Change, before: Obj | None) -> Written:
    match change:
        case Create():
            if before:
                raise AlreadyExists(
                    f"{change.ref} already exists", code=409, reason="AlreadyExists"
                )
            return Written(change, "created", change.body)
        case Apply():
            if before and same(restrict(before, change.body), change.body):
                return Written(change, "unchanged", before)
            action: Action = "patched" if before else "created"
            return Written(change, action, merge_patch(before, change.body))
        case Patch():
            return Written(change, "patched", merge_patch(before, change.patch))
    gone = before is None or is_terminating(before)
    return Written(change, "unchanged" if gone else "deleted", None)


def _without_bookkeeping(obj: Obj | None) -> Obj | None:
    if obj is None:
        return None
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _SERVER_METADATA}
    return obj | {"metadata": metadata}
