"""Reads the map in a node, as in `(:Pod {name: "a", app: "web"})`, without evaluating it."""

from collections.abc import Callable, Iterator
from typing import Any

from kubewright.language import messages as m
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import Span


def matched_properties(
    written: s.MapOf | None, report: Callable[[str, Span], None], above: str = ""
) -> Iterator[tuple[str, s.Expr, s.Expr]]:
    """Each property's role ("name", "namespace" or "label"), key and value."""
    for key, value in written.entries if written else ():
        path = above + (s.constant(key) or "")
        if path in ("name", "metadata.name", "namespace", "metadata.namespace"):
            yield path.removeprefix("metadata."), key, value
        elif path in ("metadata", "metadata.labels") and isinstance(value, s.MapOf):
            yield from matched_properties(value, report, path + ".")
        elif path.startswith("metadata.labels."):
            label = path.removeprefix("metadata.labels.")
            yield "label", s.Literal(key.span, label) if label else key, value
        elif above or isinstance(value, s.MapOf | s.ListOf):
            report(m.BAD_PROPERTY, spanning(key.span, value.span))
        else:
            yield "label", key, value


def naming_values(properties: s.MapOf | None) -> Iterator[s.Expr]:
    """The expressions that give a new object its name and namespace."""
    for key, value in properties.entries if properties else ():
        if s.constant(key) in ("name", "namespace", "metadata"):
            yield from naming_values(value) if isinstance(value, s.MapOf) else [value]


def fixed_name(properties: s.MapOf | None, default: str | None) -> str | None:
    """A new object's name, if the statement spells it out."""
    given = {s.constant(key): value for key, value in properties.entries} if properties else {}
    if "name" not in given and "metadata" in given:
        if not isinstance(metadata := given["metadata"], s.MapOf):
            return None
        given = {s.constant(key): value for key, value in metadata.entries}
    if None in given:  # a computed key may be `name`
        return None
    name = s.constant(given["name"]) if "name" in given else default
    return name if isinstance(name, str) else None


def namespace_value(properties: s.MapOf | None) -> s.Expr | None:
    """What gives a new object its namespace, or a computed map or key that may."""
    given = {s.constant(key): value for key, value in properties.entries} if properties else {}
    if "namespace" in given or None in given:
        return given.get("namespace") or properties
    metadata = given.get("metadata")
    return namespace_value(metadata) if isinstance(metadata, s.MapOf) else metadata


def spelt_out(value: s.Expr | None) -> Any:
    """A map's constants at any depth, with None for all else."""
    if isinstance(value, s.MapOf):
        return {s.constant(key): spelt_out(below) for key, below in value.entries}
    return s.constant(value)


def spanning(a: Span, b: Span) -> Span:
    return Span(a.source, min(a.start, b.start), max(a.end, b.end))
