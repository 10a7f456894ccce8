"""Prints what taking over from another operator would do."""

from collections import Counter
from typing import get_args

from kubewright.cli.input.query_source import open_source
from kubewright.cli.input.relationships import load_custom_relationships
from kubewright.cli.options import GlobalFlags
from kubewright.cli.output.terminal import say
from kubewright.compat.takeover.plan import plan_take_over
from kubewright.compat.takeover.steps import Step, Verb
from kubewright.engine.execute.decision import MAX_ROWS
from kubewright.model.values.text import printable


async def print_take_over(options: GlobalFlags, max_rows: int | None) -> bool:
    """False if a resource would stall."""
    custom, counts = load_custom_relationships(options.relationships), Counter[Verb]()
    resources = 0
    async with open_source(options) as source:
        assert source.client
        namespace, limit = options.namespace or "", max_rows or MAX_ROWS
        async for plan in plan_take_over(source.client, namespace, custom, limit):
            resources += 1
            print(printable(str(plan.ref)))
            for step in sorted(plan.steps, key=lambda each: get_args(Verb).index(each.verb)):
                print(f"  {printable(_line(step))}")
            counts.update(each.verb for each in plan.steps)
    totals = ", ".join(f"{counts[verb]} {verb}" for verb in get_args(Verb) if counts[verb])
    say(f"{resources} resource{'s' * (resources != 1)}: {totals or 'nothing would change'}")
    return not counts["stalls"]


def _line(step: Step) -> str:
    parts = (str(step.target or ""), " ".join(step.detail.split()))
    return f"{step.verb:8} {': '.join(filter(None, parts))}"
