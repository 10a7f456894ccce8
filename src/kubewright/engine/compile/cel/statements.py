"""Translates a whole `validate` statement: its rows become nested comprehensions."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from kubewright.engine.compile.cel.expressions import CelScope
from kubewright.engine.compile.cel.operands import (
    NOTHING,
    PRINTABLE,
    Elements,
    Operand,
    field,
    first_of,
    literal,
    record,
    stored,
)
from kubewright.engine.compile.cel.text import MOST_COPIES, TOO_LONG, CelStep, Untranslatable
from kubewright.engine.compile.program import Program
from kubewright.engine.relationships.links import is_custom
from kubewright.language.syntax import nodes as s
from kubewright.language.values.basic import SHORTHANDS
from kubewright.model.kinds import Kind
from kubewright.model.schema.types import Schema

_LONGEST_INLINED = 200
_TEXT = Schema("string")
_TEXTS = Schema("object", rest=_TEXT)
_OTHER_OBJECTS = "it reads objects other than self and its Namespace"


class CelRow(NamedTuple):
    """There is one for each way through the steps."""

    steps: tuple[CelStep, ...]
    cells: Mapping[str, Operand]


def whole_object(root: Operand, kind: Kind | None = None) -> Operand:
    """With `.name` and `.namespace` at its top, as a node has them."""

    def find(key: Operand) -> Operand:
        if kind and key.literal in ("kind", "apiVersion"):
            fixed = literal(kind.name if key.literal == "kind" else kind.api_version)
            return first_of([(root.present, fixed)])
        return root.get("metadata").get(key) if key.literal in SHORTHANDS else root.get(key)

    return replace(record(find, root.present), kind=kind)


def _only(what: str, fields: Mapping[str, Operand]) -> Operand:
    def find(key: Operand) -> Operand:
        if key.literal not in fields:
            raise Untranslatable(f"of {what}, CEL has only {', '.join(fields)}")
        return fields[key.literal]

    return record(find)


def _namespace() -> Operand:
    fields = {"name": _TEXT, "labels": _TEXTS, "annotations": _TEXTS}
    metadata = stored("dyn(namespaceObject).metadata", Schema("object", fields))
    known = _only("a Namespace's metadata", {key: field(metadata, literal(key)) for key in fields})
    return whole_object(_only("a Namespace", {"metadata": known}))


def _request() -> Operand:
    groups = stored("dyn(request).userInfo", Schema("object", rest=Schema("array", rest=_TEXT)))
    listed = groups.get("groups")
    fields = {
        "operation": stored("request.operation", _TEXT),
        "user": stored('dyn(request).userInfo.?username.orValue("")', _TEXT),
        "groups": stored(f"({listed.present} ? {listed.text} : [])", listed.schema),
        "dryRun": stored("dyn(request).?dryRun.orValue(false)", Schema("boolean")),
    }
    return _only("a request", fields)


def rows_of(program: Program, judged: Operand, old: Operand = NOTHING) -> list[CelRow]:
    """With these as `self` and `oldSelf`. Raises Untranslatable."""
    try:
        return _rows_of(program, judged, old)
    except RecursionError:
        raise Untranslatable(TOO_LONG) from None


def _rows_of(program: Program, judged: Operand, old: Operand) -> list[CelRow]:
    assert program.watched and program.tree
    if any(node.kind.resource != "namespaces" for node in program.reads):
        raise Untranslatable(_OTHER_OBJECTS)
    given = {s.SELF: judged, s.OLD_SELF: old, s.REQUEST: _request()}
    tree = program.tree
    constants = {name: given[name] for name in tree.constants}
    translator = _Clauses(constants, program.watched)
    rows: list[_Way] = [((), CelScope(constants))]
    for clause in tree.clauses:
        rows = [
            ((*steps, *more), after)
            for steps, scope in rows
            for more, after in translator.after(clause, scope)
        ]
        if len(rows) > MOST_COPIES:
            raise Untranslatable(TOO_LONG)
    columns = program.columns
    return [
        CelRow(steps, {name: scope.variables[name] for name in columns})
        for steps, scope in rows
        if columns
    ]


_Way = tuple[tuple[CelStep, ...], CelScope]


class _Clauses(NamedTuple):
    constants: Mapping[str, Operand]
    kind: Kind

    def after(self, clause: s.Clause, scope: CelScope) -> Iterator[_Way]:
        match clause:
            case s.UnwindClause():
                items = scope.value(clause.source)
                if items.type == "array":
                    found = items.elements(scope.nesting)
                else:  # any other value gives one row, and null none
                    items.expect("UNWIND", *PRINTABLE, "object", "record", "null")
                    found = [Elements((CelStep(items.present),), items, scope.nesting)]
                for each in found:
                    yield each.steps, scope.within(each, clause.variable.name)
            case s.WithClause() | s.ReturnClause():
                steps, inner = self._projected(clause.projection, scope)
                if isinstance(clause, s.WithClause):
                    seen = inner._replace(variables={**scope.variables, **inner.variables})
                    steps += (CelStep(seen.condition(clause.where).true),)
                yield steps, inner
            case s.MatchClause(optional=False):
                for chain in clause.chains:
                    scope = self._matched(chain, scope)
                yield (CelStep(scope.condition(clause.where).true),), scope
            case _:
                raise Untranslatable("CEL has no optional match, subquery or union")

    def _projected(self, projection: s.Projection, scope: CelScope) -> _Way:
        if projection.distinct or projection.groups or projection.skip or projection.limit:
            raise Untranslatable("CEL has no DISTINCT, aggregate, SKIP or LIMIT")
        if projection.order:
            raise Untranslatable("CEL has no ORDER BY")
        steps, variables, nesting = [], dict(self.constants), scope.nesting
        for item in projection.items:
            value = scope._replace(nesting=nesting).value(item.expr)
            if value.type in PRINTABLE and len(value.or_null) > _LONGEST_INLINED:
                # A loop over one item is how CEL names a value.
                steps.append(CelStep(f"[{value.or_null}]", nesting.variable))
                named = Operand(value.type, nesting.variable, may_be_null=True, bits=value.bits)
                value, nesting = replace(named, literal=value.literal), nesting.bound()
            variables[item.column] = value
        return tuple(steps), scope._replace(variables=variables, nesting=nesting)

    def _matched(self, chain: s.Chain, scope: CelScope) -> CelScope:
        """Takes `(self)`, and the two usual ways to its Namespace."""
        judged = self.constants[s.SELF]
        own = [n for n in chain.nodes if scope.variables.get(n.slot) is judged]
        others = [node for node in chain.nodes if node not in own]
        if chain.edge_variables or any(node.kinds or node.properties for node in own):
            raise Untranslatable("CEL has no patterns")
        if len(chain.nodes) == len(own) == 1:
            return scope
        if len(others) != 1 or not self.kind.namespaced or others[0].slot in scope.variables:
            raise Untranslatable(_OTHER_OBJECTS)
        (node,) = others
        is_related = len(own) == 1 and not (node.properties or chain.edges[0].hops)
        if is_related and (chain.edges[0].types or is_custom(self.kind)):  # that may name another
            is_related = [each.value for each in chain.edges[0].types] == ["CONTAINS"]
        if len(node.kinds) != 1 or not (is_related if own else _names_own_namespace(node)):
            raise Untranslatable(_OTHER_OBJECTS)
        return scope._replace(variables={**scope.variables, node.slot: _namespace()})


def _names_own_namespace(node: s.NodePattern) -> bool:
    match node.properties.entries if node.properties else ():
        case [
            (s.Literal(value="name" | "metadata.name"), s.Path(base=s.Identifier() as base) as to)
        ]:
            return base.name == s.SELF and to.steps in (("namespace",), ("metadata", "namespace"))
    return False
