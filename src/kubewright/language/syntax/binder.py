"""Finds the faults that need no cluster. A statement that has one never runs at all."""

from collections.abc import Sequence

from kubewright.language.functions.aggregates import AGGREGATES
from kubewright.language.functions.scalars import FUNCTIONS
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import QueryError, Span
from kubewright.language.values.basic import BadValue
from kubewright.language.values.comparisons import compile_regex
from kubewright.language.values.times import StatementTime
from kubewright.model.errors import did_you_mean

Scope = dict[str, None]
"""Variable names, in the order of their binding."""


def check(statement: s.Statement, dialect: s.Dialect) -> None:
    """Also spells out each `*`, and records whether `self` is the watched object."""
    if dialect is not s.Dialect.QUERY:
        if statement.contexts or statement.explain:
            raise QueryError("IN and EXPLAIN work in a query, not in a rule", statement.span)
        statement.has_self = dialect is not s.Dialect.HANDLER or not _binds_self(statement)
    checker = _Checker(dialect, statement.has_self)
    for clause in statement.clauses:
        checker.clause(clause)
    last = statement.clauses[-1]
    if isinstance(last, s.MatchClause | s.WithClause | s.UnwindClause):
        end = last.span._replace(start=last.span.end)
        raise QueryError("the statement does nothing; end it with RETURN or a write", end)


def check_target(steps: Sequence[object], span: Span) -> None:
    """Computed steps are checked again once they have values."""
    match steps:
        case (
            ["name" | "namespace" | "kind" | "apiVersion", *_]
            | ["metadata"]
            | ["metadata", "name" | "namespace" | "uid" | "resourceVersion", *_]
        ):
            raise QueryError("this field identifies the object and cannot change", span)


def _binds_self(statement: s.Statement) -> bool:
    return any(
        (isinstance(node, s.NodePattern) and node.kind and node.slot == s.SELF)
        or (isinstance(node, s.Item) and node.alias == s.SELF)
        or (isinstance(node, s.UnwindClause) and node.variable.name == s.SELF)
        for node in statement.walk()
    )


class _Checker:
    def __init__(self, dialect: s.Dialect, has_self: bool) -> None:
        self._dialect = dialect
        self._lasting: Scope = {s.SELF: None} if has_self else {}
        self._scope = dict(self._lasting)
        self._creating = False
        self._reshaped = False

    def clause(self, clause: s.Clause) -> None:
        self._creating = isinstance(clause, s.CreateClause) and not clause.merge
        self._reshaped |= isinstance(clause, s.WithClause | s.UnwindClause)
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
            case s.CreateClause():
                for chain in clause.chains:
                    self._create(chain)
            case s.SetClause():
                self._set(clause)
            case s.DeleteClause():
                for variable in clause.variables:
                    self._expr(variable, self._scope)

    def _declare(self, variable: s.Identifier) -> None:
        if variable.name in self._scope:
            raise QueryError(f"{variable.name} is already bound", variable.span)
        self._scope[variable.name] = None

    def _match(self, clause: s.MatchClause) -> None:
        nodes = [node for chain in clause.chains for node in chain.nodes]
        typed = self._scope | {node.slot: None for node in nodes if node.kind}
        for chain in clause.chains:
            self._chain(chain, typed)
        for node in nodes:
            if node.properties:
                self._expr(node.properties, self._scope)
            if node.variable:
                self._scope[node.variable.name] = None
        if clause.where:
            self._expr(clause.where, self._scope)

    def _chain(self, chain: s.Chain, typed: Scope) -> None:
        kindless = [node.kind is None and node.slot not in typed for node in chain.nodes]
        for position, node in enumerate(chain.nodes):
            if len(chain.nodes) == 1 and not node.variable:
                raise QueryError("a node on its own needs a variable, as in (p:Pod)", node.span)
            stranded = len(chain.nodes) == 1 or (position > 0 and kindless[position - 1])
            if kindless[position] and stranded:
                hint = did_you_mean(node.slot, typed) if node.variable else ""
                raise QueryError(
                    f"this node needs a kind, or a neighbour with one{hint}", node.span
                )

    def _create(self, chain: s.Chain) -> None:
        new = [node for node in chain.nodes if node.kind or node.slot not in self._scope]
        for node in new:
            if node.variable and not node.kind:
                self._expr(node.variable, self._scope)
            if not node.kind:
                raise QueryError("a new object needs a kind", node.span)
        if len(new) != 1 or len(chain.nodes) > 2:
            message = "write one new node, alone or next to one that is already bound"
            raise QueryError(message, chain.span)
        for node in chain.nodes:
            if node.properties:
                if node is not new[0]:
                    raise QueryError("a bound node takes no map here; use SET", node.span)
                self._expr(node.properties, self._scope)
        if new[0].variable:
            self._declare(new[0].variable)

    def _set(self, clause: s.SetClause) -> None:
        if clause.keep and self._dialect is not s.Dialect.RECONCILE:
            raise QueryError("KEEP works only in a rule's reconcile; use SET", clause.span)
        for assignment in clause.assignments:
            target = assignment.target
            if not isinstance(target.base, s.Identifier):
                raise QueryError("a template cannot name a variable", target.span)
            self._expr(target, self._scope)
            check_target(target.steps, target.span)
            if clause.keep and any(isinstance(step, int | s.Wildcard) for step in target.steps):
                raise QueryError("KEEP owns fields of maps, not elements of lists", target.span)
            if assignment.value:
                self._expr(assignment.value, self._scope)
            elif clause.keep:
                raise QueryError("KEEP needs a value; REMOVE removes a field", assignment.span)

    def _with(self, clause: s.WithClause) -> None:
        self._projection(clause.projection)
        names: Scope = {}
        for item in clause.projection.items:
            if item.alias is None and not isinstance(item.expr, s.Identifier):
                raise QueryError("in WITH, an expression needs a name: add AS ...", item.span)
            if item.column in names or (item.alias and item.alias in self._lasting):
                raise QueryError(f"{item.column} is already bound", item.span)
            names[item.column] = None
        visible = self._visible_after(clause.projection)
        self._scope = self._lasting | names
        if clause.where:
            self._expr(clause.where, visible)

    def _return(self, projection: s.Projection) -> None:
        self._projection(projection)
        columns: set[str] = set()
        for item in () if projection.by_variable else projection.items:
            if item.column in columns:
                raise QueryError(f"there are two columns named {item.column}", item.span)
            columns.add(item.column)

    def _projection(self, projection: s.Projection) -> None:
        if projection.star:
            span = projection.span._replace(end=projection.span.start + 1)
            named = {item.column for item in projection.items} | self._lasting.keys()
            every = [name for name in self._scope if name not in named]
            stars = tuple(s.Item(span, s.Identifier(span, name), None) for name in every)
            projection.items = stars + projection.items
        for item in projection.items:
            self._expr(item.expr, self._scope, aggregates=True)
        plain = all(item.variable for item in projection.items)
        projection.by_variable = plain and not (self._reshaped or projection.distinct)
        merging = [item for item in projection.items if s.aggregates_in(item)]
        projection.groups = bool(merging) and not projection.by_variable
        if projection.groups:
            keys = [item.expr for item in projection.items if item not in merging]
            spellings = {key.span.text for key in keys if not isinstance(key, s.Identifier)}
            known = self._lasting | {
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
                self._expr(count, self._lasting)
                value = s.constant(count)
                if isinstance(count, s.Literal) and (type(value) is not int or value < 0):
                    raise QueryError("SKIP and LIMIT take a whole number, 0 or more", count.span)

    def _visible_after(self, projection: s.Projection) -> Scope:
        """For ORDER BY and WHERE: the earlier variables too, unless rows were merged."""
        merged = projection.distinct or projection.groups
        columns: Scope = {item.column: None for item in projection.items}
        return (self._lasting if merged else self._scope) | columns

    def _grouped(self, node: s.Syntax, keys: set[str], known: Scope) -> None:
        """Beside an aggregate, only what is the same for the whole group has a value."""
        if isinstance(node, s.Aggregate | s.Total):
            return
        if node.span.text in keys:
            return
        if isinstance(node, s.Identifier) and node.name not in known:
            message = f"{node.name} varies within a group; list it beside the aggregate"
            raise QueryError(message, node.span)
        if isinstance(node, s.Comprehension):
            known = known | {node.variable: None}
        for child in node.children():
            self._grouped(child, keys, known)

    def _expr(self, node: s.Syntax, scope: Scope, *, aggregates: bool = False) -> None:
        match node:
            case s.Identifier(name=name) if name not in scope:
                raise QueryError(_unknown_variable(name, scope), node.span)
            case s.Parameter() if self._dialect is not s.Dialect.QUERY:
                raise QueryError("a rule has no parameters; use self", node.span)
            case s.Aggregate() | s.Total():
                if not aggregates:
                    message = "an aggregate belongs in the items of RETURN or WITH, unnested"
                    raise QueryError(message, node.span)
                aggregates = False
            case s.Call():
                self._call(node)
            case s.Compare(operator="=~", right=s.Literal(value=str(pattern))):
                try:
                    compile_regex(pattern)
                except BadValue as error:
                    raise QueryError(error.describe(), node.right.span) from None
            case s.PatternTest(chain=chain):
                if not any(each.variable for each in chain.nodes):
                    raise QueryError("a pattern here must name a bound variable", node.span)
            case s.Comprehension():
                if node.variable in self._lasting:
                    raise QueryError(f"{node.variable} is already bound", node.span)
                self._expr(node.source, scope, aggregates=aggregates)
                for part in (node.where, node.result):
                    if part:
                        self._expr(part, scope | {node.variable: None})
                return
        for child in node.children():
            self._expr(child, scope, aggregates=aggregates)
        if isinstance(node, s.PatternTest):
            self._chain(node.chain, scope)

    def _call(self, call: s.Call) -> None:
        function = FUNCTIONS.get(call.name)
        if function is None:
            written = call.span.text.partition("(")[0].strip()
            known = [*(each.name for each in FUNCTIONS.values()), *AGGREGATES, "exists"]
            raise QueryError(f"unknown function {written}{did_you_mean(written, known)}", call.span)
        if len(call.arguments) not in function.arity:
            raise QueryError(f"{function.name}() takes {function.takes}", call.span)
        if call.name == "randomtoken":
            if self._dialect is s.Dialect.RECONCILE and not self._creating:
                message = "in reconcile, randomToken() would differ on each run; use it in CREATE"
                raise QueryError(message, call.span)
        elif all(isinstance(argument, s.Literal) for argument in call.arguments):
            try:
                function.call(
                    StatementTime(0), [s.constant(argument) for argument in call.arguments]
                )
            except BadValue as error:
                raise QueryError(error.describe(), call.span) from None


def _unknown_variable(name: str, scope: Scope) -> str:
    if name == s.SELF:
        return "self is the watched object of a rule, and a query has none"
    if "-" in name and name.partition("-")[0] in scope:
        return f"unknown variable {name}; to subtract, put spaces around the -"
    hint = did_you_mean(name, scope)
    if not hint and len(own := scope.keys() - {s.SELF} or scope.keys()) == 1:
        hint = f"; did you mean {next(iter(own))}?"
    return f"unknown variable {name}{hint or (f'; there are {_listed(scope)}' if scope else '')}"


def _listed(scope: Scope) -> str:
    return ", ".join(list(scope)[:10])
