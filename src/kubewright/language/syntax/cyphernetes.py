"""The parts of a statement that Cyphernetes 0.18 also runs, but to another effect."""

from collections.abc import Iterator

from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.statement import Statement
from kubewright.language.values.basic import Wildcard


def differences_in(statement: Statement) -> Iterator[str]:
    for node in statement.tree.walk():
        if meaning := _meaning_here(node):
            yield f"`{' '.join(node.span.text.split())}` {meaning}"


def _meaning_here(node: s.Syntax) -> str | None:
    match node:
        case s.IsNull() if "EXISTS" in node.span.text.upper().partition("(")[0]:
            return "is unknown to Cyphernetes, so this statement has never run"
        case s.IsNull(negated=False):
            return "is also true where the field is missing"
        case s.Compare(operator="<" | "<=" | ">" | ">=") if isinstance(s.constant(node.right), str):
            return "orders text, where Cyphernetes found no match"
        case s.PatternTest():
            return "looks in the object's own namespace, not in the default one"
        case s.Assignment() if any(isinstance(each, Wildcard) for each in node.target.steps):
            return "sets every item, where Cyphernetes set none"
    return None
