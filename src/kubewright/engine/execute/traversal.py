"""Finds the paths of one variable-length edge, such as `-[:OWNS*]->`. Runs under `run_paced`.

Any object may own any other, so no list of kinds can say where a path goes on. Towards owners,
an object names them. Towards what is owned, the search first works back from the kinds that may
end the path, and so reads only those that are really on the way.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import TypeAlias

from kubewright.engine.compile.steps import Hops, NodeStep
from kubewright.engine.execute.edges import Hop, MakeNode, hops_from
from kubewright.engine.execute.tables import StepCandidates, Tables
from kubewright.engine.relationships.builtin import owned_by
from kubewright.engine.relationships.kind_graph import can_own
from kubewright.engine.relationships.links import Link, everything_in
from kubewright.language.values.basic import SMALL_OBJECT, GraphNode
from kubewright.model.errors import LimitExceeded
from kubewright.model.kinds import Kind
from kubewright.model.limits.pacing import paced, reserve
from kubewright.model.objects import Obj, namespace_of

Route: TypeAlias = tuple[Hop, ...]
_Links: TypeAlias = dict[Kind, list[Link]]

_GETS_BEFORE_A_LIST = 20


class Traversal:
    """For one step and one default namespace. It keeps what it has learnt from row to row."""

    def __init__(
        self, step: NodeStep, scope: str, tables: Tables, make_node: MakeNode, max_paths: int
    ) -> None:
        assert step.hops
        self._step = step
        self._hops: Hops = step.hops
        self._scope = scope
        self._tables = tables
        self._make_node = make_node
        self._max_paths = max_paths
        self._onward: dict[GraphNode, list[Hop]] = {}
        self._links: dict[str, dict[Kind, _Links]] = {}
        self._gets: Counter[Kind] = Counter()
        self._owned_by = cache(owned_by)
        self._paths_left = 0

    def routes(self, start: GraphNode) -> dict[GraphNode, list[Route]]:
        """By the object at their end, which has one of the step's kinds."""
        hops, kinds = self._hops, set(self._step.kinds)
        self._paths_left = self._max_paths
        by_breadth = hops.shortest or (hops.ends_only and hops.least <= 1)
        found: dict[GraphNode, list[Route]] = {}
        for end, route in (self._shortest if by_breadth else self._every)(start):
            if len(route) >= hops.least and end.kind in kinds:
                found.setdefault(end, []).append(route)
        return found

    def _every(self, start: GraphNode) -> Iterator[tuple[GraphNode, Route]]:
        pending: list[tuple[GraphNode, Route]] = [(start, ())]
        while pending:
            node, route = pending.pop()
            yield node, route
            if len(route) < self._hops.most and (onward := self._hops_from(node)):
                visited = {start, *(hop.far for hop in route)}
                pending += (
                    (hop.far, self._longer(route, hop))
                    for hop in reversed(onward)
                    if hop.far not in visited
                )

    def _shortest(self, start: GraphNode) -> Iterator[tuple[GraphNode, Route]]:
        wants_all, visited = self._hops.shortest == "all", {start}
        level: dict[GraphNode, list[Route]] = {start: [()]}
        yield start, ()
        for _ in range(self._hops.most):
            last, level = level, {}
            for node, routes in paced(last.items()):
                for hop in self._hops_from(node):
                    if hop.far not in visited and (wants_all or hop.far not in level):
                        longer = (self._longer(route, hop) for route in routes)
                        level.setdefault(hop.far, []).extend(longer)
            visited.update(level)
            yield from ((node, route) for node, routes in level.items() for route in routes)

    def _longer(self, route: Route, hop: Hop) -> Route:
        reserve(2 * SMALL_OBJECT)
        self._paths_left -= 1
        if self._paths_left < 0:
            raise LimitExceeded(
                f"more than {self._max_paths:,} paths lead from one object towards "
                f"{self._step.span.text}; give the edge a type, a direction or a lower bound, or "
                "use shortestPath()"
            )
        return *route, hop

    def _hops_from(self, node: GraphNode) -> list[Hop]:
        if (known := self._onward.get(node)) is not None:
            return known
        links = self._links_in(self._place_of(node)).get(node.kind, {})
        if self._hops.edge.goes_to_owners:
            links = dict(links)
            for owner in dict.fromkeys(self._owner_kinds(node.kind, node.obj)):
                links[owner] = [*links.get(owner, ()), Link(self._owned_by(node.kind, owner), True)]
        if not links:
            return []
        for kind, each in links.items():
            if any(link.goes_by_name for link in each):
                self._gets[kind] += 1
                if self._gets[kind] > _GETS_BEFORE_A_LIST and self._hops.edge.goes_to_owners:
                    self._source(kind).table(self._place_of(node))
        self._onward[node] = hops_from(node, links, self._source, self._make_node)
        return self._onward[node]

    def _source(self, kind: Kind) -> StepCandidates:
        only = self._scope if self._step.stays_in_namespace else ""
        return self._tables.source(self._step, kind, self._scope, only)

    def _place_of(self, node: GraphNode) -> str:
        """The namespace to read in for it. Empty if the query reads in all of them anyway."""
        if not self._scope and not (self._step.in_condition and self._tables.namespace):
            return ""
        return namespace_of(node.obj) or self._scope

    def _owner_kinds(self, kind: Kind, obj: Obj) -> Iterator[Kind]:
        for each in obj["metadata"].get("ownerReferences") or ():
            owner = self._tables.catalog.find(each.get("apiVersion") or "", each.get("kind") or "")
            if owner and owner.listable and can_own(owner, kind):
                yield owner

    def _links_in(self, namespace: str) -> dict[Kind, _Links]:
        """By kind: the links that can lead on to an end of the path, except those to owners."""
        if namespace in self._links:
            return self._links[namespace]
        hops, edge = self._hops, self._hops.edge
        links: dict[Kind, _Links] = {}
        # Towards owners, any kind may lead to any other.
        useful = set(hops.kinds if edge.goes_to_owners else hops.kinds & {*self._step.kinds})
        if edge.goes_to_owned and namespace:
            # What an object in another namespace owns cannot be told from this one.
            useful.update(self._in_other_namespaces())
        pending = sorted(useful, key=lambda kind: kind.resource)
        for far in paced(pending):
            leading = {near: list(each[far]) for near, each in hops.links.items() if far in each}
            for owner in self._owners_of(far, namespace) if edge.goes_to_owned else ():
                leading.setdefault(owner, []).append(Link(self._owned_by(far, owner), False))
            for near, each in leading.items():
                links.setdefault(near, {})[far] = each
            new = [near for near in leading if near in hops.kinds and near not in useful]
            useful.update(new)
            pending += new
        self._links[namespace] = links
        return links

    def _in_other_namespaces(self) -> Iterator[Kind]:
        for by_kind in self._hops.links.values():
            for far, links in by_kind.items():
                if any(link.relationship.crosses_namespaces for link in links):
                    yield far

    def _owners_of(self, kind: Kind, namespace: str) -> list[Kind]:
        objects = paced(everything_in(self._source(kind), namespace))
        return list(dict.fromkeys(each for obj in objects for each in self._owner_kinds(kind, obj)))
