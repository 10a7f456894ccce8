"""From a parsed statement to a plan, against one cluster's kinds and schemas. Reads no object."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any

from kubewright.engine.compile.absence import absence_tests
from kubewright.engine.compile.planner import MissingKind, Planner
from kubewright.engine.compile.steps import Plan
from kubewright.engine.compile.typecheck.checker import TypeChecker
from kubewright.engine.compile.typecheck.paths import Paths, SchemaMismatch, SchemaUnpublished
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.language.syntax import nodes as s
from kubewright.model.errors import Unavailable
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.limits.pacing import run_paced
from kubewright.model.objects import Obj
from kubewright.model.reader import Reader

_NO_PARAMETERS: Mapping[str, Any] = MappingProxyType({})
_PUBLISHING_PAUSES = (0.1, 0.2, 0.4, 0.8, 1.5, 2.0)
"""The server publishes a new CRD's schema about a second after it serves the kind."""
_CRDS = "customresourcedefinitions.apiextensions.k8s.io"


async def make_plan(
    statement: s.Statement,
    reader: Reader,
    custom: Sequence[CustomRelationship] = (),
    watched_kind: Kind | None = None,
    watched: Obj | None = None,
    parameters: Mapping[str, Any] = _NO_PARAMETERS,
) -> Plan:
    """What the reader remembers may be old, so it is asked afresh before anything is refused."""

    # A write that rests on "nothing uses it" must know of a CRD that was installed just now.
    needs_every_kind = statement.writes and bool(absence_tests(statement))

    def planned(statement: s.Statement, catalog: Catalog) -> Plan:
        return Planner(Plan(statement, watched_kind), catalog, reader, custom, watched).run()

    def passes(catalog: Catalog) -> Plan:
        # Planning comes first, since it works out the kinds of nodes that name none.
        plan = planned(statement, catalog)
        if needs_every_kind and catalog.unavailable:
            raise Unavailable(
                "nothing is written, since what uses an object cannot be known while these APIs "
                f"do not answer: {', '.join(catalog.unavailable)}"
            )
        paths = Paths(reader, catalog, writes=statement.writes)
        checker = TypeChecker(plan, paths, catalog, parameters)
        checker.run()
        if checker.dotted_paths or checker.dotted_templates:
            from kubewright.engine.compile.typecheck.dotted_keys import with_keys_joined

            joined = with_keys_joined(statement, checker.dotted_paths, checker.dotted_templates)
            plan = planned(joined, catalog)
        plan.notices += (
            f"the fields of {kind} were not checked: {why}" for kind, why in paths.unchecked.items()
        )
        return plan

    async def attempt(refresh: bool) -> Plan:
        return await run_paced(partial(passes, await reader.catalog(refresh=refresh)))

    try:
        return await attempt(refresh=needs_every_kind)
    except (MissingKind, SchemaMismatch, SchemaUnpublished):
        pass
    for pause in _PUBLISHING_PAUSES:
        try:
            return await attempt(refresh=True)
        except SchemaUnpublished:
            await asyncio.sleep(pause)
    return await attempt(refresh=True)


async def check_ahead(
    statements: Sequence[s.Statement],
    reader: Reader,
    custom: Sequence[CustomRelationship] = (),
    parameters: Mapping[str, Any] = _NO_PARAMETERS,
) -> None:
    """Raises for a fault in any statement of a script, so that none of them runs.

    Those after a statement that writes CRDs can be checked only when their turn comes.
    """
    for statement in statements:
        plan = await make_plan(statement, reader, custom, parameters=parameters)
        kinds = [making.kind for making in plan.creates.values()]
        kinds += [kind for step in plan.steps if step.node.kind for kind in step.kinds]
        if statement.writes and any(kind.resource == _CRDS for kind in kinds):
            return
