"""Compiles a WITH or RETURN, with the keys under which Cyphernetes' results hold each value."""

from kubewright.engine.compile.chains import are_independent, sort_variables
from kubewright.engine.compile.steps import Ordering, ProjectStep, ResultColumn
from kubewright.language.aggregation import aggregator
from kubewright.language.evaluator import Expression
from kubewright.language.syntax import nodes as s
from kubewright.language.values.basic import Wildcard


def project_step(clause: s.WithClause | s.ReturnClause, statement: s.StatementTree) -> ProjectStep:
    projection = clause.projection
    is_last = isinstance(clause, s.ReturnClause)
    by_variable = is_last and projection.by_variable
    columns = [
        ResultColumn(
            item.column,
            Expression(item.expr),
            {each.span.start: aggregator(each) for each in s.aggregates_in(item)},
            item.variable,
            isinstance(item.expr, s.Identifier),
            _document_keys(item, statement) if by_variable else [],
        )
        for item in projection.items
    ]
    totals = {column.name for column in columns if column.aggregates}
    order = [
        Ordering(
            Expression(key.expr),
            None if (position := projection.item_for(key)) is None else columns[position],
            key.descending,
            sort_variables(projection, key),
            by_variable and bool(s.aggregates_in(key) or s.variables_in(key) & totals),
        )
        for key in projection.order
    ]
    where = clause.where if isinstance(clause, s.WithClause) else None
    return ProjectStep(
        columns,
        order,
        Expression.of(projection.skip),
        Expression.of(projection.limit),
        Expression.of(where),
        projection.distinct,
        projection.groups,
        by_variable,
        independent=is_last and are_independent(statement),
    )


def _document_keys(item: s.Item, statement: s.StatementTree) -> list[str]:
    """An index stays in its key: `ports[0]`."""
    if not item.alias and isinstance(item.expr, s.Total):
        return [_total_key(item.expr, statement)]
    if item.alias or not isinstance(item.expr, s.Path):
        return [item.alias or "$"]
    keys: list[str] = []
    for step in item.expr.steps:
        if isinstance(step, str):
            keys.append(step)
        else:
            index = step.value if isinstance(step, Wildcard) else f"[{step}]"
            keys.append((keys.pop() if keys else "$") + index)
    return keys


def _total_key(total: s.Total, statement: s.StatementTree) -> str:
    name, path = total.function.name, total.argument.span.text
    matches = (clause for clause in statement.clauses if isinstance(clause, s.MatchClause))
    nodes = [node for clause in matches for chain in clause.chains for node in chain.nodes]
    typed = {node.slot for node in nodes if node.kind}
    if any(node.slot not in typed for node in nodes):
        return f"{name}_{path.replace('.', '_')}"
    return f"{name}:{path}" + (".$" if total.argument is total.variable else "")
