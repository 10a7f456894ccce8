"""Conditions as kstatus, Flux, Argo CD and `kubectl wait` read them."""

from typing import Literal, TypeAlias, get_args

from kubewright.model.clock import timestamp
from kubewright.model.objects import Obj

State: TypeAlias = Literal["Ready", "Reconciling", "Stalled"]

_LONGEST_MESSAGE = 32768


def conditions_for(
    previous: list[Obj], generation: int, state: State, reason: str, message: str
) -> list[Obj]:
    """`Ready` always, `Reconciling` or `Stalled` while true, and other types as they were.

    Equal to `previous` if nothing has changed, so that nothing need be written.
    """
    stated = [
        {"type": name, "status": str(name == state), "reason": reason, "message": message}
        for name in dict.fromkeys(("Ready", state))
    ]
    return stamped(stated, previous, generation) + other_conditions(previous)


def other_conditions(conditions: list[Obj]) -> list[Obj]:
    """Those that kstatus does not read."""
    return [each for each in conditions if each["type"] not in get_args(State)]


def stamped(stated: list[Obj], previous: list[Obj], generation: int) -> list[Obj]:
    """With their generation, and the time since when each has had its status."""
    since = {(each["type"], each["status"]): each.get("lastTransitionTime") for each in previous}
    return [
        each
        | {
            "message": each["message"][:_LONGEST_MESSAGE],
            "observedGeneration": generation,
            "lastTransitionTime": since.get((each["type"], each["status"])) or timestamp(),
        }
        for each in stated
    ]
