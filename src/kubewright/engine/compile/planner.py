"""The pass that resolves kinds and relationships, orders the joins and makes the steps."""

from contextlib import nullcontext
from functools import cached_property, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal, assert_never

from kubewright.engine.compile.absence import absence_tests
from kubewright.engine.compile.chains import groups_of, splits
from kubewright.engine.compile.conditions import place
from kubewright.engine.compile.context import UNRESOLVED, CompileContext
from kubewright.engine.compile.program import KindWrite, Program
from kubewright.engine.compile.projections import project_step
from kubewright.engine.compile.properties import (
    fixed_name,
    matched_properties,
    naming_values,
    spanning,
)
from kubewright.engine.compile.steps import (
    AssignStep,
    ClauseStep,
    CompiledClause,
    CreateStep,
    DeleteStep,
    MatchStep,
    NodeStep,
    Search,
    UnwindStep,
)
from kubewright.engine.compile.usage import NOWHERE, Origins, Scope, Usage, whole
from kubewright.engine.relationships.links import Link, is_custom
from kubewright.language import messages as m
from kubewright.language.evaluator import Env, Expression, compiled, compiled_steps
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import QueryError, Span
from kubewright.language.values.times import StatementTime
from kubewright.model.errors import AmbiguousKind, UnknownKind
from kubewright.model.kinds import Kind
from kubewright.model.limits.pacing import pace

if TYPE_CHECKING:
    from kubewright.engine.relationships.registry import Relationships


class MissingKind(QueryError):
    """The statement names a kind that the cluster does not serve, or not yet."""


class NeedsWatched(Exception):
    """A template stands as a kind, so it cannot be compiled without the watched object."""


class Planner:
    """Goes through one statement's clauses in order. It reads schemas, so it needs `run_paced`."""

    def __init__(self, context: CompileContext) -> None:
        self._context = context
        self._tree = context.tree
        self._usage = Usage(context.watched_kind, self._pattern)
        self._constants: Scope = {}
        """The variables that are the same in every row, and that WITH does not drop."""
        if self._tree.has_self and context.watched_kind:
            self._constants[s.SELF] = whole([context.watched_kind])
        self._scope = dict(self._constants)
        self._namespace_from: dict[str, NodeStep | None] = {}
        self._patterns: dict[int, Search] = {}
        """Those of the clause at hand."""
        self._kinds = {context.watched_kind} if context.watched_kind else set()
        self._writes: list[KindWrite] = []
        self._namespaces: set[str] = set()

    @cached_property
    def _relationships(self) -> "Relationships":
        from kubewright.engine.relationships.registry import (
            Relationships,  # many queries have no edge
        )

        return Relationships(self._context.catalog, self._context.reader, self._context.custom)

    @cached_property
    def _absence_tests(self) -> set[s.NodePattern]:
        return absence_tests(self._tree)

    def _report(self, message: str, span: Span) -> None:
        self._context.errors.add(QueryError(message, span))

    def run(self) -> Program:
        clauses = []
        for clause in self._tree.clauses:
            pace()
            self._patterns = {}
            clauses.append(CompiledClause(clause.span, self._clause(clause), self._patterns))
        last = self._tree.clauses[-1]
        return Program(
            self._context.statement,
            self._context.watched_kind,
            tuple(clauses),
            project_step(last, self._tree) if isinstance(last, s.ReturnClause) else None,
            MappingProxyType(self._usage.fields()),
            tuple(dict.fromkeys(self._writes)),
            frozenset(self._namespaces),
            self._usage.computes_with_sensitive,
        )

    def _clause(self, clause: s.Clause) -> list[ClauseStep]:
        usage, scope = self._usage, self._scope
        match clause:
            case s.MatchClause():
                return [self._match(clause, scope)]
            case s.UnwindClause(source=source, variable=variable):
                scope[variable.name] = usage.trace(source, scope)
                return [UnwindStep(Expression(source), variable.name, _variables_of(clause))]
            case s.WithClause():
                columns = self._projection(clause.projection, scope)
                usage.read(clause.where, scope | columns)
                self._scope = self._constants | columns
                return [project_step(clause, self._tree)]
            case s.ReturnClause():
                self._projection(clause.projection, scope)
                with usage.copying():
                    for item in clause.projection.items:
                        usage.read(item.expr, scope)
                return []
            case s.CreateClause():
                return [self._create(chain, scope, merge=clause.merge) for chain in clause.chains]
            case s.SetClause():
                return [self._assign(each, scope, keep=clause.keep) for each in clause.assignments]
            case s.DeleteClause():
                for variable in clause.variables:
                    self._write("DELETE", variable.name, scope)
                return [DeleteStep(Expression(each), {each.name}) for each in clause.variables]
        assert_never(clause)

    def _write(self, verb: Literal["SET", "KEEP", "DELETE"], variable: str, scope: Scope) -> None:
        """A variable that cannot be traced to a node may hold an object of any kind so far."""
        kinds = _object_kinds(scope.get(variable, NOWHERE)) or _object_kinds(whole(self._kinds))
        self._writes += (KindWrite(verb, kind) for kind in kinds)

    def _assign(self, assignment: s.Assignment, scope: Scope, *, keep: bool) -> AssignStep:
        usage, target, value = self._usage, assignment.target, assignment.value
        computed = [step for step in target.steps if isinstance(step, s.Expr)]
        # A computed key shows even in a diff that hides values, so it is not a mere copy.
        with nullcontext() if computed else usage.copying():
            if keep and computed:
                # KEEP looks at its own key once that is known. Were the whole map read here, each
                # key that another rule keeps in it would run this one again.
                usage.trace(_replaced_by(target), scope)
                for step in computed:
                    usage.read(step, scope)
            else:
                usage.trace(target, scope)
                usage.read(_replaced_by(target), scope)
        with usage.copying():
            usage.read(value, scope)
        self._write("KEEP" if keep else "SET", assignment.variable, scope)
        return AssignStep(
            target.span,
            Expression(target.base),
            compiled_steps(target.steps),
            Expression.of(value),
            keep,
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
        searches, bindings = [], self._context.bindings.setdefault(clause, {})
        apart = splits(self._tree) and not s.is_random(clause)
        for group in groups_of(clause, self._tree):
            steps = self._chains(group.chains, scope)
            spans = [chain.span for chain in group.chains]
            searches.append(Search(steps, spans, group.variables if apart else None))
            for step in steps:
                step.required = not clause.optional
                self._excuse_custom_owner(step)
                if not step.bound or (step.names_kind and not clause.optional):
                    bindings[step.slot] = step.kinds
            place(searches[-1], group.conditions, set(self._constants))
        self._usage.read(clause.where, scope)
        return MatchStep(searches, clause.optional)

    def _pattern(self, test: s.PatternTest, scope: Scope) -> None:
        if test.span.start not in self._patterns:
            steps = self._chains([test.chain], dict(scope))
            for step in steps:
                step.in_condition = True
                self._excuse_custom_owner(step)
            self._patterns[test.span.start] = Search(steps)

    def _excuse_custom_owner(self, step: NodeStep) -> None:
        """An edge that only ownership could make is no error if one end is a custom resource.

        It may own nothing yet. But a DELETE must not rest on finding nothing there, since the two
        may be related in a way that nobody has declared.
        """
        if step.unrelated and step.near and any(map(is_custom, (*step.kinds, *step.near.kinds))):
            clauses = self._tree.clauses
            if step.required or not any(isinstance(clause, s.DeleteClause) for clause in clauses):
                step.unrelated = None

    def _chains(self, chains: list[s.Chain], scope: Scope) -> list[NodeStep]:
        nodes = [node for chain in chains for node in chain.nodes]
        kinds = {node.slot: node.kind for node in reversed(nodes) if node.kind}
        steps = []
        for chain in chains:
            root = self._root(chain, scope, kinds)
            first = self._step(chain.nodes[root], None, scope, kinds)
            steps.append(first)
            for arm in (chain.nodes[root + 1 :], chain.nodes[:root][::-1]):
                near = first
                for node in arm:
                    near = self._step(node, near, scope, kinds)
                    steps.append(near)
        scanning = {step.slot for step in steps if _scans_namespaces(step)}
        for step in steps:
            step.stays_in_namespace = step.near is not None and step.near.slot in scanning
        return steps

    def _root(self, chain: s.Chain, scope: Scope, kinds: dict[str, s.Literal | s.Text]) -> int:
        """Where a chain starts decides its namespace: at what is bound, else at what names one."""
        nodes = list(enumerate(chain.nodes))
        typed = [(n, node) for n, node in nodes if node.slot in scope or node.slot in kinds]
        inner = {node.slot for node in chain.nodes} - scope.keys()
        if any(node.properties and s.variables_in(node.properties) & inner for _, node in nodes):
            return typed[0][0]

        def rank(node: s.NodePattern) -> int:
            if node.slot in scope:
                return 0
            kind = self._kind(kinds[node.slot])
            wanted = "name" if kind.resource == "namespaces" else kind.namespaced and "namespace"
            return (
                1
                if any(
                    role == wanted
                    for role, _, _ in matched_properties(node.properties, self._report)
                )
                else 2
            )

        return min(typed, key=lambda entry: rank(entry[1]))[0]

    def _step(
        self,
        node: s.NodePattern,
        near: NodeStep | None,
        scope: Scope,
        declared: dict[str, s.Literal | s.Text],
    ) -> NodeStep:
        bound = node.slot in scope
        written = node.kind or (None if bound else declared.get(node.slot))
        kinds: tuple[Kind, ...] = (self._kind(written),) if written else ()
        if bound and not kinds:
            kinds = self._kinds_of(node, scope)
        step = NodeStep(node.span, node.slot, kinds, node.kind is not None, bound, near=near)
        if near:
            near.onward.append(step)
            self._link(step, near, any_use=not kinds and node in self._absence_tests)
        if node.properties and (early := s.variables_in(node.properties) - scope.keys()):
            self._report(m.NOT_MATCHED_YET.format(min(early)), node.properties.span)
        given: set[tuple[str, object]] = set()
        for role, key, value in matched_properties(node.properties, self._report):
            what = role, (s.constant(key) or key) if role == "label" else None
            if what in given:
                self._report(m.PROPERTY_TWICE.format(role), key.span)
            given.add(what)
            self._usage.read(key, scope)
            self._usage.read(value, scope)
            given_as = Expression(value)
            if given_as.variables - self._constants.keys():
                step.varying.add(given_as)
            if role == "label":
                step.labels.append((Expression(key), given_as))
                below = (s.constant(key),) if isinstance(key, s.Literal) else ()
                shared = () if given_as in step.varying else below  # an index files by all labels
                self._usage.need((kind, ("metadata", "labels", *shared)) for kind in step.kinds)
            else:
                setattr(step, role, given_as)
            if role == "namespace" and isinstance(namespace := self._stated(value), str):
                self._namespaces.add(namespace)
        self._kinds.update(step.kinds)
        if bound:
            step.namespace_from = self._namespace_from.get(node.slot)
        else:
            step.namespace_from = self._namespace_from[node.slot] = (
                near.namespace_from if near and not step.namespace else step
            )
            scope[node.slot] = whole(step.kinds)
        return step

    def _stated(self, value: s.Expr) -> object:
        parameters = self._context.parameters
        return parameters.get(value.name) if isinstance(value, s.Parameter) else s.constant(value)

    def _kinds_of(self, node: s.NodePattern, scope: Scope) -> tuple[Kind, ...]:
        if not (kinds := _object_kinds(scope[node.slot])):
            self._report(m.NOT_AN_OBJECT.format(node.slot), node.span)
        return kinds or (UNRESOLVED,)

    def _link(self, step: NodeStep, near: NodeStep, *, any_use: bool) -> None:
        relationships = self._relationships
        if UNRESOLVED in (*near.kinds, *step.kinds):
            step.kinds = step.kinds or (UNRESOLVED,)
        elif not step.kinds:
            step.links = {
                kind: relationships.neighbours(kind, any_use=any_use) for kind in near.kinds
            }
            step.kinds = tuple(dict.fromkeys(far for each in step.links.values() for far in each))
        elif len(near.kinds) == len(step.kinds) == 1:
            (here,), (there,) = near.kinds, step.kinds
            step.links = {here: {there: relationships.between(here, there)}}
            if not relationships.declared(here, there):
                span = spanning(near.span, step.span)
                step.unrelated = partial(_unrelated, relationships, here, there, span)
                if relationships.owns_indirectly(here, there):
                    self._context.errors.add(step.unrelated())
        else:
            for there in step.kinds:
                neighbours = relationships.neighbours(there)
                for here in near.kinds:
                    links = [link.reversed() for link in neighbours.get(here, ())]
                    if len(step.kinds) > 1 or here.resource == "namespaces":
                        links = relationships.between(here, there)
                    step.links.setdefault(here, {})[there] = links
        for by_kind in step.links.values():
            for links in by_kind.values():
                self._usage.need(read for link in links for read in link.relationship.reads())

    def _create(self, chain: s.Chain, scope: Scope, *, merge: bool) -> CreateStep:
        usage, new = self._usage, next(node for node in chain.nodes if node.kind)
        assert new.kind
        kind = self._kind(new.kind)
        for value in naming_values(new.properties):
            usage.read(value, scope)  # a name shows even in a diff that hides values
        with usage.copying():
            usage.read(new.properties, scope)
        beside, links = next((node for node in chain.nodes if node is not new), None), {}
        for other in self._kinds_of(beside, scope) if beside else ():
            if UNRESOLVED not in (kind, other) and (
                link := self._new_link(other, kind, chain.span)
            ):
                links[other] = link
                # A user's relationship may copy any field across.
                usage.need((other, (top,)) for top in ("spec", "metadata"))
                usage.need(link.relationship.reads())
        scope[new.slot] = whole([kind]) if new.variable else NOWHERE
        self._context.bindings[chain] = {new.slot: (kind,)}
        self._kinds.add(kind)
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
        )

    def _new_link(self, bound: Kind, new: Kind, span: Span) -> Link | None:
        """The relationship that tells which fields relate a new object to a bound one."""
        relationships = self._relationships
        links = relationships.declared(bound, new)
        if not links and is_custom(bound):
            links = [link for link in relationships.between(bound, new) if not link.from_a]
        usable = next((link for link in links if link.relationship.initial_fields), None)
        if not links:
            self._context.errors.add(_unrelated(relationships, bound, new, span))
        elif not usable:
            self._report(m.CANNOT_RELATE_NEW.format(new, bound), span)
        return usable

    def _kind(self, written: s.Literal | s.Text) -> Kind:
        context = self._context
        self._usage.read(written, {})
        if isinstance(written, s.Text) and context.watched is None:
            raise NeedsWatched
        try:
            spelling = compiled(written)(
                {}, Env(StatementTime(0), watched=context.watched, conceal=True)
            )
            return context.catalog.resolve(spelling)
        except UnknownKind as error:
            message = str(error) if isinstance(written, s.Literal) else m.TEMPLATE_NAMES_NO_KIND
            missing = MissingKind(message, written.span)
            missing.__cause__ = error
            context.errors.add(missing)
        except AmbiguousKind as error:
            self._report(str(error), written.span)
        return UNRESOLVED


def _unrelated(relationships: "Relationships", here: Kind, there: Kind, span: Span) -> QueryError:
    message = m.UNRELATED.format(here.plural, there.plural)
    if path := relationships.path_between(here, there):
        message += m.PATH_EXISTS.format("->".join(f"(:{kind.name})" for kind in path))
    return QueryError(message, span)


def _object_kinds(origins: Origins) -> tuple[Kind, ...]:
    return tuple(sorted((kind for kind, keys in origins if not keys), key=lambda k: k.resource))


def _variables_of(node: s.Syntax) -> set[str] | None:
    """A random value differs for each combination of rows, whatever else is read."""
    return None if s.is_random(node) else s.variables_in(node)


def _scans_namespaces(step: NodeStep) -> bool:
    return not (step.bound or step.name or step.near) and step.kinds[0].resource == "namespaces"


def _replaced_by(target: s.Path) -> s.Path:
    """A merge patch replaces a list whole, so all of the first list on the way must be known."""
    keys = []
    for step in target.steps:
        if not isinstance(step, str):
            break
        keys.append(step)
    return s.Path(target.span, target.base, tuple(keys))
