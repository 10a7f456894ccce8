"""Finds the condition at which a rule's statement stops for one object, as that object is now."""

import sys

from kubewright.engine.compile.compiler import compile_statement, parse
from kubewright.engine.compile.filters import RowFilter, filters_of
from kubewright.engine.execute.decision import Decision, Inputs
from kubewright.engine.execute.executor import decide_only
from kubewright.language.syntax.source import QueryError
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Obj, is_terminating
from kubewright.model.reader import Reader
from kubewright.operators.dynamic.rule import CompiledRule
from kubewright.operators.dynamic.triggers.base import Trigger

_LONGEST_EXCERPT = 200
_WORDING = {
    "pattern": "{} matches nothing",
    "condition": "{} is not true",
    "list": "{} is empty",
    "wait": "it waits until {}",
}


async def failed_conditions(rule: CompiledRule, obj: Obj, reader: Reader) -> list[str]:
    """One line for each statement that ends with no rows. It quotes the query, and no value."""
    found = []
    for trigger in (each for each in rule.triggers if each.on_deletion == is_terminating(obj)):
        for statement in rule.queries[trigger.field]:
            for each in filters_of(statement):
                text = " ".join(each.span.text.split())[:_LONGEST_EXCERPT]
                try:
                    if await _leaves_rows(each, rule, trigger, obj, reader):
                        continue
                    said = _WORDING[each.form].format(text)
                except KubewrightError as error:
                    why = error.message if isinstance(error, QueryError) else error
                    said = f"{text} cannot be judged: {why}"
                found.append(f"{trigger.field}, line {each.span.line}: {said}")
                break
    return found


async def _leaves_rows(
    at: RowFilter, rule: CompiledRule, trigger: type[Trigger], obj: Obj, reader: Reader
) -> bool:
    def has_rows(decision: Decision) -> bool:
        return any(row[0] for row in decision.result({}).rows)

    (statement,) = parse(at.counting, trigger.dialect)
    program = await compile_statement(statement, reader, rule.custom, rule.kind, obj)
    inputs = Inputs(rule.namespace_for(trigger, obj), zone=rule.zone, written_until=sys.maxsize)
    return await decide_only(program, reader, inputs, obj, has_rows)
