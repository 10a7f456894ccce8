"""What a rule tells the author of a watched object: Events, and with `reportStatus` conditions."""

from typing import Any

from kubewright.model.changes import Patch, Writer
from kubewright.model.objects import Obj, Ref, uid_of
from kubewright.model.values.patches import patch_between
from kubewright.model.values.text import printable
from kubewright.operators.dynamic.problems import WAITS, Problem
from kubewright.operators.dynamic.rule import REPORTED_FIELDS, CompiledRule
from kubewright.runtime.controller.outcomes import Outcome, Progressing, Ready, Stalled, Waiting
from kubewright.runtime.controller.status import status_after
from kubewright.runtime.telemetry.events import Events

_LONGEST_MESSAGE = 1024


def tell_author(events: Events, rule: str, obj: Obj, problem: Problem) -> None:
    record = events.normal if problem.reason in WAITS else events.warning
    record(obj, problem.reason, f"{_public(problem)} (rule {rule})")


def _public(problem: Problem) -> str:
    told = problem.public or "the rule could not finish, and its own status says why"
    return printable(told)[:_LONGEST_MESSAGE]


class ObjectReport:
    """For one version of a rule. `writer` has the rule's rights."""

    def __init__(self, rule: CompiledRule, events: Events, writer: Writer) -> None:
        target = rule.target
        self._target = target
        self._events = events
        self._writer = writer
        # An Event about an Event would run the rule again.
        self._is_silent = target.spec.dry_run or target.watches_itself or rule.kind.name == "Event"
        self.writes_status = target.spec.report_status and not target.spec.dry_run
        self._told: dict[Ref, set[tuple[str, str, str]]] = {}

    def tell(self, ref: Ref, obj: Obj | None, problems: list[Problem]) -> None:
        """An Event for each problem that the object did not have at the last call."""
        before = self._told.pop(ref, ())
        if not obj or not problems or self._is_silent:
            return
        now = {(uid_of(obj), each.reason, each.public): each for each in problems}
        self._told[ref] = set(now)
        for said, problem in now.items():
            if said not in before:
                tell_author(self._events, self._target.name, obj, problem)

    async def write_status(
        self, ref: Ref, obj: Obj, generation: int, problems: list[Problem]
    ) -> None:
        """`obj` is the latest version, and `generation` the one that the runs were for."""
        before = obj.get("status") or {}
        patch = patch_between(before, status_after(_outcome(problems), before, generation))
        manager, read = self._target.manager, REPORTED_FIELDS
        if patch:  # guarded by the version, since others may keep conditions there
            change = Patch(ref=ref, patch={"status": patch}, before=obj, manager=manager, read=read)
            await self._writer.write(change)


def _outcome(problems: list[Problem]) -> Outcome[Any]:
    if not problems:
        return Ready()
    worst = min(problems, key=lambda each: each.reason in WAITS)
    if worst.reason == "ChildNotReady":
        return Progressing(worst.reason, _public(worst))
    is_stalled = worst.reason not in WAITS and (worst.is_objects or worst.lasting)
    return (Stalled if is_stalled else Waiting)(worst.reason, _public(worst))
