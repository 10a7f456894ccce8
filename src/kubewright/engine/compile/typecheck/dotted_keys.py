"""Rewrites `labels.app.kubernetes.io/name` so that one step holds the whole key."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import asdict, replace

from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.templates import parse_template
from kubewright.model.limits.pacing import pace


def with_keys_joined(
    statement: s.StatementTree,
    paths: Mapping[s.Path, Sequence[range]],
    templates: Mapping[s.Template, Sequence[int]],
) -> s.StatementTree:
    """A copy, since one statement may be planned for several kinds.

    For each path, the runs of steps to join; for each template, the offsets of the dots to keep.
    """

    def rewritten(node: Any) -> Any:
        if type(node) is tuple:
            items = tuple(map(rewritten, node))
            return node if all(new is old for new, old in zip(items, node, strict=True)) else items
        if not isinstance(node, s.Syntax):
            return node
        pace()
        if isinstance(node, s.Template):
            return _escaped(node, templates[node]) if node in templates else node
        parts = asdict(node)
        changes = {name: new for name, old in parts.items() if (new := rewritten(old)) is not old}
        copy = replace(node, **changes) if changes else node
        if isinstance(node, s.Path) and isinstance(copy, s.Path) and node in paths:
            return _joined(copy, paths[node])
        return copy

    joined: s.StatementTree = rewritten(statement)
    return joined


def _joined(path: s.Path, runs: Sequence[range]) -> s.Path:
    steps, spans = list(path.steps), list(path.spans)
    for run in reversed(runs):
        span = spans[run.start]._replace(end=spans[run.stop - 1].end)
        parts: list[Any] = []
        for step in steps[run.start : run.stop]:
            parts += [".", *(step.parts if isinstance(step, s.Text) else [step])]
        plain = all(isinstance(part, str) for part in parts)
        key = "".join(parts[1:]) if plain else s.Text(span, tuple(parts[1:]), is_name=True)
        steps[run.start : run.stop], spans[run.start : run.stop] = [key], [span]
    return replace(path, steps=tuple(steps), spans=tuple(spans))


def _escaped(template: s.Template, dots: Sequence[int]) -> s.Template:
    text = "".join("\\." if n in dots else each for n, each in enumerate(template.span.text))
    return replace(template, path=parse_template(text))
