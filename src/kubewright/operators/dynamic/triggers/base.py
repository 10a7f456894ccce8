"""What a trigger is: it knows when one of a rule's queries is due, and what to record of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import tzinfo
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from kubewright.language.syntax.statement import Dialect
from kubewright.language.values.times import Time
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj
from kubewright.model.reader import Reader
from kubewright.operators.dynamic.api import DynamicOperatorSpec
from kubewright.operators.dynamic.state.own_writes import OwnFinalizerWrites
from kubewright.operators.dynamic.state.progress import DELETED, Progress
from kubewright.operators.dynamic.state.records import Records

if TYPE_CHECKING:
    # It loads the HTTP client, which `kubewright check` does without.
    from kubewright.runtime.controller.loop import ControlLoop


class TriggerContext(NamedTuple):
    """What the triggers of one rule share."""

    spec: DynamicOperatorSpec
    zone: tzinfo
    kind: Kind
    records: Records
    live: Callable[[], Reader]
    own_writes: OwnFinalizerWrites
    loop: "ControlLoop | None" = None
    """None in a plan, where no rule is running."""
    show: Callable[[Obj], None] = lambda status: None
    """Puts fields into the rule's status."""

    @property
    def progress(self) -> Progress:
        return Progress(self.records, self.kind)


class Trigger(ABC):
    """One query field of one version of a rule. The operator and `plan` both ask it.

    It may keep one JSON value for each watched object, in the rule's ledger. Its methods get
    that value as `recorded`, which is None at first.
    """

    field: ClassVar[str]
    """As the spec spells it, such as `onCreate`."""
    reads: ClassVar[Fields] = IDENTITY
    """What its methods look at in a watched object, besides its `creationTimestamp`."""
    counts_versions: ClassVar[bool] = False
    """A change to any field may make it due, and not only one to those."""
    dialect: ClassVar[Dialect] = Dialect.HANDLER
    """Cyphernetes' handlers may bind `self` anew, and never run inside a watched Namespace."""
    reconciles: ClassVar[bool] = False
    """Its query is kept true: its reads are tracked, it owns what it states, and nothing is
    recorded. It runs after the others, also if they fail."""
    on_deletion: ClassVar[bool] = False
    """It runs for deleted objects only, and a finalizer holds them until it has."""
    outlives_object: ClassVar[bool] = False
    """If it is still due when the object is deleted, it gets one more try."""

    def __init__(self, context: TriggerContext) -> None:
        self.context = context

    @classmethod
    def check(cls, spec: DynamicOperatorSpec, zone: tzinfo) -> None:
        """Raises a Problem if another field of the spec that it needs is wrong."""

    @classmethod
    def absent(cls, context: TriggerContext) -> None:
        """A rule starts without this field. Drops what must not count if the field comes back."""

    def start(self) -> None:
        """The rule starts to run, and every object that exists has been `seen`."""

    def stop(self) -> None:
        """The rule has stopped."""

    def seen(self, obj: Obj, recorded: Any, *, missed: bool) -> Any:
        """The value to record as soon as a watch or a list shows the object, ahead of any run.

        `missed` says that a list has shown an object that is not in the ledger.
        """
        return recorded

    @abstractmethod
    def is_due(self, obj: Obj, recorded: Any) -> bool: ...

    async def confirm(self, obj: Obj, recorded: Any) -> bool:
        """Asked when it is due. False skips the run, and records it as made."""
        return True

    def done(self, obj: Obj) -> Any:
        """The value to record if a run that begins now succeeds."""
        return None

    def is_due_now(self, obj: Obj, progress: Obj, *, deleted: bool) -> bool:
        """`is_due`, given all that is recorded of the object and whether it is being deleted."""
        if deleted:
            applies = (self.on_deletion or self.outlives_object) and not progress.get(DELETED)
        else:
            applies = not self.on_deletion
        return applies and self.is_due(obj, progress.get(self.field))


def created_at(obj: Obj) -> int:
    """In seconds since 1970; 0 for an object that no server has stored."""
    created = Time.parse(obj["metadata"].get("creationTimestamp") or "")
    return created.seconds if created else 0
