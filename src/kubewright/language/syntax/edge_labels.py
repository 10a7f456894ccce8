"""The pass that decides which parts of an edge's label, `-[r:TYPE]->`, have a meaning.

Cyphernetes ignores labels, so its queries may repeat a variable or make up a type. A variable
that nothing reads is dropped here, and so is a type that Kubewright does not define.
"""

from kubewright.language import messages as m
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import Errors, QueryError
from kubewright.language.syntax.statement import Dialect
from kubewright.language.values.graph import EDGE_TYPES
from kubewright.model.errors import did_you_mean


def read_edge_labels(statement: s.StatementTree, dialect: Dialect, errors: Errors) -> None:
    nodes = list(statement.walk())
    chains = [each for each in nodes if isinstance(each, s.Chain) and each.edges]
    if not chains:
        return
    labels = {edge.variable for chain in chains for edge in chain.edges}
    read = {each.name for each in nodes if isinstance(each, s.Identifier) and each not in labels}
    for each in nodes:
        if isinstance(each, s.NodePattern | s.UnwindClause) and each.variable:
            read.discard(each.variable.name)
    for chain in chains:
        for edge in chain.edges:
            if edge.variable and edge.variable.name not in read:
                edge.variable = None
            # Cyphernetes has none of these forms, so there is no meaning of its own to keep.
            is_strict = bool(edge.hops or edge.variable or chain.variable or chain.shortest)
            _read_types(edge, statement, errors, is_strict=is_strict or len(edge.types) > 1)
            if edge.has_map and (is_strict or edge.types):
                errors.add(QueryError(m.MAP_ON_EDGE, edge.span))


def _read_types(
    edge: s.EdgePattern, statement: s.StatementTree, errors: Errors, *, is_strict: bool
) -> None:
    defined = []
    for each in edge.types:
        name = str(each.value)
        if name.upper() in EDGE_TYPES:
            defined.append(s.Literal(each.span, name.upper()))
        elif is_strict:
            errors.add(
                QueryError(m.UNKNOWN_EDGE_TYPE.format(name, ", ".join(EDGE_TYPES)), each.span)
            )
        elif did_you_mean(name, EDGE_TYPES):
            statement.notices += (m.IGNORED_EDGE_TYPE.format(name, ", ".join(EDGE_TYPES)),)
    edge.types = tuple(defined)
