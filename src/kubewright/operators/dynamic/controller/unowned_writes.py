"""The objects that a rule makes and does not own: those of CREATE, and of a handler's MERGE."""

from contextlib import suppress

from msgspec.structs import replace

from kubewright.engine.compile.program import Program
from kubewright.engine.execute.intents import Merge
from kubewright.model.changes import Apply, Create, Written
from kubewright.model.errors import AlreadyExists, Forbidden, Stale
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.objects import (
    Obj,
    Ref,
    annotations_of,
    owner_reference,
    uid_of,
    with_finalizer,
)
from kubewright.model.reader import Reader, read_one
from kubewright.model.values.patches import blend
from kubewright.operators.dynamic.state.owned_objects import with_owner
from kubewright.operators.dynamic.state.owner import Owner
from kubewright.runtime.ownership.marks import (
    OWNER,
    NameTaken,
    check_prune_policy,
    may_prune,
    prune_policy,
)
from kubewright.runtime.ownership.namespaces import StatedNamespaces, is_namespace

_OWNERS = Fields.of("metadata.ownerReferences", ("metadata", "annotations", OWNER))


class UnownedWrites:
    """For one run. With `collected`, Kubernetes deletes the new objects with the watched one."""

    def __init__(
        self,
        owner: Owner,
        manager: str,
        ref: Ref,
        watched: Obj,
        *,
        reconciles: bool,
        collected: bool,
    ) -> None:
        self.created = StatedNamespaces()
        """The Namespaces that CREATE names. Someone else's fails the run at a write into it."""
        self.merged = StatedNamespaces()
        """Those that a handler's MERGE names."""
        self._made: set[str] = set()
        """The Namespaces that a handler's MERGE has made, in this run or an earlier one."""
        self._context = owner.context
        self._owner = owner
        self._manager = manager
        self._ref = ref
        self._watched = watched
        self._reconciles = reconciles
        self._collected = collected

    async def create(self, intent: Create, reader: Reader, program: Program) -> Written | None:
        """It is no error if the object exists."""
        ref = intent.ref
        if not is_namespace(ref) or self._is_own_namespace(ref):
            return await self._create(intent, reader)
        if any(each.kind == ref.kind and each.name == ref.name for each in program.writes):
            return await self._create(intent, reader)  # its name is spelt out, so it is shared
        return await self._create_namespace(intent, reader)

    async def merge(self, intent: Merge, reader: Reader, read: Fields) -> Written | None:
        """A plain apply, which never adopts an object that it finds."""
        ref, body = intent.ref, intent.body
        if is_namespace(ref):
            return await self._merge_namespace(intent, reader, read)
        before = await read_one(reader, ref, _OWNERS | intent.read)
        ours = not before or self._is_child(before)
        body = self._owned(ref, body) if ours and may_prune(ref.kind, body) else body
        return await self._apply(replace(intent, body=body), before, read)

    def _is_own_namespace(self, ref: Ref) -> bool:
        return ref == self._ref or ref.name == self._ref.namespace

    def _owned(self, ref: Ref, body: Obj) -> Obj:
        """Not in a Namespace that MERGE made, which keeps its contents when the owner goes."""
        check_prune_policy(body)
        owns = self._collected and ref.namespace not in self._made and prune_policy(body) != "never"
        reference = owner_reference(self._watched, ref.namespace) if owns else None
        return with_owner(body, reference) if reference else body

    async def _create(self, intent: Create, reader: Reader) -> Written | None:
        ref, finalizer_for = intent.ref, self._context.finalizer_for
        if self._reconciles and await read_one(reader, ref, IDENTITY):
            return None
        body = self._owned(ref, intent.body)
        if finalizer_for and (finalizer := await finalizer_for(ref)):
            body = with_finalizer(body, finalizer)
        try:
            return await self._context.writer.write(
                replace(intent, body=body, manager=self._manager)
            )
        except AlreadyExists:
            return None

    async def _create_namespace(self, intent: Create, reader: Reader) -> Written | None:
        """Unless this rule made it, nothing may go into it."""
        ref, mark = intent.ref, self._owner.mark
        body = blend(intent.body, {"metadata": {"annotations": {OWNER: mark}}})
        if written := await self._create(replace(intent, body=body), reader):
            self.created.own(ref)
            return written
        with suppress(NameTaken, Forbidden), self.created.stating(ref):
            current = reader if self._reconciles else self._context.live()
            found = await read_one(current, ref, _OWNERS)
            if found is None:
                raise Stale(f"{ref} changed after it was read")
            if annotations_of(found).get(OWNER) != mark and not self._is_child(found):
                raise NameTaken(f'{ref} lacks the annotation {OWNER}: "{mark}"')
        return None

    def _is_child(self, obj: Obj) -> bool:
        owners = obj["metadata"].get("ownerReferences", ())
        return any(each["uid"] == uid_of(self._watched) for each in owners)

    async def _merge_namespace(self, intent: Merge, reader: Reader, read: Fields) -> Written | None:
        """A handler may label any Namespace, but fill only its own and the watched object's."""
        ref, mark, written = intent.ref, self._owner.mark, None
        with suppress(NameTaken), self.merged.stating(ref):
            before = await read_one(reader, ref, _OWNERS | intent.read)
            ours = not before or annotations_of(before).get(OWNER) == mark
            if ours:
                self._made.add(ref.name)
                body = blend(intent.body, {"metadata": {"annotations": {OWNER: mark}}})
                intent = replace(intent, body=body)
            written = await self._apply(intent, before, read)
            if not ours and not self._is_own_namespace(ref):
                raise NameTaken(f'{ref} lacks the annotation {OWNER}: "{mark}"')
        return written

    async def _apply(self, intent: Merge, before: Obj | None, read: Fields) -> Written:
        return await self._context.writer.write(
            Apply(
                ref=intent.ref,
                body=intent.body,
                before=before,
                manager=self._manager,
                sensitive=intent.sensitive,
                read=_OWNERS | read,
            )
        )
