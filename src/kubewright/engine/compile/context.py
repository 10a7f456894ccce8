"""What the compiler's passes share while they compile one statement for one cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kubewright.engine.compile.program import Program
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import Errors, QueryError, Span
from kubewright.language.syntax.statement import Statement
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj
from kubewright.model.reader import Reader

UNRESOLVED = Kind("unresolved.invalid", "v1", "Unresolved", "unresolved")
"""Stands in for a kind that was reported as an error. It has every field and relationship."""


@dataclass(eq=False, repr=False)
class CompileContext:
    """The inputs, and then what each pass leaves for the later ones."""

    statement: Statement
    catalog: Catalog
    reader: Reader
    custom: Sequence[CustomRelationship]
    watched_kind: Kind | None
    watched: Obj | None
    parameters: Mapping[str, Any]
    errors: Errors

    def __post_init__(self) -> None:
        self.tree = self.statement.tree
        self.program: Program
        self.bindings: dict[s.MatchClause | s.Chain, dict[str, tuple[Kind, ...]]] = {}
        """From planning: the kinds that each MATCH, and each chain of a CREATE, gives variables."""
        self.ends: dict[s.Identifier, set[Kind]] = {}
        """And, by the variable of each edge or path, the kinds of the objects in it."""
        self.dotted_paths: dict[s.Path, list[range]] = {}
        self.dotted_templates: dict[s.Template, list[int]] = {}
        """From the type check: where dots belong to a key, as `with_keys_joined` takes them."""
        self.notices = list(dict.fromkeys(self.tree.notices))

    def report(self, message: str, span: Span) -> None:
        self.errors.add(QueryError(message, span))
