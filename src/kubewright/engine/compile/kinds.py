"""Resolves the kinds that a statement names."""

from kubewright.engine.compile.context import UNRESOLVED, CompileContext
from kubewright.language import messages as m
from kubewright.language.environment import Env
from kubewright.language.evaluator import compiled
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import QueryError
from kubewright.language.values.times import StatementTime
from kubewright.model.errors import AmbiguousKind, UnknownKind
from kubewright.model.kinds import Kind


class MissingKind(QueryError):
    """The statement names a kind that the cluster does not serve, or not yet."""


class NeedsWatched(Exception):
    """A template stands as a kind, so it cannot be compiled without the watched object."""


def resolve_kind(written: s.Literal | s.Text, context: CompileContext) -> Kind:
    if isinstance(written, s.Text) and context.watched is None:
        raise NeedsWatched
    try:
        env = Env(StatementTime(0), watched=context.watched, conceal=True)
        return context.catalog.resolve(compiled(written)({}, env))
    except UnknownKind as error:
        message = str(error) if isinstance(written, s.Literal) else m.TEMPLATE_NAMES_NO_KIND
        missing = MissingKind(message, written.span)
        missing.__cause__ = error
        context.errors.add(missing)
    except AmbiguousKind as error:
        context.report(str(error), written.span)
    return UNRESOLVED
