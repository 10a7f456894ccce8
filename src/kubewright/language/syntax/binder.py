"""The pass that binds variables, and finds the other errors that need no cluster."""

from typing import assert_never

from kubewright.language import messages as m
from kubewright.language.functions.declaration import UNDECLARED
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import Errors, QueryError, Span
from kubewright.language.syntax.statement import Dialect
from kubewright.language.values.basic import BadValue, Wildcard
from kubewright.language.values.comparisons import compile_regex
from kubewright.language.values.times import StatementTime
from kubewright.model.errors import did_you_mean

Scope = dict[str, None]
"""Variable names, in the order of their binding."""


def bind(statement: s.StatementTree, dialect: Dialect, errors: Errors) -> None:
    """Also spells out each `*`, and records the variables that a rule gives the statement."""
    if dialect is not Dialect.QUERY:
        if statement.contexts or statement.explain:
            errors.add(QueryError(m.QUERY_ONLY, statement.span))
        if dialect is not Dialect.HANDLER or not _binds_self(statement):
            statement.constants = (s.SELF,)
    if dialect.is_policy:
        statement.constants += tuple(sorted({s.OLD_SELF, s.REQUEST} & _names_in(statement)))
    _Binder(statement, statement, dialect, errors).run(needs_effect=True)


def _binds_self(statement: s.StatementTree) -> bool:
    return any(
        (isinstance(node, s.NodePattern) and node.kind and node.slot == s.SELF)
        or (isinstance(node, s.Item) and node.alias == s.SELF)
        or (isinstance(node, s.UnwindClause) and node.variable.name == s.SELF)
        for node in statement.walk()
    )


def _names_in(node: s.Syntax) -> set[str]:
    return {each.name for each in node.walk() if isinstance(each, s.Identifier)}


def _columns(part: s.StatementTree) -> list[str]:
    return [item.column for item in part.returns.items] if part.returns else []


class _Binder:
    """Goes through the clauses of a statement, or of one `part` of a subquery in it, in order."""

    def __init__(
        self, statement: s.StatementTree, part: s.StatementTree, dialect: Dialect, errors: Errors
    ) -> None:
        self._statement = statement
        self._part = part
        self._dialect = dialect
        self._errors = errors
        self._watched: Scope = dict.fromkeys(statement.constants)
        self._scope = self._watched | dict.fromkeys(part.imports or ())
        self._constants = dict(self._scope if part.keeps_imports else self._watched)
        """The variables that WITH does not drop."""
        self._nodes = self._watched.keys() - {s.REQUEST}
        """The variables that surely hold objects."""
        self._unknown: set[str] = set()
        self._creating = False
        self._reshaped = part is not statement or dialect.is_policy
        self._stated: set[str] = set()
        """The variables that CREATE or MERGE has bound."""
        self._stated_before_wait: set[str] = set()
        self._changed: set[str] = set()
        """The other variables that a clause has written to."""

    def run(self, *, needs_effect: bool) -> None:
        for clause in self._part.clauses:
            self._clause(clause)
        last = self._part.clauses[-1]
        only_reads = isinstance(last, s.MatchClause | s.WithClause | s.UnwindClause)
        if needs_effect and (only_reads or (isinstance(last, s.CallClause) and last.columns)):
            self._report(m.DOES_NOTHING, last.span._replace(start=last.span.end))

    def _report(self, message: str, span: Span) -> None:
        self._errors.add(QueryError(message, span))

    def _reject(self, message: str, span: Span) -> None:
        """For an error that would mislead the later passes, and leaves the scope in doubt."""
        self._statement.can_be_planned = False
        self._report(message, span)

    def _clause(self, clause: s.Clause) -> None:
        self._creating = isinstance(clause, s.CreateClause) and not clause.merge
        self._reshaped |= isinstance(
            clause, s.WithClause | s.UnwindClause | s.CallClause | s.WaitClause
        )
        match clause:
            case s.MatchClause():
                self._match(clause)
            case s.UnwindClause():
                self._expr(clause.source, self._scope)
                self._declare(clause.variable)
            case s.WithClause():
                self._with(clause)
            case s.ReturnClause():
                self._return(clause.projection)
            case s.CallClause():
                self._call_clause(clause)
            case s.CreateClause():
                for chain in clause.chains:
                    self._create(chain)
            case s.SetClause():
                self._set(clause)
            case s.DeleteClause():
                for variable in clause.variables:
                    self._expr(variable, self._scope)
                    self._changed.add(variable.name)
            case s.WaitClause():
                self._wait(clause)
            case _:
                assert_never(clause)

    def _wait(self, clause: s.WaitClause) -> None:
        if self._dialect is Dialect.QUERY:
            self._report(m.WAIT_IN_QUERY, clause.span)
        elif self._part is not self._statement:
            self._report(m.WAIT_IN_SUBQUERY, clause.span)
        self._expr(clause.condition, self._scope)
        for name in sorted(s.variables_in(clause.condition) & self._changed):
            self._report(m.WAIT_ON_WRITTEN.format(name), clause.condition.span)
        self._stated_before_wait |= self._stated

    def _declare(self, variable: s.Identifier) -> None:
        if variable.name in self._scope:
            self._reject(m.ALREADY_BOUND.format(variable.name), variable.span)
        self._scope[variable.name] = None

    def _match(self, clause: s.MatchClause) -> None:
        nodes = [node for chain in clause.chains for node in chain.nodes]
        typed = self._scope | {node.slot: None for node in nodes if node.kind}
        for chain in clause.chains:
            self._chain(chain, typed)
        for node in nodes:
            if node.properties:
                self._in_pattern(node.properties, self._scope)
            if node.variable:
                self._scope[node.variable.name] = None
        self._nodes.update(node.slot for node in nodes)
        for variable in (each for chain in clause.chains for each in chain.edge_variables):
            self._declare(variable)
        if clause.where:
            self._expr(clause.where, self._scope)

    def _union(self, body: s.Union, scope: Scope, call: s.CallClause | None = None) -> None:
        """`call` is None for a subquery in an expression, which sees every variable."""
        for part in body.parts:
            part.constants, first = self._statement.constants, part.clauses[0]
            names = _names_in(part)
            if call and call.imported is None:
                part.keeps_imports, names = False, set()
                if isinstance(first, s.WithClause):
                    names = set(scope) if first.projection.star else _names_in(first)
            elif call and isinstance(call.imported, tuple):
                names = {variable.name for variable in call.imported}
            part.imports = tuple(name for name in scope if name in names)
            _Binder(self._statement, part, self._dialect, self._errors).run(needs_effect=bool(call))
        first_columns, *others = map(_columns, body.parts)
        for part, columns in zip(body.parts[1:], others, strict=True):
            if set(columns) != set(first_columns):
                listed = ", ".join(first_columns) or "none"
                self._reject(m.UNION_COLUMNS.format(listed), part.clauses[-1].span)

    def _call_clause(self, clause: s.CallClause) -> None:
        for variable in clause.imported if isinstance(clause.imported, tuple) else ():
            self._expr(variable, self._scope)
        self._union(clause.body, self._scope, clause)
        returns = clause.body.parts[0].returns
        if clause.is_whole_statement and not returns:
            self._reject(m.UNION_COLUMNS.format("none"), clause.span)
        for item in returns.items if returns else ():
            if not (item.alias or isinstance(item.expr, s.Identifier) or clause.is_whole_statement):
                self._reject(m.CALL_NEEDS_NAME, item.span)
            self._declare(s.Identifier(item.span, item.column))

    def _subquery(self, node: s.Subquery, scope: Scope) -> None:
        self._union(node.body, scope)
        for part in node.body.parts:
            if part.writes:
                self._reject(m.WRITE_IN_EXPRESSION, part.span)
            elif node.form == "collect" and len(_columns(part)) != 1:
                self._reject(m.COLLECT_NEEDS_A_COLUMN, part.clauses[-1].span)

    def _in_pattern(self, part: s.Syntax, scope: Scope, *, aggregates: bool = False) -> bool:
        """False if it names an unknown variable, which the planner would complain of again."""
        for expr in s.operands(part):
            self._expr(expr, scope, aggregates=aggregates)
        known = not self._unknown or s.variables_in(part) <= scope.keys()
        self._statement.can_be_planned &= known
        return known

    def _chain(self, chain: s.Chain, typed: Scope) -> None:
        kindless = [node.kind is None and node.slot not in typed for node in chain.nodes]
        for position, node in enumerate(chain.nodes):
            node.is_any_kind = kindless[position]
            if len(chain.nodes) == 1 and not (
                node.variable or chain.variable or self._part.imports is not None
            ):
                self._reject(m.LONE_NODE, node.span)
            stranded = len(chain.nodes) == 1 or (position > 0 and kindless[position - 1])
            if kindless[position] and stranded:
                hint = did_you_mean(node.slot, typed) if node.variable else ""
                return self._reject(m.NODE_NEEDS_KIND.format(hint), node.span)
        return None

    def _create(self, chain: s.Chain) -> None:
        new = [node for node in chain.nodes if node.kind or node.slot not in self._scope]
        kindless = [node for node in new if not node.kind]
        for node in kindless:
            if self._in_pattern(node, self._scope):
                self._reject(m.NEW_NEEDS_KIND, node.span)
        if not kindless and (len(new) != 1 or len(chain.nodes) > 2):
            self._reject(m.ONE_NEW_NODE, chain.span)
        if chain.variable or chain.shortest or any(e.variable or e.hops for e in chain.edges):
            self._reject(m.PLAIN_EDGE_FOR_NEW, chain.span)
        for node in chain.nodes:
            if len(node.kinds) > 1:
                self._reject(m.ONE_KIND_FOR_NEW, node.span)
            if node.properties:
                if node not in new:
                    self._report(m.MAP_ON_BOUND_NODE, node.span)
                self._expr(node.properties, self._scope)
        for node in new:
            if node.variable:
                self._declare(node.variable)
                self._nodes.add(node.slot)
                self._stated.add(node.slot)

    def _set(self, clause: s.SetClause) -> None:
        verb, owns = clause.verb, clause.verb != "SET"
        if owns and self._dialect is not Dialect.RECONCILE:
            self._report(m.KEEP_OUTSIDE_RECONCILE.format(verb), clause.span)
        for assignment in clause.assignments:
            target = assignment.target
            if not isinstance(target.base, s.Identifier):
                self._reject(m.TEMPLATE_AS_VARIABLE, target.span)
            else:
                self._note_written(target.base, verb)
            self._expr(target, self._scope)
            is_node = isinstance(target.base, s.Identifier) and target.base.name in self._nodes
            if is_node and not assignment.adds and (fault := m.unwritable(target.steps)):
                self._report(fault, target.span)
            if owns and any(isinstance(step, int | Wildcard) for step in target.steps):
                self._report(m.KEEP_IN_LIST.format(verb), target.span)
            if assignment.value:
                self._expr(assignment.value, self._scope)
            elif owns:
                self._report(m.KEEP_NEEDS_VALUE.format(verb), assignment.span)

    def _note_written(self, variable: s.Identifier, verb: str) -> None:
        """A rule often keeps its own object's status, and then waits on that object's spec."""
        name = variable.name
        if name in self._stated_before_wait:
            self._report(m.SET_AFTER_WAIT.format(name), variable.span)
        elif name not in self._stated and not (name == s.SELF and verb == "KEEP"):
            self._changed.add(name)

    def _with(self, clause: s.WithClause) -> None:
        self._projection(clause.projection)
        names: Scope = {}
        for item in clause.projection.items:
            if item.alias is None and not isinstance(item.expr, s.Identifier):
                self._reject(m.WITH_NEEDS_NAME, item.span)
            if item.column in names or (item.alias and item.alias in self._constants):
                self._reject(m.ALREADY_BOUND.format(item.column), item.span)
            names[item.column] = None
        visible = self._visible_after(clause.projection)
        self._scope = self._constants | names
        renamed = {item.alias for item in clause.projection.items}
        for variables in (self._stated, self._stated_before_wait, self._changed):
            variables &= self._scope.keys() - renamed
        self._nodes = self._watched.keys() - {s.REQUEST} | {
            item.column
            for item in clause.projection.items
            if isinstance(item.expr, s.Identifier) and item.expr.name in self._nodes
        }
        if clause.where:
            self._expr(clause.where, visible)

    def _return(self, projection: s.Projection) -> None:
        self._projection(projection)
        columns: set[str] = set()
        for item in () if projection.by_variable else projection.items:
            if item.column in columns:
                self._report(m.COLUMN_TWICE.format(item.column), item.span)
            columns.add(item.column)

    def _projection(self, projection: s.Projection) -> None:
        if projection.star:
            span = projection.span._replace(end=projection.span.start + 1)
            named = {item.column for item in projection.items} | self._constants.keys()
            every = [name for name in self._scope if name not in named]
            stars = tuple(s.Item(span, s.Identifier(span, name), None) for name in every)
            projection.items = stars + projection.items
        for item in projection.items:
            self._expr(item.expr, self._scope, aggregates=True)
        plain = all(item.variable in self._nodes | self._unknown for item in projection.items)
        projection.by_variable = plain and not (self._reshaped or projection.distinct)
        merging = [item for item in projection.items if s.aggregates_in(item)]
        projection.groups = bool(merging) and not projection.by_variable
        if projection.groups:
            keys = [item.expr for item in projection.items if item not in merging]
            spellings = {key.span.text for key in keys if not isinstance(key, s.Identifier)}
            known = self._constants | {
                key.name: None for key in keys if isinstance(key, s.Identifier)
            }
            for item in merging:
                self._grouped(item.expr, spellings, known)
        visible = self._visible_after(projection)
        for key in projection.order:
            if projection.item_for(key) is None:
                self._expr(key.expr, visible)
        for count in (projection.skip, projection.limit):
            if count:
                self._expr(count, self._constants)
                value = s.constant(count)
                if isinstance(count, s.Literal) and (type(value) is not int or value < 0):
                    self._report(m.BAD_PAGING, count.span)

    def _visible_after(self, projection: s.Projection) -> Scope:
        """For ORDER BY and WHERE: the earlier variables too, unless rows were merged."""
        merged = projection.distinct or projection.groups
        columns: Scope = {item.column: None for item in projection.items}
        return (self._constants if merged else self._scope) | columns

    def _grouped(self, node: s.Syntax, keys: set[str], known: Scope) -> None:
        """Beside an aggregate, only what is the same for the whole group has a value."""
        if isinstance(node, s.Aggregate | s.Total):
            return
        if node.span.text in keys or (isinstance(node, s.Call) and node.function is UNDECLARED):
            return
        if isinstance(node, s.Identifier) and node.name not in known.keys() | self._unknown:
            self._report(m.VARIES_IN_GROUP.format(node.name), node.span)
        if isinstance(node, s.Union):
            for name in sorted(s.variables_in(node) - known.keys()):
                self._report(m.VARIES_IN_GROUP.format(name), node.span)
            return
        for child in node.children():
            self._grouped(child, keys, known | dict.fromkeys(s.bound_for(node, child)))

    def _expr(self, node: s.Expr, scope: Scope, *, aggregates: bool = False) -> None:
        match node:
            case s.Identifier():
                if node.name not in scope:
                    self._unknown_variable(node, scope)
            case s.Parameter():
                if self._dialect is not Dialect.QUERY:
                    self._report(m.PARAMETER_IN_RULE, node.span)
            case s.Aggregate() | s.Total():
                if not aggregates:
                    self._report(m.MISPLACED_AGGREGATE, node.span)
                aggregates = False
            case s.Call():
                self._call(node)
            case s.Compare(operator="=~", right=s.Literal(value=str(pattern))):
                try:
                    compile_regex(pattern)
                except BadValue as error:
                    self._report(error.describe(), node.right.span)
            case s.PatternTest(chain=chain):
                if not any(each.variable for each in chain.nodes):
                    self._reject(m.UNBOUND_PATTERN, node.span)
                elif self._in_pattern(chain, scope, aggregates=aggregates):
                    self._chain(chain, scope)
                    for edge in (each for each in chain.edges if each.variable):
                        self._reject(m.ALREADY_BOUND.format(edge.slot), edge.span)
                return
            case s.Subquery():
                self._subquery(node, scope)
            case s.Comprehension() | s.Reduce():
                if taken := self._watched.keys() & s.own_variables(node):
                    self._reject(m.ALREADY_BOUND.format(min(taken)), node.span)
                for part in s.operands(node):
                    own = dict.fromkeys(sorted(s.bound_for(node, part)))
                    self._expr(part, scope | own, aggregates=aggregates and not own)
                return
            case s.Literal() | s.Template() | s.Text() | s.ListOf() | s.MapOf() | s.Path():
                pass
            case s.Not() | s.And() | s.Or() | s.Compare() | s.IsNull() | s.Arithmetic() | s.Case():
                pass
            case _:
                assert_never(node)
        for operand in s.operands(node):
            self._expr(operand, scope, aggregates=aggregates)

    def _unknown_variable(self, variable: s.Identifier, scope: Scope) -> None:
        """Once for each name, since the typo may be where it was bound."""
        name = variable.name
        if name not in self._unknown and self._statement.can_be_planned:
            message = m.NO_SELF if name == s.SELF else m.unknown_variable(name, scope)
            self._report(message, variable.span)
        self._unknown.add(name)

    def _call(self, call: s.Call) -> None:
        function = call.function
        if function is UNDECLARED:
            self._report(m.unknown_function(call.span.text.partition("(")[0].strip()), call.span)
        elif not function.accepts(len(call.arguments)):
            self._report(m.argument_count(function.name, function), call.span)
        elif function.purity == "random":
            if self._dialect is Dialect.RECONCILE and not self._creating:
                self._report(m.RANDOM_IN_RECONCILE.format(function.name), call.span)
        elif function.purity == "cluster" or function.may_be_large:
            pass
        elif all(isinstance(argument, s.Literal) for argument in call.arguments):
            try:
                function.call(
                    StatementTime(0), [s.constant(argument) for argument in call.arguments]
                )
            except BadValue as error:
                self._report(error.describe(), call.span)
