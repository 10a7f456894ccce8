"""A few words that say what a query does, such as `delete failed pods`."""

import re

from kubewright.engine.compile.program import Program
from kubewright.language.syntax import nodes as s

_WORD = re.compile(r"[A-Za-z]{2,20}")


def words_for(program: Program) -> list[str]:
    """They tell of its first write. No value is among them if it could be a secret."""
    if not program.writes:
        return ["watch", *(each.kind.plural for each in program.reads[:1])]
    (verb, kind, name), nodes = program.writes[0], list(program.statement.tree.walk())
    if verb in ("CREATE", "MERGE"):
        return ["ensure", name, kind.name] if name else ["ensure", kind.plural]
    if verb in ("DELETE", "EVICT"):
        compared = (
            s.constant(e.right)
            for clause in nodes
            if isinstance(clause, s.MatchClause | s.WithClause) and not program.sensitive
            for e in s.conjuncts(clause.where)
            if isinstance(e, s.Compare) and e.operator == "="
        )
        states = [each for each in compared if isinstance(each, str) and _WORD.fullmatch(each)]
        return [verb, *states[:1], kind.plural]
    first = next(each for each in nodes if isinstance(each, s.Assignment))
    keys = [each for each in first.target.steps if isinstance(each, str)]
    return ["set" if first.value else "remove", kind.name, *keys[-1:]]
