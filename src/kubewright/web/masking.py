"""Hides Secret values where they are read, so that no expression can bring them out."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

from kubewright.engine.compile.compiler import make_plan
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.language.syntax import nodes as s
from kubewright.model.fields import Tree
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj
from kubewright.model.overlay import Overlay
from kubewright.model.reader import Index, Reader, Selection, Table
from kubewright.model.sensitivity import is_sensitive, redacted, sensitive_fields

HIDDEN = "(hidden)"


class Masked(Overlay):
    """Shows each Secret with its keys, and a placeholder for each value."""

    def __init__(self, base: Reader) -> None:
        super().__init__(base, {})

    async def open(self, selection: Selection) -> Table:
        table = await super().open(selection)
        return _MaskedTable(table, selection.kind) if is_sensitive(selection.kind) else table


class _MaskedTable:
    def __init__(self, base: Table, kind: Kind) -> None:
        self._base = base
        self._masked = partial(redacted, kind, placeholder=HIDDEN)

    def all(self) -> Sequence[Obj]:
        return list(map(self._masked, self._base.all()))

    def find(self, index: Index, key: Hashable) -> Sequence[Obj]:
        return list(map(self._masked, self._base.find(index, key)))


async def computes_with_values(
    statement: s.Statement, reader: Reader, custom: Sequence[CustomRelationship]
) -> bool:
    """Whether it does more than return them, or write them as values.

    Such a read would go wrong on placeholders, and such a write could put them in a name or a
    key, which even a concealed diff shows.
    """
    steering = replace(statement, clauses=tuple(map(_without_cargo, statement.clauses)))
    plan = await make_plan(steering, reader, custom)
    return any(
        _needs_value(fields.tree, field.path)
        for kind, fields in plan.fields.items()
        for field in sensitive_fields(kind)
        if not field.write_only
    )


def _without_cargo(clause: s.Clause) -> s.Clause:
    """The clause without the values that it only carries. WITH looks inside none of its items."""
    match clause:
        case s.ReturnClause():
            return s.WithClause(clause.span, clause.projection, None)
        case s.SetClause():
            computed = (
                replace(each, value=None)
                for each in clause.assignments
                if any(isinstance(step, s.Expr) for step in each.target.steps)
            )
            return replace(clause, assignments=tuple(computed))
        case s.CreateClause():
            chains = (replace(c, nodes=tuple(map(_only_named, c.nodes))) for c in clause.chains)
            return replace(clause, chains=tuple(chains))
    return clause


def _only_named(node: s.NodePattern) -> s.NodePattern:
    return replace(node, properties=node.properties and _naming(node.properties))


def _naming(properties: s.MapOf) -> s.MapOf:
    entries = (
        (key, _naming(value) if isinstance(value, s.MapOf) else value)
        for key, value in properties.entries
        if s.constant(key) in ("name", "namespace", "metadata")
    )
    return replace(properties, entries=tuple(entries))


def _needs_value(tree: Tree, path: Sequence[str]) -> bool:
    if tree is None:
        return True
    return _needs_value(tree.get(path[0], {}), path[1:]) if path else None in tree.values()
