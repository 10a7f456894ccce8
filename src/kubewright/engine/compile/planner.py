"""The pass that makes the steps of each clause, and of each subquery."""

from contextlib import nullcontext
from types import MappingProxyType
from typing import assert_never

from kubewright.engine.compile.chains import counts_matches, groups_of, splits
from kubewright.engine.compile.conditions import place
from kubewright.engine.compile.context import UNRESOLVED, CompileContext
from kubewright.engine.compile.patterns import PatternPlanner
from kubewright.engine.compile.plain_columns import plain_columns
from kubewright.engine.compile.program import KindWrite, Program, WriteVerb
from kubewright.engine.compile.projections import project_step
from kubewright.engine.compile.properties import (
    fixed_name,
    namespace_value,
    naming_values,
    spelt_out,
)
from kubewright.engine.compile.steps import (
    AssignStep,
    Block,
    CallStep,
    ClauseStep,
    CompiledClause,
    CreateStep,
    DeleteStep,
    MatchStep,
    NodeStep,
    Search,
    SubqueryPlan,
    UnwindStep,
    WaitStep,
)
from kubewright.engine.compile.usage import NOWHERE, Origins, Scope, Usage, object_kinds, whole
from kubewright.engine.relationships.links import is_custom
from kubewright.language import messages as m
from kubewright.language.evaluator import Expression, compiled_steps
from kubewright.language.syntax import nodes as s
from kubewright.model.kinds import Kind
from kubewright.model.limits.pacing import pace


class _BlockState:
    """What is known at the clause at hand of a statement, or of one part of a subquery."""

    def __init__(self, tree: s.StatementTree, kept: Scope, imported: Scope, form: str) -> None:
        self.tree = tree
        self.kept = kept
        """The variables that WITH does not drop."""
        self.scope = kept | imported
        self.form = form
        """Such as "exists" or "call"; empty for a whole statement."""
        self.is_in_expression = False
        self.clause: CompiledClause
        self.returned: Scope = {}


class Planner:
    """Goes through one statement's clauses in order. It reads schemas, so it needs `run_paced`."""

    def __init__(self, context: CompileContext) -> None:
        self._context = context
        self._usage = Usage(context.watched_kind, context.catalog, self._pattern, self._subquery)
        self._patterns = PatternPlanner(context, self._usage)
        self._constants: Scope = {}
        """The variables that are the same in every row."""
        if context.watched_kind:
            for name in context.tree.constants:
                watched = whole([context.watched_kind])
                self._constants[name] = NOWHERE if name == s.REQUEST else watched
        self._at = _BlockState(context.tree, self._constants, {}, "")
        self._writes: list[KindWrite] = []
        self._written_parts: dict[Kind, set[tuple[str, ...]]] = {}
        self._collected: dict[s.Subquery, Origins] = {}

    def run(self) -> Program:
        block = self._block()
        return Program(
            self._context.statement,
            self._context.watched_kind,
            block.clauses,
            block.returns,
            MappingProxyType(self._usage.fields()),
            tuple(dict.fromkeys(self._writes)),
            frozenset(self._patterns.namespaces),
            self._usage.computes_with_sensitive,
            MappingProxyType(self._written_parts),
            tuple(self._usage.looked_up),
            plain_columns(self._at.tree, self._at.scope),
            self._usage.tree(self._context.watched_kind),
        )

    def _block(self) -> Block:
        at, clauses = self._at, []
        for clause in at.tree.clauses:
            pace()
            at.clause = CompiledClause(clause.span, [], {}, {})
            at.clause.steps.extend(self._clause(clause))
            clauses.append(at.clause)
        last = at.tree.clauses[-1]
        returns = project_step(last, at.tree) if isinstance(last, s.ReturnClause) else None
        return Block(tuple(clauses), returns, at.tree.imports or (), at.tree.keeps_imports)

    def _clause(self, clause: s.Clause) -> list[ClauseStep]:
        usage, at, scope = self._usage, self._at, self._at.scope
        match clause:
            case s.MatchClause():
                return [self._match(clause, scope)]
            case s.UnwindClause(source=source, variable=variable):
                scope[variable.name] = usage.trace(source, scope)
                return [UnwindStep(Expression(source), variable.name, _variables_of(clause))]
            case s.WithClause():
                columns = self._projection(clause.projection, scope)
                usage.read(clause.where, scope | columns)
                at.scope = at.kept | columns
                return [project_step(clause, at.tree)]
            case s.ReturnClause():
                at.returned = self._projection(clause.projection, scope)
                if at.tree.imports is None:
                    with usage.copying():
                        for item in clause.projection.items:
                            usage.read(item.expr, scope)
                return []
            case s.CallClause():
                plan, returned = self._union(clause.body, scope, "call")
                scope |= returned
                return [CallStep(plan, clause.columns, clause.optional)]
            case s.CreateClause():
                return [self._create(chain, scope, merge=clause.merge) for chain in clause.chains]
            case s.SetClause():
                return [self._assign(each, scope, clause) for each in clause.assignments]
            case s.DeleteClause():
                return [self._delete(each, scope, evict=clause.evict) for each in clause.variables]
            case s.WaitClause():
                usage.read(clause.condition, scope)
                rest = at.tree.clauses[at.tree.clauses.index(clause) :]
                variables = set[str]().union(*map(s.variables_in, rest))
                return [WaitStep(Expression(clause.condition), variables)]
        assert_never(clause)

    def _union(self, body: s.Union, scope: Scope, form: str) -> tuple[SubqueryPlan, Scope]:
        """Also gives what each of its columns may hold."""
        outer, blocks = self._at, []
        returned: Scope = {}
        for part in body.parts:
            imported = {name: scope.get(name, NOWHERE) for name in part.imports or ()}
            kept = self._constants | imported if part.keeps_imports else self._constants
            self._at = _BlockState(part, kept, imported, form)
            self._at.is_in_expression = form != "call" or outer.is_in_expression
            with self._usage.copying(False):
                blocks.append(self._block())
                for name, origins in self._at.returned.items():
                    returned[name] = returned.get(name, NOWHERE) | origins
                    self._usage.compare(origins if body.distinct else NOWHERE)
        self._at = outer
        is_constant = not (s.variables_in(body) - self._constants.keys() or s.is_random(body))
        return SubqueryPlan(blocks, body.distinct, is_constant), returned

    def _subquery(self, node: s.Subquery, scope: Scope) -> Origins:
        if node not in self._collected:
            plan, returned = self._union(node.body, scope, node.form)
            self._at.clause.subqueries[node.span.start] = plan
            self._collected[node] = NOWHERE.union(*returned.values())
        return self._collected[node] if node.form == "collect" else NOWHERE

    def _write(self, verb: WriteVerb, kinds: tuple[Kind, ...]) -> None:
        """A variable that cannot be traced to a node may hold an object of any kind so far."""
        kinds = kinds or object_kinds(whole(self._patterns.kinds))
        self._writes += (KindWrite(verb, kind) for kind in kinds)

    def _delete(self, variable: s.Identifier, scope: Scope, *, evict: bool) -> DeleteStep:
        kinds = object_kinds(scope.get(variable.name, NOWHERE))
        if evict:
            pods = tuple(kind for kind in kinds if kind.resource == "pods" or kind is UNRESOLVED)
            if kinds and not pods:
                self._context.report(m.ONLY_PODS_EVICT, variable.span)
            kinds = pods
        self._write("EVICT" if evict else "DELETE", kinds)
        return DeleteStep(Expression(variable), {variable.name}, evict)

    def _assign(self, assignment: s.Assignment, scope: Scope, clause: s.SetClause) -> AssignStep:
        usage, target, value, verb = self._usage, assignment.target, assignment.value, clause.verb
        computed = [step for step in target.steps if isinstance(step, s.Expr)]
        origins = scope.get(assignment.variable, NOWHERE)
        # A computed key shows even in a diff that hides values, so it is not a mere copy.
        with nullcontext() if computed else usage.copying():
            if verb != "SET" and computed:
                # KEEP looks at its own key once that is known. Were the whole map read here, each
                # key that another rule keeps in it would run this one again.
                usage.trace(_replaced_by(target), scope)
                for step in computed:
                    usage.read(step, scope)
            else:
                usage.trace(target, scope)
                usage.read(_replaced_by(target), scope)
            for kind, keys in usage.holding_parts(origins):
                self._written_parts.setdefault(kind, set()).add(keys)
        with usage.copying(not assignment.adds):  # the keys of `+=` are computed too
            usage.read(value, scope)
        self._write(verb, object_kinds(whole(kind for kind, _ in origins)))
        return AssignStep(
            target.span,
            Expression(target.base),
            compiled_steps(target.steps),
            Expression.of(value),
            verb,
            assignment.adds,
            s.variables_in(assignment),
        )

    def _projection(self, projection: s.Projection, scope: Scope) -> Scope:
        usage = self._usage
        columns = {item.column: usage.trace(item.expr, scope) for item in projection.items}
        if projection.distinct or projection.groups:
            for item in projection.items:
                if projection.distinct or not s.aggregates_in(item):
                    usage.compare(columns[item.column])
        for key in projection.order:
            position = projection.item_for(key)
            if position is None:
                usage.compare(usage.trace(key.expr, scope | columns))
            else:
                usage.compare(columns[projection.items[position].column])
        usage.read(projection.skip, scope)
        usage.read(projection.limit, scope)
        return columns

    def _match(self, clause: s.MatchClause, scope: Scope) -> MatchStep:
        tree, is_in_expression = self._at.tree, self._at.is_in_expression
        searches, bindings = [], self._context.bindings.setdefault(clause, {})
        apart = splits(tree) and not s.is_random(clause)
        for group in groups_of(clause, tree):
            steps = self._patterns.steps(group.chains, scope)
            spans = [chain.span for chain in group.chains]
            searches.append(Search(steps, spans, group.variables if apart else None))
            for step in steps:
                step.required = not (clause.optional or is_in_expression)
                step.in_condition = is_in_expression and step.root.bound
                self._excuse_custom_owner(step)
                if step.hops and not step.edge_slot:
                    step.hops.ends_only = not counts_matches(tree, self._at.form)
                if not step.bound or (step.names_kind and not clause.optional):
                    bindings[step.slot] = step.kinds
            place(searches[-1], group.conditions, set(self._constants))
        self._usage.read(clause.where, scope)
        return MatchStep(searches, clause.optional)

    def _pattern(self, test: s.PatternTest, scope: Scope) -> None:
        if test.span.start not in self._at.clause.patterns:
            steps = self._patterns.steps([test.chain], dict(scope))
            for step in steps:
                step.in_condition = True
                self._excuse_custom_owner(step)
                if step.hops:
                    step.hops.ends_only = True
            self._at.clause.patterns[test.span.start] = Search(steps)

    def _excuse_custom_owner(self, step: NodeStep) -> None:
        """An edge that only ownership could make is no error if one end is a custom resource.

        It may own nothing yet. But a DELETE must not rest on finding nothing there, since the two
        may be related in a way that nobody has declared.
        """
        if step.unrelated and step.near and any(map(is_custom, (*step.kinds, *step.near.kinds))):
            deletes = any(isinstance(each, s.DeleteClause) for each in self._context.tree.walk())
            if (step.required and self._at.tree is self._context.tree) or not deletes:
                step.unrelated = None

    def _create(self, chain: s.Chain, scope: Scope, *, merge: bool) -> CreateStep:
        usage, patterns = self._usage, self._patterns
        new = next(node for node in chain.nodes if node.kinds)
        kind = patterns.kind(new.kinds[0])
        for value in naming_values(new.properties):
            usage.read(value, scope)  # a name shows even in a diff that hides values
        with usage.copying():
            usage.read(new.properties, scope)
        beside, links = next((node for node in chain.nodes if node is not new), None), {}
        for other in patterns.kinds_of(beside, scope) if beside else ():
            if UNRESOLVED not in (kind, other) and (
                link := patterns.edges.new_link(other, kind, chain.span)
            ):
                links[other] = link
                # A user's relationship may copy any field across.
                usage.need((other, (top,)) for top in ("spec", "metadata"))
                usage.need(link.relationship.reads())
        scope[new.slot] = whole([kind]) if new.variable else NOWHERE
        self._context.bindings[chain] = {new.slot: (kind,)}
        patterns.kinds.add(kind)
        default_name = new.variable.name if new.variable else None
        name = fixed_name(new.properties, None if beside else default_name)
        self._writes.append(KindWrite("MERGE" if merge else "CREATE", kind, name))
        return CreateStep(
            new.span,
            new.slot,
            kind,
            merge,
            default_name,
            Expression.of(new.properties),
            Expression.of(beside.variable if beside else None),
            links,
            _variables_of(chain),
            name,
            Expression.of(namespace_value(new.properties)),
            spelt_out(new.properties) or {},
        )


def _variables_of(node: s.Syntax) -> set[str] | None:
    """A random value differs for each combination of rows, whatever else is read."""
    return None if s.is_random(node) else s.variables_in(node)


def _replaced_by(target: s.Path) -> s.Path:
    """A merge patch replaces a list whole, so all of the first list on the way must be known."""
    keys = []
    for step in target.steps:
        if not isinstance(step, str):
            break
        keys.append(step)
    return s.Path(target.span, target.base, tuple(keys))
