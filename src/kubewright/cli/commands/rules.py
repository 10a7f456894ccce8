"""`kubewright rules`."""

import sys

import typer

from kubewright.cli.options import GlobalFlags, with_options
from kubewright.cli.output.terminal import Style, has_colour, say
from kubewright.model.errors import KubewrightError

NOT_READY = 1


@with_options
def rules(options: GlobalFlags) -> None:
    """List rules, with whether each works and whether any operator is running it."""
    import asyncio

    if not asyncio.run(_print_rules(options)):
        raise typer.Exit(NOT_READY)


async def _print_rules(options: GlobalFlags) -> bool:
    """Returns whether all are ready."""
    from kubewright.cli.input.query_source import open_source
    from kubewright.cli.output.formats import table
    from kubewright.model.objects import key_of
    from kubewright.model.reader import Selection, find_kind
    from kubewright.operators.dynamic.api import RULES
    from kubewright.operators.dynamic.ha.liveness import RuleStates

    async with open_source(options) as source:
        reader = source.fresh_reader()
        if not await find_kind(reader, lambda catalog: catalog.get(RULES.resource)):
            raise KubewrightError("the cluster has no rules' CRD; run `kubewright crds --install`")
        listed, states = await reader.open(Selection(RULES, source.namespace)), RuleStates(reader)
        found = [(key_of(each), await states.of(each)) for each in listed.all()]
    if not found:
        say(f"There is no rule in {source.namespace or 'any namespace'}.")
        return True
    rows = [[*key, "Unknown" if e.ready is None else str(e.ready), *e[1:]] for key, e in found]
    titles = ["NAMESPACE", "NAME", "READY", "REASON", "MESSAGE"]
    sys.stdout.write(table(titles, rows, has_colour(sys.stdout)))
    if states.doubt:
        say(f"warning: {states.doubt}", Style.YELLOW)
    return all(each.ready for _, each in found)
