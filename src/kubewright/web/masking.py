"""Hides Secret values where they are read, so that no expression can bring them out."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from kubewright.graph.custom_rules import CustomRule
from kubewright.graph.overlay import Overlay
from kubewright.graph.planner import make_plan
from kubewright.language import syntax as s
from kubewright.model.fields import Tree
from kubewright.model.objects import Obj, annotations_of
from kubewright.model.patches import merge_patch
from kubewright.model.reader import Index, Reader, Selection, Table

HIDDEN = "(hidden)"
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_VALUES = (("data",), ("metadata", "annotations", _LAST_APPLIED))


class Masked(Overlay):
    """Shows each Secret with its keys, and a placeholder for each value."""

    def __init__(self, base: Reader) -> None:
        super().__init__(base, {})

    async def open(self, selection: Selection) -> Table:
        table = await super().open(selection)
        return _MaskedTable(table) if selection.kind.resource == "secrets" else table


class _MaskedTable:
    def __init__(self, base: Table) -> None:
        self._base = base

    def all(self) -> Sequence[Obj]:
        return list(map(_masked, self._base.all()))

    def find(self, index: Index, key: Hashable) -> Sequence[Obj]:
        return list(map(_masked, self._base.find(index, key)))


def _masked(secret: Obj) -> Obj:
    if secret.get("data"):
        secret = secret | {"data": dict.fromkeys(secret["data"], HIDDEN)}
    if _LAST_APPLIED in annotations_of(secret):
        secret = merge_patch(secret, {"metadata": {"annotations": {_LAST_APPLIED: HIDDEN}}})
    return secret


async def computes_with_values(
    statement: s.Statement, reader: Reader, custom: Sequence[CustomRule]
) -> bool:
    """Whether it does more than return them, and so would go wrong on placeholders.

    With WITH in the place of RETURN, a plan needs just the values that something looks inside.
    """
    *clauses, last = statement.clauses
    assert isinstance(last, s.Return)
    passing_on = replace(statement, clauses=(*clauses, s.With(last.span, last.projection, None)))
    plan = await make_plan(passing_on, reader, custom)
    return any(
        _needs_value(fields.tree, path)
        for kind, fields in plan.fields.items()
        if kind.resource == "secrets"
        for path in _VALUES
    )


def _needs_value(tree: Tree, path: Sequence[str]) -> bool:
    if tree is None:
        return True
    return _needs_value(tree.get(path[0], {}), path[1:]) if path else None in tree.values()
