"""What a reconciler can conclude."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from typing import Any, ClassVar, Generic, Literal, TypeAlias, TypeVar

from kubewright.model.readiness import Readiness
from kubewright.runtime.resources.models import Status, Typed

State: TypeAlias = Literal["Ready", "Reconciling", "Stalled"]
S = TypeVar("S", bound=Status | None, covariant=True)


@dataclass(frozen=True)
class Ready(Generic[S]):
    """All is as the spec asks. `children` are all that there should be: others are pruned."""

    state: ClassVar[State] = "Ready"

    status: S | None = None
    _: KW_ONLY
    children: Sequence[Typed] = ()
    reason: str = "Reconciled"
    message: str = ""
    recheck: timedelta | datetime | None = None


@dataclass(eq=False)
class Unready(Exception, Generic[S]):
    """What the other outcomes share: nothing is pruned, and a helper may raise them."""

    state: ClassVar[State]

    reason: str
    message: str = ""
    _: KW_ONLY
    status: S | None = None
    children: Sequence[Typed] = ()
    recheck: timedelta | datetime | None = None


class Progressing(Unready[S]):
    """Work is under way, and nothing is known to be wrong."""

    state: ClassVar[State] = "Reconciling"


class Waiting(Unready[S]):
    """Something is missing or failing, but it may come right by itself."""

    state: ClassVar[State] = "Reconciling"


class Stalled(Unready[S]):
    """Someone has to change something."""

    state: ClassVar[State] = "Stalled"


Outcome: TypeAlias = Ready[S] | Unready[S]


def awaiting(children: Iterable[tuple[object, Readiness]]) -> Unready[Any] | None:
    """What an owner says of its children, each with its name; None if they are all ready."""
    unready = [(ref, each) for ref, each in children if not each.is_ready]
    if not unready:
        return None
    ref, worst = max(unready, key=lambda each: each[1].has_failed)
    message = f"{ref} {worst.why_not}" + f" (and {len(unready) - 1} more)" * (len(unready) > 1)
    if worst.has_failed:
        return Stalled("ChildFailed", message)
    return Progressing("ChildNotReady", message)
