"""Stops a rule or a reconciler that keeps being triggered by objects that it made.

Each new object is remembered with its lineage: who made it, who made the object that triggered
that run, and so on. A maker that turns up again in a lineage is feeding on its own output.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from kubewright.model.changes import Apply, Change, Create, Writer, Written
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Obj, annotations_of, key_of, name_of, uid_of
from kubewright.model.values.patches import merge_patch
from kubewright.runtime.controller.latest import LatestByKey

if TYPE_CHECKING:  # `kubewright check` gets here, and must not load the HTTP client
    from kubewright.runtime.cache.caches import Caches
    from kubewright.runtime.cache.tracking import Transition

GENERATIONS = 5
LOOP = "Loop"
"""The reason of the Stalled condition."""
MADE_BY = "kubewright.dev/made-by"
"""A lineage as an annotation, for reconcilers, which have no other place to store one."""

_REMEMBERED = 50_000
_MAKES_PODS_THROUGH = {"Deployment": "ReplicaSet", "CronJob": "Job"}


class Maker(NamedTuple):
    """A reconciler, or one version of a rule: what an earlier version made does not count."""

    name: str
    uid: str = ""
    generation: int = 0


Lineage: TypeAlias = tuple[Maker, ...]
"""The oldest first. It is empty for an object that someone else made."""


@lru_cache(maxsize=256)
def _followed_by(cause: Lineage, maker: Maker) -> Lineage:
    """Remembered, so that the many objects of one maker share one lineage."""
    return *cause, maker


class LoopError(KubewrightError):
    """A creation was refused. `makers` are all those that take part in the loop."""

    def __init__(self, change: Change, makers: list[Maker]) -> None:
        names = " and ".join(each.name for each in makers)
        who = "keeps being triggered by what it made"
        if len(makers) > 1:
            who = "keep being triggered by what the other made"
        super().__init__(
            f"{names} {who}: stopped after {GENERATIONS} generations, before making {change.ref}"
        )
        self.makers = makers


class Lineages:
    """The lineages of the latest objects that this process has made."""

    def __init__(self) -> None:
        self.on_loop: dict[Maker, Callable[[LoopError], None]] = {}
        """Whom to tell, so that all the makers in a loop stop, not only the one that met it."""
        self._made: LatestByKey[Lineage] = LatestByKey(_REMEMBERED)
        """By uid, and by what `of` calls `above`."""
        self._being_made: dict[tuple[str, str, str], Lineage] = {}
        """A watch can tell of an object before the answer to its creation does."""

    def of(self, obj: Obj) -> Lineage:
        """What a controller makes for a made object, such as a Job's Pod, has that one's."""
        namespace, name = key_of(obj)
        found = self._made.get(uid_of(obj))
        found = found or self._being_made.get((obj["kind"], namespace, name))
        for owner in obj["metadata"].get("ownerReferences") or ():
            if not found and owner.get("controller"):
                # A ReplicaSet is named after its Deployment, and a Job after its CronJob.
                above = owner["kind"], namespace, owner["name"].rpartition("-")[0]
                found = self._made.get(owner["uid"]) or self._made.get(above)
        return found or ()

    def is_from_loop(self, uid: str, makers: list[Maker]) -> bool:
        """Whether these makers made the object for one that they had also made."""
        return sum(each in makers for each in self._made.get(uid) or ()) > 1

    async def create(self, change: Create | Apply, lineage: Lineage, writer: Writer) -> Written:
        """`lineage` is that of the new object. Raises LoopError if it is a generation too many."""
        if lineage.count(lineage[-1]) > 1:
            repeated = {maker: n for maker, n in Counter(lineage).items() if n > 1}
            if sum(repeated.values()) > GENERATIONS:
                error = LoopError(change, sorted(repeated))
                for tell in filter(None, map(self.on_loop.get, repeated)):
                    tell(error)
                raise error
        key = change.ref.kind.name, change.ref.namespace, change.ref.name
        self._being_made[key] = lineage
        try:
            written = await writer.write(change)
        finally:
            self._being_made.pop(key, None)
        if written.after:
            self._made.put(uid_of(written.after), lineage)
            if between := _MAKES_PODS_THROUGH.get(change.ref.kind.name):
                self._made.put((between, *key[1:]), lineage)
        return written


_by_caches: WeakKeyDictionary["Caches", Lineages] = WeakKeyDictionary()


def lineages_in(caches: "Caches") -> Lineages:
    """One for all the rules or reconcilers of an operator, since they can feed each other."""
    return _by_caches.get(caches) or _by_caches.setdefault(caches, Lineages())


def stored_lineage(obj: Obj) -> Lineage:
    return tuple(map(Maker, annotations_of(obj).get(MADE_BY, "").split()))


class Causes:
    """The changes to what a run read that have made the next run due, for one watched object."""

    __slots__ = ("_created", "_foreign", "deleted")

    def __init__(self) -> None:
        self.deleted: set[str] = set()
        """Names. To make one of them again is a repair, and no new generation."""
        self._created: dict[str, Lineage] = {}
        self._foreign = False

    def note(self, change: "Transition", lineages: Lineages) -> None:
        old, new = change
        if new is None:
            self.deleted.add(name_of(old or {}))
            self._foreign = True
        elif not (lineage := lineages.of(new)):
            self._foreign = True
        elif old is None:
            self._created[name_of(new)] = lineage

    def plus(self, later: "Causes | None") -> Self:
        """For the retry of a run that failed: also what has changed while it ran."""
        if later:
            self.deleted |= later.deleted
            self._created |= later._created
            self._foreign |= later._foreign
        return self

    def recall(self, objects: Iterable[Obj]) -> None:
        """After a restart: as if those with a stored lineage had just been made."""
        self._created |= {name_of(obj): found for obj in objects if (found := stored_lineage(obj))}

    def alone(self) -> Lineage:
        """The lineage of the new objects, if nothing else has happened."""
        return () if self._foreign else min(self._created.values(), key=len, default=())

    def namesake(self, name: str) -> Lineage:
        """The lineage of a new object whose name this one lengthens."""
        if not self._created:
            return ()
        parts = (part for cut in range(1, len(name)) for part in (name[:cut], name[cut:]))
        return max((self._created.get(part, ()) for part in parts), key=len, default=())


class LoopWriter:
    """The writer of one run. It notes each new object's lineage, and refuses one that loops.

    `cause` gives the lineage of what led to a creation. With `store`, an object from this maker's
    third generation on carries its lineage in an annotation. Two generations are common, and those
    objects are left unmarked.
    """

    def __init__(
        self,
        writer: Writer,
        lineages: Lineages,
        maker: Maker,
        cause: Callable[[Change], Lineage],
        *,
        store: bool = False,
    ) -> None:
        self._writer = writer
        self._lineages = lineages
        self._maker = maker
        self._cause = cause
        self._store = store

    async def write(self, change: Change) -> Written:
        if not (isinstance(change, Create) or (isinstance(change, Apply) and not change.before)):
            return await self._writer.write(change)
        cause = self._cause(change)
        lineage = _followed_by(cause, self._maker)
        if self._store and cause.count(self._maker) > 1:
            stored = {MADE_BY: " ".join(each.name for each in lineage)}
            body = merge_patch(change.body, {"metadata": {"annotations": stored}})
            change = replace(change, body=body)
        return await self._lineages.create(change, lineage, self._writer)
