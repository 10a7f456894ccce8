"""From a parsed statement to a plan, against one cluster's kinds. Reads no object."""

from collections.abc import Sequence

from kubewright.graph.custom_rules import CustomRule
from kubewright.graph.plan import Plan
from kubewright.graph.planner import MissingKind, Planner
from kubewright.language import syntax as s
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj
from kubewright.model.pacing import run_paced
from kubewright.model.reader import Reader


async def make_plan(
    statement: s.Statement,
    reader: Reader,
    custom: Sequence[CustomRule] = (),
    watched_kind: Kind | None = None,
    watched: Obj | None = None,
) -> Plan:
    async def attempt(refresh: bool) -> Plan:
        catalog = await reader.catalog(refresh=refresh)
        planner = Planner(Plan(statement, watched_kind), catalog, reader, custom, watched)
        return await run_paced(planner.run)

    try:
        return await attempt(refresh=False)
    except MissingKind:
        return await attempt(refresh=True)
