"""Which chains of a statement are connected, by a variable, a property or a condition.

A chain is a pattern such as `(a)->(b)`.

Chains that are not connected are matched one by one, and their rows are combined only where a
later clause needs several of them at once. This depends on what the statement says, and never on
how it is spelt.
"""

from collections.abc import Iterable

from msgspec import Struct, field

from kubewright.language.syntax import nodes as s


class ChainGroup(Struct, eq=False):
    """Chains of one MATCH that must be matched together, with the conditions on them."""

    chains: list[s.Chain]
    variables: set[str]
    """All that it binds or reads, except those that are the same in every row."""
    conditions: list[s.Expr] = field(default_factory=list)


def groups_of(clause: s.MatchClause, statement: s.StatementTree) -> list[ChainGroup]:
    """In the order written. A condition on none of the clause's chains holds for each group."""
    constants = _constants(statement)
    conditions = s.conjuncts(clause.where)
    by_chain = [
        (s.variables_in(chain) | {node.slot for node in chain.nodes}) - constants
        for chain in clause.chains
    ]
    by_condition = [s.variables_in(condition) - constants for condition in conditions]
    if clause.optional or not splits(statement) or s.is_random(clause):
        return [ChainGroup([*clause.chains], set().union(*by_chain, *by_condition), conditions)]
    component = _components([*by_chain, *by_condition])
    groups: dict[frozenset[str], ChainGroup] = {}
    for chain, names in zip(clause.chains, by_chain, strict=True):
        key = component[min(names)] if names else frozenset()
        groups.setdefault(key, ChainGroup([], set(key))).chains.append(chain)
    first = next(iter(groups.values()))
    for condition, names in zip(conditions, by_condition, strict=True):
        for group in [groups.get(component[min(names)], first)] if names else groups.values():
            group.conditions.append(condition)
            group.variables |= names
    return list(groups.values())


def splits(statement: s.StatementTree) -> bool:
    """Whether it may get by without every combination. A result of rows needs them all."""
    if statement.imports is not None:
        return False
    return statement.writes or bool(statement.returns and statement.returns.by_variable)


def counts_matches(statement: s.StatementTree, form: str) -> bool:
    """Whether a match that comes twice could change the outcome. `form` is that of a subquery."""
    if s.is_random(statement):
        return True
    projections = [
        clause.projection
        for clause in statement.clauses
        if isinstance(clause, s.WithClause | s.ReturnClause)
    ]
    if any(
        each.groups or ((each.skip or each.limit) and not _merges(each)) for each in projections
    ):
        return True
    if statement.returns:
        return not _merges(statement.returns) and form != "exists"
    return form == "count"


def _merges(projection: s.Projection) -> bool:
    return projection.distinct or projection.by_variable


def are_independent(statement: s.StatementTree) -> bool:
    """Whether RETURN lists each of several unconnected chains on its own.

    That takes a result of one list for each variable, and something returned from each chain.
    A later MATCH goes on from the rows so far, so a chain that is new there joins them all.
    """
    projection = statement.returns
    if projection is None or not projection.by_variable:
        return False
    constants = _constants(statement)
    matched: list[set[str]] = []
    ties = [sort_variables(projection, key) - constants for key in projection.order]
    for clause in statement.clauses:
        if isinstance(clause, s.MatchClause):
            earlier = set[str]().union(*matched)
            for group in groups_of(clause, statement):
                if not group.variables or (earlier and earlier.isdisjoint(group.variables)):
                    return False
                matched.append(group.variables)
        elif isinstance(clause, s.CreateClause):
            ties += (s.variables_in(chain) - constants for chain in clause.chains)
    component = _components([*matched, *ties])
    parts = {component[min(names)] for names in matched}
    returned = {item.variable for item in projection.items}
    return len(parts) > 1 and not returned & constants and all(part & returned for part in parts)


def sort_variables(projection: s.Projection, key: s.SortKey) -> set[str]:
    """The variables that a key of ORDER BY reads, itself or through the name of a column."""
    columns = {item.column: item for item in projection.items}
    return {
        variable
        for name in s.variables_in(key)
        for variable in (s.variables_in(columns[name]) if name in columns else [name])
    }


def _constants(statement: s.StatementTree) -> set[str]:
    return set(statement.constants)


def _components(ties: Iterable[set[str]]) -> dict[str, frozenset[str]]:
    """For each name, all the names that it is tied to, directly or not."""
    component: dict[str, frozenset[str]] = {}
    for tie in ties:
        touched = {component.get(name) or frozenset([name]) for name in tie}
        joined = frozenset[str]().union(*touched) if len(touched) != 1 else touched.pop()
        component |= dict.fromkeys(joined, joined)
    return component
