"""Taking over from Cyphernetes' operator."""

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from kubewright.compat.takeover.steps import ResourcePlan, Step, steps_in
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.kube.api.client import Client
from kubewright.kube.api.live import LiveReader
from kubewright.language.syntax.cyphernetes import differences_in
from kubewright.model.errors import ApiError, KubewrightError
from kubewright.model.fields import Fields
from kubewright.model.objects import Ref, finalizers_of, is_terminating
from kubewright.model.preview import Preview
from kubewright.model.reader import Reader, Selection
from kubewright.operators.dynamic.api import RULES, DynamicOperator
from kubewright.operators.dynamic.plan import forecast, progress_so_far
from kubewright.operators.dynamic.rule import CompiledRule, RuleTarget, prepare
from kubewright.operators.dynamic.state.finalizers import UPSTREAM_FINALIZER, finalizer_of
from kubewright.operators.dynamic.state.records import Records

_FINALIZERS = Fields.of("metadata.finalizers")


async def plans(
    client: Client, namespace: str, custom: Sequence[CustomRelationship], max_rows: int
) -> AsyncIterator[ResourcePlan]:
    def fresh_reader() -> Reader:
        return LiveReader(client)

    reader = fresh_reader()
    stranded = dict.fromkeys(await _held_by_cyphernetes(reader, namespace))
    for obj in (await reader.open(Selection(RULES, namespace))).all():
        plan = ResourcePlan(Ref.to(RULES, obj))
        try:
            target = RuleTarget(DynamicOperator.from_dict(obj | {"status": {}}))
            rules = await prepare(target, reader, custom)
            await _first_runs(plan, rules, client, fresh_reader, max_rows)
        except KubewrightError as error:
            plan.note("stalls", [str(error)])
        else:
            for step in await _finalizer_steps(rules, reader):
                plan.steps.append(step)
                stranded.pop(step.target or plan.ref, None)
            plan.note("differs", (each for rule in rules for each in _differences(rule)))
        yield plan
    for ref in stranded:
        why = f"no rule that runs watches it, so it keeps the finalizer {UPSTREAM_FINALIZER}"
        yield ResourcePlan(ref, [Step("stalls", None, f"{why}; remove that by hand")])


async def _first_runs(
    plan: ResourcePlan,
    rules: Sequence[CompiledRule],
    client: Client,
    fresh_reader: Callable[[], Reader],
    max_rows: int,
) -> None:
    """Cyphernetes keeps no record of what it has handled, so onCreate runs for every object."""
    records = await progress_so_far(rules[0].target, fresh_reader()) or Records()
    preview = Preview(fresh_reader, client.writer(dry_run=True))
    found = await forecast(rules, fresh_reader, preview, records, None, max_rows, fresh_reader())
    plan.steps += steps_in(preview.differences, adopts=False)
    plan.note("stalls", found.failures)


async def _finalizer_steps(rules: Sequence[CompiledRule], reader: Reader) -> list[Step]:
    steps, target = [], rules[0].target
    ours = finalizer_of(target.resource.metadata.uid)
    for rule in () if target.spec.dry_run else rules:
        watched = await reader.open(
            replace(rule.selection, fields=_FINALIZERS | target.selector_fields)
        )
        for obj in filter(target.selects, watched.all()):
            held = finalizers_of(obj)
            said = ["loses Cyphernetes' finalizer"] if UPSTREAM_FINALIZER in held else []
            if rule.handles_deletion and ours not in held and not is_terminating(obj):
                said.append("gets a finalizer for onDelete")
            if said:
                steps.append(Step("adopt", Ref.to(rule.kind, obj), "it " + " and ".join(said)))
    return steps


def _differences(rule: CompiledRule) -> Iterator[str]:
    if "onDelete" in rule.queries and "onCreate" not in rule.queries:
        yield "onDelete runs, which under Cyphernetes it did only beside an onCreate"
    for field, statements in rule.queries.items():
        for statement in statements:
            yield from (f"{field}: {each}" for each in differences_in(statement))
            program = rule.programs.get(statement)
            for write in program.writes if program else ():
                if write.verb == "DELETE" and write.kind.resource == "jobs.batch":
                    yield f"{field}: deleting a Job also deletes its pods"


async def _held_by_cyphernetes(reader: Reader, namespace: str) -> list[Ref]:
    """Of every kind, since its finalizer outlives the rule that put it on."""
    held = []
    for kind in await reader.catalog():
        if kind.listable and kind.plural != "events" and (kind.namespaced or not namespace):
            with suppress(ApiError):  # not for this user to list, or its server is down
                table = await reader.open(Selection(kind, namespace, fields=_FINALIZERS))
                objects = (o for o in table.all() if UPSTREAM_FINALIZER in finalizers_of(o))
                held += [Ref.to(kind, each) for each in objects]
    return held
