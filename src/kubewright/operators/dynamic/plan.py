"""What a rule would change now. It runs the operator's own code against a Preview."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from kubewright.model.errors import Forbidden, NotFound, Stale
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.objects import Ref, is_terminating, key_of, uid_of
from kubewright.model.preview import Preview
from kubewright.model.reader import Reader, read_one
from kubewright.operators.dynamic.api import RULES, rule_ref
from kubewright.operators.dynamic.controller.context import RunContext
from kubewright.operators.dynamic.controller.edits import stall_warning
from kubewright.operators.dynamic.controller.limits import LimitedWriter
from kubewright.operators.dynamic.controller.run import Run
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.rule import CompiledRule, RuleTarget
from kubewright.operators.dynamic.state.ledger import read_records
from kubewright.operators.dynamic.state.own_writes import OwnFinalizerWrites
from kubewright.operators.dynamic.state.ownership import SECTIONS
from kubewright.operators.dynamic.state.records import Records

_ROWS_SHOWN = 5


@dataclass
class Forecast:
    """How many objects the rule watches, and what its runs had to say."""

    watched: int
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


async def progress_so_far(target: RuleTarget, reader: Reader) -> Records | None:
    """The ledger of the installed rule of this name; None if the caller may not read it."""
    resource = target.resource
    try:
        ref = Ref(RULES, resource.namespace, resource.name)
        installed = await read_one(reader, ref, Fields.of("spec", "metadata.generation"))
        if installed is None:
            return Records()
        # An unchanged spec keeps its generation, and so stays stalled if it is.
        unchanged = type(target.spec).from_dict(installed["spec"]) == target.spec
        resource.metadata.generation = installed["metadata"]["generation"] + (not unchanged)
        return await read_records(reader, uid_of(installed))
    except NotFound:
        return Records()
    except Forbidden:
        return None


async def forecast(
    rules: Sequence[CompiledRule],
    fresh_reader: Callable[[], Reader],
    preview: Preview,
    records: Records,
    event: str | None,
    max_rows: int,
    own_reader: Reader,
) -> Forecast:
    """Leaves the changes in `preview`. With `event`, as if that had happened to every object.

    `fresh_reader` has the rule's rights, and `own_reader` the caller's.
    """
    target, reader, found = rules[0].target, fresh_reader(), Forecast(0, list(rules[0].warnings))
    if event and event.lower() not in (each.field.lower() for each in rules[0].triggers):
        raise Problem("InvalidSpec", f"the rule has no {event}")
    if not event and (warning := await stall_warning(rules, records, fresh_reader, max_rows)):
        found.failures.append(warning)
    records.watch_only([each.kind for each in rules])
    previewed = RunContext.previewing(preview, reader, records)._replace(
        writer=LimitedWriter(preview, target, records),
        max_rows=max_rows,
        announce=lambda reason, note: found.notes.append(note),
        rule_exists=partial(_may_exist, own_reader),
    )
    for rule in rules:
        objects = [target.resource.to_dict()]
        if not target.watches_itself:
            objects = list(filter(target.selects, (await reader.open(rule.selection)).all()))
            found.watched += len(objects)
        context = rule.trigger_context(records, fresh_reader, OwnFinalizerWrites())
        triggers = [each(context) for each in rule.triggers]
        forced = [each for each in triggers if event and each.field.lower() == event.lower()]
        for obj in objects:
            progress, deleted = context.progress.of(obj) or {}, is_terminating(obj)
            due = [each for each in triggers if each.is_due_now(obj, progress, deleted=deleted)]
            for trigger in forced or due:
                run = Run(rule, type(trigger), obj, previewed)
                if not await _attempt(run, run.run, Ref.to(rule.kind, obj), found):
                    break
        if not event and rule.reconciles:
            owners = set(records.watched(rule.kind.resource, *SECTIONS))
            for key in sorted(owners - set(map(key_of, objects))):
                ref = Ref(rule.kind, *key)
                run = Run.for_departed(rule, ref, previewed)
                await _attempt(run, run.abandon, ref, found)
    return found


async def _may_exist(reader: Reader, rule: str) -> bool:
    try:
        return bool(await read_one(reader, rule_ref(rule), IDENTITY))
    except (Forbidden, NotFound) as error:
        return isinstance(error, Forbidden)


async def _attempt(
    run: Run, work: Callable[[], Awaitable[None]], ref: Ref, found: Forecast
) -> bool:
    try:
        await work()
    except Stale as error:
        found.notes.append(f"{ref}: skipped, since {error}")
        return False
    except Problem as problem:
        message = problem.message if problem.lasting else f"{ref}: {problem.message}"
        if message not in found.failures:
            found.failures.append(message)
        return False
    finally:
        found.notes += [f"{ref}: {notice}" for notice in run.notices]
    found.notes += [f"{ref}: {note.message}" for note in run.troubles]
    found.notes += [
        f"{ref}: returns {json.dumps(row)[:200]}" for row in run.rows.first[:_ROWS_SHOWN]
    ]
    return True
