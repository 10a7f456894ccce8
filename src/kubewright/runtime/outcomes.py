"""What a reconciler can conclude."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from typing import ClassVar, Generic, TypeAlias, TypeVar

from kubewright.runtime.conditions import State
from kubewright.runtime.resources import Status, Typed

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


@dataclass(frozen=True)
class _Unready(Generic[S]):
    reason: str
    message: str = ""
    _: KW_ONLY
    status: S | None = None
    children: Sequence[Typed] = ()
    recheck: timedelta | datetime | None = None


class Waiting(_Unready[S]):
    """Not there yet, but it should come right by itself. Nothing is pruned."""

    state: ClassVar[State] = "Reconciling"


class Stalled(_Unready[S]):
    """Someone has to change something. Nothing is pruned."""

    state: ClassVar[State] = "Stalled"


Outcome: TypeAlias = Ready[S] | Waiting[S] | Stalled[S]
