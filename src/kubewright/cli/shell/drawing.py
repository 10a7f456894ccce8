"""A result's objects and relationships, drawn as text. Nothing leaves this machine."""

from collections import defaultdict
from typing import NamedTuple

from kubewright.cli.output.formats import width_of
from kubewright.engine.execute.subgraph import Subgraph
from kubewright.model.objects import Ref
from kubewright.model.values.text import printable

MAX_OBJECTS = 200


class _Branch(NamedTuple):
    label: str
    rules: str
    below: list["_Branch"]


def draw(graph: Subgraph, *, left_to_right: bool) -> str:
    """As trees. An object that is reached again is marked, and not followed again."""
    if len(graph.nodes) > MAX_OBJECTS:
        return f"The graph has {len(graph.nodes):,} objects; at most {MAX_OBJECTS} are drawn."
    layout = _across if left_to_right else _down
    return "\n".join(line for tree in _trees(graph) for line in layout(tree))


def _trees(graph: Subgraph) -> list[_Branch]:
    ends: dict[Ref, dict[Ref, list[str]]] = defaultdict(dict)
    for start, end, rule in graph.edges:
        ends[start].setdefault(end, []).append(rule)
    reached = {end for each in ends.values() for end in each}
    several_namespaces = len({ref.namespace for ref in graph.nodes} - {""}) > 1
    drawn: set[Ref] = set()

    def grow(ref: Ref, rules: list[str]) -> _Branch:
        where = f" in {ref.namespace}" if several_namespaces and ref.namespace else ""
        label = printable(f"{ref.kind}/{ref.name}{where}")
        if ref in drawn:
            return _Branch(f"{label} (again)", printable(", ".join(rules)), [])
        drawn.add(ref)
        below = [grow(end, ends[ref][end]) for end in sorted(ends[ref], key=str)]
        return _Branch(label, printable(", ".join(rules)), below)

    roots_first = sorted(graph.nodes, key=reached.__contains__)
    return [grow(ref, []) for ref in roots_first if ref not in drawn]


def _across(branch: _Branch) -> list[str]:
    lines = []
    indent = " " * width_of(branch.label)
    for position, child in enumerate(branch.below, 1):
        is_last = position == len(branch.below)
        first, *rest = _across(child)
        if position == 1:
            lines.append(f"{branch.label} ─{'─' if is_last else '┬'}─ {first}")
        else:
            lines.append(f"{indent}  {'└' if is_last else '├'}─ {first}")
        lines += [f"{indent}  {' ' if is_last else '│'}  {line}" for line in rest]
    return lines or [branch.label]


def _down(branch: _Branch) -> list[str]:
    lines = [f"{branch.label}  [{branch.rules}]" if branch.rules else branch.label]
    for position, child in enumerate(branch.below, 1):
        is_last = position == len(branch.below)
        first, *rest = _down(child)
        lines.append(f"{'└' if is_last else '├'}─ {first}")
        lines += [f"{' ' if is_last else '│'}  {line}" for line in rest]
    return lines
