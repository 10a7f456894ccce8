"""What a reconciler can conclude."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from typing import ClassVar, Generic, Literal, TypeAlias, TypeVar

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
