"""Conditions as kstatus, Flux, Argo CD and `kubectl wait` read them."""

from datetime import UTC, datetime
from typing import Literal, TypeAlias, get_args

from kubewright.model.objects import Obj

State: TypeAlias = Literal["Ready", "Reconciling", "Stalled"]

_LONGEST_MESSAGE = 32768


def timestamp() -> str:
    """Now, as Kubernetes writes times."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def conditions_for(
    previous: list[Obj], generation: int, state: State, reason: str, message: str
) -> list[Obj]:
    """`Ready` always, `Reconciling` or `Stalled` while true, and other types as they were.

    Equal to `previous` if nothing has changed, so that nothing need be written.
    """
    by_type = {condition["type"]: condition for condition in previous}

    def condition(name: str) -> Obj:
        status = str(name == state)
        before = by_type.get(name, {})
        since = before.get("lastTransitionTime") if before.get("status") == status else None
        return {
            "type": name,
            "status": status,
            "reason": reason,
            "message": message[:_LONGEST_MESSAGE],
            "observedGeneration": generation,
            "lastTransitionTime": since or timestamp(),
        }

    ours = [condition(name) for name in dict.fromkeys(("Ready", state))]
    return ours + [each for each in previous if each["type"] not in get_args(State)]
