"""Changes to a cluster as values, and the one interface that carries them out."""

from typing import Literal, Protocol, TypeAlias

from msgspec import Struct

from kubewright.model.fields import Fields
from kubewright.model.objects import Obj, Ref
from kubewright.model.schema.sensitivity import is_sensitive


class _Change(Struct, frozen=True, kw_only=True):
    ref: Ref
    sensitive: bool = False
    """Its values may be secret: errors and diffs name paths only. Secrets always are."""

    @property
    def conceals(self) -> bool:
        return self.sensitive or is_sensitive(self.ref.kind)


class Create(_Change, frozen=True, kw_only=True):
    """Raises AlreadyExists if the name is taken."""

    body: Obj
    manager: str | None = None
    """The field manager, if not the writer's own."""
    dry_run: bool = False
    """Only asks whether the server would accept it. That comes before the check of its name."""


class Apply(_Change, frozen=True, kw_only=True):
    """Server-side apply: `body` is all that `manager` wants of this object.

    Raises Stale unless the object is still as `before`: absent for None, else at that uid and
    resourceVersion. Unforced, it raises FieldConflict where another manager disagrees.
    A body that is only a `status` leaves what `manager` holds elsewhere as it is.
    """

    body: Obj
    before: Obj | None
    manager: str
    force: bool = True
    read: Fields | None = None
    """All that it rests on of `before`. A writer may let it pass over changes to other fields."""


class Patch(_Change, frozen=True, kw_only=True):
    """A JSON merge patch. Raises Stale unless the object is still as `before`.

    `status` goes to the subresource where there is one. `before` must hold every field that
    the patch names, since a patch that would not change it is not sent.
    """

    patch: Obj
    before: Obj
    any_version: bool = False
    """Guard by uid alone, for fields that have only one writer."""
    manager: str | None = None
    """The field manager, if not the writer's own."""
    read: Fields | None = None
    """As for Apply."""


class Delete(_Change, frozen=True, kw_only=True):
    """Deletes with background propagation. Raises Stale unless the object is still as `before`.

    An object that is gone, or already terminating, is left unchanged.
    """

    before: Obj
    evict: bool = False
    """A pod goes through the Eviction API, which raises EvictionRefused for a budget's sake."""


Change: TypeAlias = Create | Apply | Patch | Delete
Action: TypeAlias = Literal["created", "patched", "deleted", "unchanged"]


def content_of(change: Create | Apply | Patch) -> Obj:
    return change.patch if isinstance(change, Patch) else change.body


class Written(Struct, frozen=True):
    """What a change did, or in a preview would do."""

    change: Change
    action: Action
    after: Obj | None
    """The object as it now stands: None once it is gone, else whole, unless nothing was sent."""


class Writer(Protocol):
    async def write(self, change: Change) -> Written: ...
