"""The status that an object shows of a run, with conditions as kstatus reads them.

Flux, Argo CD and `kubectl wait` read them so too.
"""

from collections.abc import Container
from typing import Any, get_args

from kubewright.model.changes import Patch, Writer
from kubewright.model.clock import timestamp
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref
from kubewright.model.values.patches import patch_between
from kubewright.runtime.controller.outcomes import Outcome, Progressing, State

_LONGEST_MESSAGE = 32768


async def write_status(writer: Writer, kind: Kind, obj: Obj, status: Obj) -> Obj | None:
    """Sends what differs from the status in `obj`, over any version: a status has one writer."""
    patch = {"status": patch_between(obj.get("status") or {}, status)}
    change = Patch(ref=Ref.to(kind, obj), patch=patch, before=obj, any_version=True)
    return (await writer.write(change)).after


def status_after(outcome: Outcome[Any], before: Obj, generation: int) -> Obj:
    """Equal to `before` if there is nothing new. An outcome with no status keeps the fields."""
    status = before
    # Another operator may have left conditions that have no type.
    previous = [each for each in before.get("conditions", ()) if {"type", "status"} <= set(each)]
    own = previous
    if outcome.status is not None:
        status = outcome.status.to_dict()
        own = _stamped(status["conditions"], previous, generation)
    # `Ready` is always there, and `Reconciling` or `Stalled` while it is true.
    states = {"Ready": "Unknown" if isinstance(outcome, Progressing) else "False"}
    states[outcome.state] = "True"
    said = {"reason": outcome.reason, "message": outcome.message}
    stated = [{"type": name, "status": value} | said for name, value in states.items()]
    others = [each for each in own if each["type"] not in get_args(State)]
    conditions = _stamped(stated, previous, generation) + others
    return status | {"conditions": conditions, "observedGeneration": generation}


def with_conditions(
    previous: list[Obj], stated: list[Obj], withdrawn: Container[str], *, stamps: bool = True
) -> list[Obj]:
    """Each stated condition takes the place of its type, and other types stay.

    With `stamps`, a `lastTransitionTime` that is left out changes only with the status.
    """
    if stamps:
        stated = [{"lastTransitionTime": _since(each, previous)} | each for each in stated]
    ours = {each["type"]: each for each in stated}
    kept = [
        ours.pop(each.get("type"), each)
        for each in previous
        if each.get("type", "") not in withdrawn
    ]
    return [*kept, *ours.values()]


def _stamped(stated: list[Obj], previous: list[Obj], generation: int) -> list[Obj]:
    """With their generation, and the time since when each has had its status."""
    return [
        each
        | {
            "message": each["message"][:_LONGEST_MESSAGE],
            "observedGeneration": generation,
            "lastTransitionTime": _since(each, previous),
        }
        for each in stated
    ]


def _since(condition: Obj, previous: list[Obj]) -> str:
    """The time since when it has had its status."""
    times = {(c.get("type"), c.get("status")): c.get("lastTransitionTime") for c in previous}
    return times.get((condition["type"], condition["status"])) or timestamp()
