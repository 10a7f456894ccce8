"""Makes a plan from a checked statement and a catalog. Reads schemas, never objects."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from kubewright.engine.compile.absence import absence_tests
from kubewright.engine.compile.chains import are_independent, groups_of, splits
from kubewright.engine.compile.conditions import place
from kubewright.engine.compile.steps import CreateStep, NodeStep, Plan, Search
from kubewright.engine.compile.usage import NOWHERE, Scope, Usage, whole
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.engine.relationships.links import Link, is_custom
from kubewright.language.evaluator import Env, evaluate
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import QueryError, Span
from kubewright.language.values.times import StatementTime
from kubewright.model.errors import AmbiguousKind, UnknownKind
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.limits.pacing import pace
from kubewright.model.objects import Obj
from kubewright.model.reader import Reader
from kubewright.model.sensitivity import is_sensitive, sensitive_fields

if TYPE_CHECKING:
    from kubewright.engine.relationships.registry import Relationships


class MissingKind(QueryError):
    """The statement names a kind that the cluster does not serve, or not yet."""


class NeedsWatched(Exception):
    """A template stands as a kind, so there is no plan without the watched object."""


class Planner:
    def __init__(
        self,
        plan: Plan,
        catalog: Catalog,
        reader: Reader,
        custom: Sequence[CustomRelationship],
        watched: Obj | None,
    ) -> None:
        self._plan = plan
        self._catalog = catalog
        self._reader = reader
        self._custom = custom
        self._watched = watched
        self._usage = Usage(plan.watched, self._pattern)
        self._lasting: Scope = {}
        if plan.statement.has_self and plan.watched:
            self._lasting[s.SELF] = whole([plan.watched])
        self._homes: dict[str, NodeStep | None] = {}

    @cached_property
    def _relationships(self) -> "Relationships":
        from kubewright.engine.relationships.registry import (
            Relationships,  # many queries have no edge
        )

        return Relationships(self._catalog, self._reader, self._custom)

    @cached_property
    def _absence_tests(self) -> set[s.NodePattern]:
        return absence_tests(self._plan.statement)

    def run(self) -> Plan:
        plan, scope = self._plan, dict(self._lasting)
        for clause in plan.statement.clauses:
            pace()
            scope = self._clause(clause, scope)
        plan.independent = are_independent(plan.statement)
        plan.fields = self._usage.fields()
        plan.uses_watched = bool(self._lasting.keys() & s.variables_in(plan.statement)) or any(
            isinstance(node, s.Template) for node in plan.statement.walk()
        )
        plan.sensitive = (
            s.is_random(plan.statement)
            or any(is_sensitive(making.kind) for making in plan.creates.values())
            or any(
                fields.reaches(*field.path)
                for kind, fields in plan.fields.items()
                for field in sensitive_fields(kind)
            )
        )
        return plan

    def _clause(self, clause: s.Clause, scope: Scope) -> Scope:
        usage = self._usage
        match clause:
            case s.MatchClause():
                self._match(clause, scope)
            case s.UnwindClause():
                scope[clause.variable.name] = usage.trace(clause.source, scope)
            case s.WithClause():
                columns = self._projection(clause.projection, scope)
                usage.read(clause.where, scope | columns)
                return self._lasting | columns
            case s.ReturnClause():
                for item in clause.projection.items:
                    usage.read(item.expr, scope)
                self._projection(clause.projection, scope)
            case s.CreateClause():
                for chain in clause.chains:
                    self._making(chain, scope)
            case s.SetClause():
                for assignment in clause.assignments:
                    self._target(assignment.target, scope, keep=clause.keep)
                    usage.read(assignment.value, scope)
        return scope

    def _target(self, target: s.Path, scope: Scope, *, keep: bool) -> None:
        usage = self._usage
        computed = [step for step in target.steps if isinstance(step, s.Expr)]
        if keep and computed:
            # KEEP looks at its own key once that is known. Were the whole map read here, each
            # key that another rule keeps in it would run this one again.
            usage.trace(_replaced_by(target), scope)
            for step in computed:
                usage.read(step, scope)
        else:
            usage.trace(target, scope)
            usage.read(_replaced_by(target), scope)

    def _projection(self, projection: s.Projection, scope: Scope) -> Scope:
        usage = self._usage
        columns = {item.column: usage.trace(item.expr, scope) for item in projection.items}
        if projection.distinct or projection.groups:
            for item in projection.items:
                if projection.distinct or not s.aggregates_in(item):
                    usage.tell_apart(columns[item.column])
        for key in projection.order:
            position = projection.item_for(key)
            if position is None:
                usage.tell_apart(usage.trace(key.expr, scope | columns))
            else:
                usage.tell_apart(columns[projection.items[position].column])
        usage.read(projection.skip, scope)
        usage.read(projection.limit, scope)
        return columns

    def _match(self, clause: s.MatchClause, scope: Scope) -> None:
        statement = self._plan.statement
        searches = self._plan.searches[clause] = []
        apart = splits(statement) and not s.is_random(clause)
        for group in groups_of(clause, statement):
            steps = self._chains(group.chains, scope)
            search = Search(steps, [], group.chains, group.variables if apart else None)
            searches.append(search)
            for step in steps:
                step.required = not clause.optional
                self._allow_childless(step)
            place(search, group.conditions, set(self._lasting))
        self._usage.read(clause.where, scope)

    def _pattern(self, test: s.PatternTest, scope: Scope) -> None:
        if test not in self._plan.searches:
            steps = self._chains([test.chain], dict(scope))
            for step in steps:
                step.everywhere = True
                self._allow_childless(step)
            self._plan.searches[test] = [Search(steps)]

    def _allow_childless(self, step: NodeStep) -> None:
        """A custom resource may own nothing yet, so that is no sign of a mistake.

        But a delete must not rest on finding nothing where a rule may merely be missing.
        """
        if step.unproven and step.near and any(map(is_custom, (*step.kinds, *step.near.kinds))):
            clauses = self._plan.statement.clauses
            if step.required or not any(isinstance(clause, s.DeleteClause) for clause in clauses):
                step.unproven = None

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
        sweeping = {step.slot for step in steps if _sweeps_namespaces(step)}
        for step in steps:
            step.confined = step.near is not None and step.near.slot in sweeping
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
            return 1 if any(role == wanted for role, _, _ in _properties(node.properties)) else 2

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
        step = NodeStep(node, kinds, bound, near=near)
        if near:
            near.onward.append(step)
            self._link(step, near)
        if node.properties and (early := s.variables_in(node.properties) - scope.keys()):
            message = f"{min(early)} is not matched yet here; compare with it in WHERE"
            raise QueryError(message, node.properties.span)
        given: set[tuple[str, object]] = set()
        for role, key, value in _properties(node.properties):
            what = role, (s.constant(key) or key) if role == "label" else None
            if what in given:
                raise QueryError(f"this {role} is given twice", key.span)
            given.add(what)
            self._usage.read(key, scope)
            self._usage.read(value, scope)
            if s.variables_in(value) - self._lasting.keys():
                step.varying.add(value)
            if role == "label":
                step.labels.append((key, value))
                below = (s.constant(key),) if isinstance(key, s.Literal) else ()
                shared = () if value in step.varying else below  # an index files by all labels
                self._usage.need((kind, ("metadata", "labels", *shared)) for kind in step.kinds)
            else:
                setattr(step, role, value)
        if bound:
            step.home = self._homes.get(node.slot)
        else:
            step.home = self._homes[node.slot] = near.home if near and not step.namespace else step
            scope[node.slot] = whole(step.kinds)
        return step

    def _kinds_of(self, node: s.NodePattern, scope: Scope) -> tuple[Kind, ...]:
        kinds = sorted(
            (kind for kind, keys in scope[node.slot] if not keys), key=lambda k: k.resource
        )
        if not kinds:
            message = f"{node.slot} is not known to be an object; if it is one, give its kind"
            raise QueryError(message, node.span)
        return tuple(kinds)

    def _link(self, step: NodeStep, near: NodeStep) -> None:
        relationships = self._relationships
        if not step.kinds:
            any_use = step.node in self._absence_tests
            step.links = {kind: relationships.around(kind, any_use=any_use) for kind in near.kinds}
            step.kinds = tuple(dict.fromkeys(far for each in step.links.values() for far in each))
        elif len(near.kinds) == len(step.kinds) == 1:
            (here,), (there,) = near.kinds, step.kinds
            step.links = {here: {there: relationships.between(here, there)}}
            if not relationships.declared(here, there):
                span = _spanning(near.node.span, step.node.span)
                step.unproven = partial(self._unrelated, here, there, span)
                if relationships.owns_indirectly(here, there):
                    raise step.unproven()
        else:
            for there in step.kinds:
                around = relationships.around(there)
                for here in near.kinds:
                    links = [link.reversed() for link in around.get(here, ())]
                    if len(step.kinds) > 1 or here.resource == "namespaces":
                        links = relationships.between(here, there)
                    step.links.setdefault(here, {})[there] = links
        for by_kind in step.links.values():
            for links in by_kind.values():
                self._usage.need(read for link in links for read in link.relationship.reads())

    def _unrelated(self, here: Kind, there: Kind, span: Span) -> QueryError:
        message = f"relationship type not found between {here.plural} and {there.plural}"
        if detour := self._relationships.detour(here, there):
            message += f"; this path exists: {'->'.join(f'(:{kind.name})' for kind in detour)}"
        return QueryError(message, span)

    def _making(self, chain: s.Chain, scope: Scope) -> None:
        new = next(node for node in chain.nodes if node.kind)
        assert new.kind
        making = self._plan.creates[chain] = CreateStep(new, self._kind(new.kind))
        self._usage.read(new.properties, scope)
        for node in chain.nodes:
            if node is not new:
                making.beside = node.variable
                for kind in self._kinds_of(node, scope):
                    making.links[kind] = self._seeding_link(kind, making.kind, chain.span)
                    # A user's rule may copy any field across.
                    self._usage.need((kind, (top,)) for top in ("spec", "metadata"))
                    self._usage.need(making.links[kind].relationship.reads())
        scope[new.slot] = whole([making.kind]) if new.variable else NOWHERE

    def _seeding_link(self, bound: Kind, new: Kind, span: Span) -> Link:
        relationships = self._relationships
        links = relationships.declared(bound, new)
        if not links and is_custom(bound):
            links = [link for link in relationships.between(bound, new) if not link.from_a]
        if not links:
            raise self._unrelated(bound, new, span)
        for link in links:
            if link.relationship.seed:
                return link
        message = f"cannot tell how a new {new} would refer to a {bound}; write the whole object"
        raise QueryError(message, span)

    def _kind(self, written: s.Literal | s.Text) -> Kind:
        self._usage.read(written, {})
        if isinstance(written, s.Text) and self._watched is None:
            raise NeedsWatched
        try:
            spelling = evaluate(
                written, {}, Env(StatementTime(0), watched=self._watched, conceal=True)
            )
            return self._catalog.resolve(spelling)
        except UnknownKind as error:
            message = str(error) if isinstance(written, s.Literal) else "this names no known kind"
            raise MissingKind(message, written.span) from error
        except AmbiguousKind as error:
            raise QueryError(str(error), written.span) from None


def _sweeps_namespaces(step: NodeStep) -> bool:
    return not (step.bound or step.name or step.near) and step.kinds[0].resource == "namespaces"


def _spanning(a: Span, b: Span) -> Span:
    return Span(a.source, min(a.start, b.start), max(a.end, b.end))


def _replaced_by(target: s.Path) -> s.Path:
    """A merge patch replaces a list whole, so all of the first list on the way must be known."""
    keys = []
    for step in target.steps:
        if not isinstance(step, str):
            break
        keys.append(step)
    return s.Path(target.span, target.base, tuple(keys))


def _properties(written: s.MapOf | None, above: str = "") -> Iterator[tuple[str, s.Expr, s.Expr]]:
    """Each property's role ("name", "namespace" or "label"), key and value."""
    for key, value in written.entries if written else ():
        path = above + (s.constant(key) or "")
        if path in ("name", "metadata.name", "namespace", "metadata.namespace"):
            yield path.removeprefix("metadata."), key, value
        elif path in ("metadata", "metadata.labels") and isinstance(value, s.MapOf):
            yield from _properties(value, path + ".")
        elif path.startswith("metadata.labels."):
            label = path.removeprefix("metadata.labels.")
            yield "label", s.Literal(key.span, label) if label else key, value
        elif above or isinstance(value, s.MapOf | s.ListOf):
            message = "a node matches by name, namespace and labels; test other fields in WHERE"
            raise QueryError(message, _spanning(key.span, value.span))
        else:
            yield "label", key, value
