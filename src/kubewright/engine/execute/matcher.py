"""Extends rows with the objects that a pattern matches. Runs under `run_paced`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from kubewright.engine.compile.steps import NodeStep, Search
from kubewright.engine.execute.edges import MakeNode, hops_from, path_in
from kubewright.engine.execute.joins import JoinLookup
from kubewright.engine.execute.rowsets import check_row_count
from kubewright.engine.execute.subgraph import Edge, Subgraph
from kubewright.engine.execute.tables import StepCandidates, Tables, namespace_in, text_of
from kubewright.engine.relationships.links import everything_in
from kubewright.language.environment import Env, Row, located
from kubewright.language.evaluator import Expression
from kubewright.language.syntax.source import QueryError, Span
from kubewright.language.values.basic import BadValue, GraphNode, sort_key, to_text
from kubewright.model.kinds import Kind
from kubewright.model.limits.pacing import paced
from kubewright.model.objects import Obj, Ref, labels_of, name_of, namespace_of
from kubewright.model.reader import Index

if TYPE_CHECKING:
    from kubewright.engine.execute.traversal import Route, Traversal

_LABELS = Index("label", lambda obj: labels_of(obj).items())


class _NodeFilter(NamedTuple):
    """A node's properties, as they stand for one row."""

    name: str | None
    namespace: str | None
    """None if the node names none."""
    nowhere: bool
    """The namespace was computed, and came out null or empty."""
    labels: dict[str, str]

    def accepts(self, node: GraphNode) -> bool:
        obj = node.obj
        if node.kind.namespaced and (
            self.nowhere or (self.namespace and namespace_of(obj) != self.namespace)
        ):
            return False
        return (self.name is None or name_of(obj) == self.name) and (
            not self.labels or self.labels.items() <= labels_of(obj).items()
        )


class Matcher:
    """Finds the objects for each node of a pattern, by index wherever one applies."""

    def __init__(
        self, tables: Tables, env: Env, max_rows: int, graph: Subgraph | None, make_node: MakeNode
    ) -> None:
        self.awaited: dict[Ref, None] = {}
        """Objects that a plain MATCH names and that do not exist."""
        self._tables = tables
        self._env = env
        self._max_rows = max_rows
        self._graph = graph
        self._make_node = make_node
        self._traversals: dict[tuple[NodeStep, str], Traversal] = {}
        self._routes_to_bound: dict[tuple[Traversal, GraphNode], dict[GraphNode, list[Route]]] = {}
        self._constant: dict[NodeStep, _NodeFilter | None] = {}
        self._joins: dict[StepCandidates, list[JoinLookup]] = {}
        self._related: set[NodeStep] = set()
        self._known: dict[tuple[NodeStep, GraphNode], bool] = {}

    def search(self, search: Search, rows: list[Row]) -> list[Row]:
        env = self._env
        for step in search.steps:
            found: list[Row] = []
            same_for_all = not (step.bound or step.near or step.varying or step.joins)
            nodes = self._nodes(step, rows[0]) if same_for_all and rows else None
            slot, checks = step.slot, [check.holds for check in step.checks]
            if step is search.steps[-1]:
                checks += (partial(_holds_or_fails, check) for check in search.last_joins)
                checks += (check.holds for check in search.last_checks)
            if nodes is not None and not checks:
                check_row_count(len(rows) * len(nodes), self._max_rows)
            for row in paced(rows):
                if step.edge_slot:
                    extended = self._with_edges(step, row)
                else:
                    each = self._nodes(step, row) if nodes is None else nodes
                    extended = ({**row, slot: node} for node in each)
                for longer in paced(extended):
                    if step.completes:
                        longer[step.completes.variable] = path_in(longer, step.completes)
                    if not checks or all(holds(longer, env) for holds in checks):
                        found.append(longer)
                check_row_count(len(found), self._max_rows)
            rows = found
        return rows

    def exists(self, pattern: Span, row: Row) -> bool | None:
        search = self._tables.program.patterns[pattern.start]
        if any(step.bound and row[step.slot] is None for step in search.steps):
            return None
        root, *rest = search.steps
        alike = not any(step.bound for step in rest) and not any(x.varying for x in search.steps)
        return self._has_match(root, row, self._known if alike else {})

    def _has_match(
        self, step: NodeStep, row: Row, known: dict[tuple[NodeStep, GraphNode], bool]
    ) -> bool:
        """Stops at the first match, and looks beyond each object once, however it is reached."""
        for node in paced(self._nodes(step, row)):
            if (step, node) not in known:
                longer = {**row, step.slot: node}
                known[step, node] = all(
                    self._has_match(each, longer, known) for each in step.onward
                )
            if known[step, node]:
                return True
        return False

    def check_relationships(self) -> None:
        """An edge between unrelated kinds is an error, unless an object of one owned the other."""
        for step in self._tables.program.nodes:
            if step.unrelated and step not in self._related:
                raise step.unrelated()

    def _nodes(self, step: NodeStep, row: Row) -> list[GraphNode]:
        wanted = self._wanted(step, row)
        if wanted is None:
            return []
        if step.hops:
            return [end for end, _ in self._routes(step, row, wanted)]
        if step.bound:
            if not (node := self._bound(step, row, wanted)):
                return []
            is_linked = not step.near or node in self._neighbours(step, row, _beside(node, wanted))
            return [node] if is_linked else []
        nodes = self._neighbours(step, row, wanted) if step.near else self._roots(step, row, wanted)
        if not nodes and wanted.name is not None and _awaits(step):
            self._note_missing(step, row, wanted)
        if step.name or step.namespace or step.labels:
            return [node for node in nodes if wanted.accepts(node)]
        return nodes

    def _bound(self, step: NodeStep, row: Row, wanted: _NodeFilter) -> GraphNode | None:
        """The object that the row has for this node, if it fits."""
        node = row[step.slot]
        if node is not None and type(node) is not GraphNode:
            raise located(BadValue("a node must be an object, not", node), step.span, self._env)
        return node if node and node.kind in step.kinds and wanted.accepts(node) else None

    def _with_edges(self, step: NodeStep, row: Row) -> Iterator[Row]:
        wanted = self._wanted(step, row)
        for end, route in self._routes(step, row, wanted) if wanted else ():
            edges = [hop.edge for hop in (route if step.is_rightwards else reversed(route))]
            held = edges if step.gives_list else edges[0]
            yield {**row, step.slot: end, step.edge_slot: held}

    def _routes(
        self, step: NodeStep, row: Row, wanted: _NodeFilter
    ) -> "list[tuple[GraphNode, Route]]":
        """Each way from the near object to one that fits the node."""
        assert step.near
        near: GraphNode = row[step.near.slot]
        bound = self._bound(step, row, wanted) if step.bound else None
        if step.bound and not bound:
            return []
        found = dict(self._paths(step, near, row, wanted, bound)) if step.hops else {}
        links = step.links.get(near.kind, {})
        source = partial(
            self._source, step, row=row, wanted=_beside(bound, wanted) if bound else wanted
        )
        usable = {k: each for k, each in links.items() if not (k.namespaced and wanted.nowhere)}
        for hop in hops_from(near, usable, source, self._make_node):
            self._related.add(step)
            if not step.hops or hop.far not in found:
                found.setdefault(hop.far, []).append((hop,))
        ends = [bound] if bound else sorted(filter(wanted.accepts, found), key=sort_key)
        routes = [(end, route) for end in ends for route in found.get(end, ())]
        if not routes and not bound and wanted.name is not None and _awaits(step):
            self._note_missing(step, row, wanted)
        if self._graph:
            self._note_routes(self._graph, step, near, routes)
        return routes

    def _paths(
        self, step: NodeStep, near: GraphNode, row: Row, wanted: _NodeFilter, end: GraphNode | None
    ) -> "dict[GraphNode, list[Route]]":
        from kubewright.engine.execute.traversal import Traversal  # few queries have paths

        scope = self._inherited_scope(step, row) if wanted.namespace is None else wanted.namespace
        if (step, scope) not in self._traversals:
            self._traversals[step, scope] = Traversal(
                step, scope, self._tables, self._make_node, self._max_rows
            )
        traversal = self._traversals[step, scope]
        if not end:
            return traversal.routes(near)
        if (traversal, near) not in self._routes_to_bound:
            self._routes_to_bound[traversal, near] = traversal.routes(near)
        return {end: self._routes_to_bound[traversal, near].get(end, [])}

    def _note_routes(
        self,
        graph: Subgraph,
        step: NodeStep,
        near: GraphNode,
        routes: "list[tuple[GraphNode, Route]]",
    ) -> None:
        for end, route in paced(routes):
            if between := [hop.near.ref for hop in route[1:]]:
                graph.paths |= dict.fromkeys(_edges(step, near, [end], "PATH"), between)
            for hop in route:
                graph.followed |= _edges(step, hop.near, [hop.far], hop.links[0].relationship.name)

    def _wanted(self, step: NodeStep, row: Row) -> _NodeFilter | None:
        if step in self._constant:
            return self._constant[step]
        env = self._env
        name = text_of(step.name, row, env) if step.name else None
        namespace = namespace_in(step, row, env) if step.namespace else None
        labels = {to_text(k.evaluate(row, env)): text_of(v, row, env) for k, v in step.labels}
        present = {key: value for key, value in labels.items() if value is not None}
        wanted: _NodeFilter | None = None
        if len(present) == len(labels) and (name or not step.name):
            wanted = _NodeFilter(
                name, namespace, bool(step.namespace) and namespace is None, present
            )
        if not step.varying:
            self._constant[step] = wanted
        return wanted

    def _source(self, step: NodeStep, kind: Kind, row: Row, wanted: _NodeFilter) -> StepCandidates:
        if wanted.namespace is not None:
            return self._tables.source(step, kind, wanted.namespace, wanted.namespace)
        scope = self._inherited_scope(step, row)
        return self._tables.source(step, kind, scope, scope if step.stays_in_namespace else "")

    def _inherited_scope(self, step: NodeStep, row: Row) -> str:
        """The nearest namespace that the chain names, else its root's, else the query's."""
        at, default = step, self._tables.namespace
        while at.near:
            at = at.near
            named = self._wanted(at, row) if at.namespace else None
            if named and named.namespace is not None:
                return named.namespace
        if step.in_condition:
            return ""
        if at is step or step.stays_in_namespace or not (at.bound or at.name):
            return default
        root: GraphNode = row[at.slot]
        if root.kind.resource == "namespaces":
            return name_of(root.obj)
        return default and (namespace_of(root.obj) or default)

    def _roots(self, step: NodeStep, row: Row, wanted: _NodeFilter) -> list[GraphNode]:
        found = [node for kind in step.kinds for node in self._scan(step, kind, row, wanted)]
        return sorted(found, key=sort_key) if len(step.kinds) > 1 else found

    def _scan(self, step: NodeStep, kind: Kind, row: Row, wanted: _NodeFilter) -> list[GraphNode]:
        if kind.namespaced and wanted.nowhere:
            return []
        source = self._source(step, kind, row, wanted)
        scope = source.scope if kind.namespaced else ""
        objects: Iterable[Obj]
        if wanted.name is not None:
            objects = source.named(scope, wanted.name)
        elif buckets := list(self._buckets(step, row, source, wanted)):
            fewest = min(buckets, key=len)
            objects = (obj for obj in fewest if not scope or namespace_of(obj) == scope)
        else:
            objects = everything_in(source, scope)
        return [self._make_node(kind, obj) for obj in objects]

    def _buckets(
        self, step: NodeStep, row: Row, source: StepCandidates, wanted: _NodeFilter
    ) -> Iterator[Sequence[Obj]]:
        """What each index offers for this row. Every one holds all the objects that match."""
        if source not in self._joins:
            self._joins[source] = [JoinLookup(join, source, self._env) for join in step.joins]
        for join in self._joins[source]:
            if (found := join.find(row)) is not None:
                yield found
        if any(value in step.varying for _, value in step.labels):
            table = source.table(source.scope)
            yield from (table.find(_LABELS, pair) for pair in wanted.labels.items())

    def _neighbours(self, step: NodeStep, row: Row, wanted: _NodeFilter) -> list[GraphNode]:
        assert step.near
        near: GraphNode = row[step.near.slot]
        nodes = []
        for kind, links in step.links.get(near.kind, {}).items():
            if not (kind.namespaced and wanted.nowhere):
                source = self._source(step, kind, row, wanted)
                for link in links:
                    found = [self._make_node(kind, obj) for obj in link.follow(near.obj, source)]
                    nodes += found
                    if self._graph:
                        self._graph.followed |= _edges(step, near, found, link.relationship.name)
        if nodes:
            self._related.add(step)
        return sorted(dict.fromkeys(nodes), key=sort_key) if len(nodes) > 1 else nodes

    def _note_missing(self, step: NodeStep, row: Row, wanted: _NodeFilter) -> None:
        assert wanted.name is not None
        (kind,) = step.kinds
        if kind.namespaced and wanted.nowhere:
            return
        source = self._source(step, kind, row, wanted)
        beside = namespace_of(row[step.near.slot].obj) if step.near else ""
        namespace = (wanted.namespace or beside or source.scope) if kind.namespaced else ""
        if not source.named(namespace, wanted.name):
            self.awaited[Ref(kind, namespace, wanted.name)] = None


def _holds_or_fails(check: Expression, row: Row, env: Env) -> bool:
    try:
        return check.holds(row, env)
    except QueryError:  # it is asked again in its turn, unless an earlier condition is false
        return True


def _beside(node: GraphNode, wanted: _NodeFilter) -> _NodeFilter:
    """For finding a known object again, in its own namespace."""
    home = namespace_of(node.obj)
    return wanted._replace(namespace=home) if home else wanted


def _awaits(step: NodeStep) -> bool:
    return step.required and len(step.kinds) == 1


def _edges(
    step: NodeStep, near: GraphNode, found: list[GraphNode], relationship: str
) -> dict[Edge, None]:
    if step.is_rightwards:
        return {Edge(near.ref, far.ref, relationship): None for far in found}
    return {Edge(far.ref, near.ref, relationship): None for far in found}
