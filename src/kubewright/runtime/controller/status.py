"""From a reconciler's outcome to the status that its object should show."""

from typing import Any

from kubewright.model.objects import Obj
from kubewright.runtime.controller.conditions import conditions_for, other_conditions, stamped
from kubewright.runtime.controller.outcomes import Outcome, Progressing


def status_after(outcome: Outcome[Any], before: Obj, generation: int) -> Obj:
    """Equal to `before` if there is nothing new. An outcome with no status keeps the fields."""
    status = before
    # Another operator may have left conditions that have no type.
    previous = [each for each in before.get("conditions", ()) if {"type", "status"} <= set(each)]
    conditions = conditions_for(
        previous, generation, outcome.state, outcome.reason, outcome.message
    )
    if isinstance(outcome, Progressing):
        unknown = conditions[0] | {"status": "Unknown"}
        conditions[:1] = stamped([unknown], previous, generation)
    if outcome.status is not None:
        status = outcome.status.to_dict()
        kept = other_conditions(conditions)
        conditions = [each for each in conditions if each not in kept]
        conditions += stamped(other_conditions(status["conditions"]), previous, generation)
    return status | {"conditions": conditions, "observedGeneration": generation}
