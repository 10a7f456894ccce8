"""From text to Programs, through the passes that are listed here. It reads no object.

`parse` needs only the text, so a misspelt variable is found before any connection is made.
`compile_statement` also needs one cluster's kinds and schemas.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any

from kubewright.engine.compile.absence import absence_tests
from kubewright.engine.compile.context import CompileContext
from kubewright.engine.compile.kinds import MissingKind, NeedsWatched
from kubewright.engine.compile.planner import Planner
from kubewright.engine.compile.program import Program
from kubewright.engine.compile.typecheck.checker import TypeChecker
from kubewright.engine.compile.typecheck.paths import SchemaMismatch, SchemaUnpublished
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.language.syntax.binder import bind
from kubewright.language.syntax.edge_labels import read_edge_labels
from kubewright.language.syntax.parser import check_size, parse_trees
from kubewright.language.syntax.policies import check_policy
from kubewright.language.syntax.source import Errors
from kubewright.language.syntax.stability import check_stability
from kubewright.language.syntax.statement import Dialect, Statement
from kubewright.model.errors import KubewrightError, Unavailable
from kubewright.model.kinds import Kind
from kubewright.model.limits.pacing import run_paced
from kubewright.model.objects import Obj
from kubewright.model.reader import Reader

MAX_ERRORS = 20
_NO_PARAMETERS: Mapping[str, Any] = MappingProxyType({})
_PUBLISHING_PAUSES = (0.1, 0.2, 0.4, 0.8, 1.5, 2.0)
"""The server publishes a new CRD's schema about a second after it serves the kind."""
_CRDS = "customresourcedefinitions.apiextensions.k8s.io"


def _plan(context: CompileContext) -> None:
    context.program = Planner(context).run()


def _require_every_api(context: CompileContext) -> None:
    if context.catalog.unavailable and _needs_every_kind(context.statement):
        raise Unavailable(
            "nothing is written, since what uses an object cannot be known while these APIs "
            f"do not answer: {', '.join(context.catalog.unavailable)}"
        )


def _check_types(context: CompileContext) -> None:
    TypeChecker(context).run()


def _join_dotted_keys(context: CompileContext) -> None:
    if context.dotted_paths or context.dotted_templates:
        from kubewright.engine.compile.typecheck.dotted_keys import with_keys_joined

        context.tree = with_keys_joined(
            context.tree, context.dotted_paths, context.dotted_templates
        )
        _plan(context)


_TEXT_PASSES = (
    check_size,  # first, since the others recurse
    read_edge_labels,  # before binding, since it drops variables
    bind,
    check_stability,
    check_policy,
)
_CLUSTER_PASSES: tuple[Callable[[CompileContext], None], ...] = (
    _plan,  # before the types, since it works out the kinds of nodes that name none
    _require_every_api,
    _check_types,
    _join_dotted_keys,  # after the types, since only a schema tells where a key has dots
)


def parse(
    text: str, dialect: Dialect = Dialect.QUERY, errors: Errors | None = None
) -> list[Statement]:
    """Every statement of `text`. Without `errors`, raises a QueryError for the first one."""
    errors, statements = errors or Errors(), []
    for tree in parse_trees(text, dialect, errors):
        for text_pass in _TEXT_PASSES:
            text_pass(tree, dialect, errors)
        statements.append(Statement(tree))
    return statements


def _compile(context: CompileContext) -> Program:
    for cluster_pass in _CLUSTER_PASSES:
        cluster_pass(context)
    return replace(context.program, notices=context.notices, tree=context.tree)


def _needs_every_kind(statement: Statement) -> bool:
    """A write that rests on "nothing uses it", or on a path through any kind, must know of a CRD
    that was installed just now.
    """
    return statement.writes and (statement.has_paths or bool(absence_tests(statement.tree)))


async def compile_statement(
    statement: Statement,
    reader: Reader,
    custom: Sequence[CustomRelationship] = (),
    watched_kind: Kind | None = None,
    watched: Obj | None = None,
    parameters: Mapping[str, Any] = _NO_PARAMETERS,
) -> Program:
    """Raises the first error, but only after asking afresh: the reader's catalog may be old."""

    async def attempt(refresh: bool) -> Program:
        catalog = await reader.catalog(refresh=refresh)
        context = CompileContext(
            statement, catalog, reader, custom, watched_kind, watched, parameters, Errors()
        )
        return await run_paced(partial(_compile, context))

    try:
        return await attempt(refresh=_needs_every_kind(statement))
    except (MissingKind, SchemaMismatch, SchemaUnpublished):
        pass
    for pause in _PUBLISHING_PAUSES:
        try:
            return await attempt(refresh=True)
        except SchemaUnpublished:
            await asyncio.sleep(pause)
    return await attempt(refresh=True)


async def find_errors(
    text: str,
    reader: Reader,
    custom: Sequence[CustomRelationship] = (),
    dialect: Dialect = Dialect.QUERY,
    watched_kind: Kind | None = None,
) -> list[KubewrightError]:
    """Up to MAX_ERRORS, in the order written. A rule without its kind gets only the text passes."""
    errors, catalog = Errors(MAX_ERRORS), await reader.catalog()
    fatal: list[KubewrightError] = []
    try:
        for statement in parse(text, dialect, errors):
            if statement.tree.can_be_planned and (watched_kind or dialect is Dialect.QUERY):
                context = CompileContext(
                    statement, catalog, reader, custom, watched_kind, None, {}, errors
                )
                with suppress(NeedsWatched):
                    await run_paced(partial(_compile, context))
    except KubewrightError as error:
        fatal = [] if error in errors.found else [error]
    return [*sorted(errors.found, key=lambda each: (each.line, each.column)), *fatal]


async def check_ahead(
    statements: Sequence[Statement],
    reader: Reader,
    custom: Sequence[CustomRelationship] = (),
    parameters: Mapping[str, Any] = _NO_PARAMETERS,
) -> None:
    """Raises for an error in any statement of a script, so that none of them runs.

    Those after a statement that writes CRDs can be checked only when their turn comes.
    """
    for statement in statements:
        program = await compile_statement(statement, reader, custom, parameters=parameters)
        kinds = list(program.stated_kinds)
        kinds += [kind for node in program.nodes if node.names_kind for kind in node.kinds]
        if statement.writes and any(kind.resource == _CRDS for kind in kinds):
            return
