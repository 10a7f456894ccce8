"""Tells whether a query could run as a rule, once for each object of a kind."""

from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.statement import Statement


def per_object_node(statement: Statement) -> tuple[str, str] | None:
    """The first node's variable and kind, if taking its objects one at a time means the same."""
    first = statement.tree.clauses[0]
    if not isinstance(first, s.MatchClause) or first.optional or len(first.chains) > 1:
        return None
    if first.chains[0].variable or len(first.chains[0].nodes[0].kinds) > 1:
        return None
    for clause in statement.tree.walk():
        match clause:
            case s.WithClause(projection=p) if p.groups or p.distinct or p.skip or p.limit:
                return None
            case s.CreateClause(chains=chains) if any(len(chain.nodes) == 1 for chain in chains):
                return None  # several objects' runs might state the same one
    nodes = first.chains[0].nodes
    keys = {s.constant(key) for n in nodes if n.properties for key, _ in n.properties.entries}
    if keys & {"name", "namespace", "metadata"} or not (nodes[0].variable and nodes[0].kind):
        return None
    return nodes[0].variable.span.text, s.constant(nodes[0].kind)
