"""Works out the relationships that each edge of a pattern follows."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

from kubewright.engine.compile.context import UNRESOLVED, CompileContext
from kubewright.engine.compile.properties import spanning
from kubewright.engine.compile.steps import Hops, NodeStep
from kubewright.engine.compile.usage import Usage
from kubewright.engine.relationships.kind_graph import EdgeFilter, LinksByKind, reachable
from kubewright.engine.relationships.links import Link, is_custom
from kubewright.language import messages as m
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import QueryError, Span
from kubewright.language.values.graph import OWNS
from kubewright.model.kinds import Kind
from kubewright.model.limits.pacing import paced

if TYPE_CHECKING:
    from kubewright.engine.relationships.registry import Relationships

_OWNER_PATHS = [("metadata", "ownerReferences", k) for k in ("apiVersion", "kind", "name", "uid")]


class EdgePlanner:
    """For one statement. It reads schemas, so it needs `run_paced`."""

    def __init__(self, context: CompileContext, usage: Usage) -> None:
        self._context = context
        self._usage = usage

    @cached_property
    def _relationships(self) -> "Relationships":
        from kubewright.engine.relationships.registry import (
            Relationships,  # many queries have no edge
        )

        return Relationships(self._context.catalog, self._context.reader, self._context.custom)

    def link(
        self, step: NodeStep, edge: s.EdgePattern, chain: s.Chain, *, any_use: bool, named: bool
    ) -> None:
        """Fills in the step's links, and its kinds if it has none.

        With `any_use`, mere signs of use count. `named`: the query spells out both ends' kinds.
        """
        near = step.near
        assert near
        types = frozenset(str(each.value) for each in edge.types)
        wanted = EdgeFilter(types, edge.direction if step.is_rightwards else -edge.direction)
        hops = edge.hops or (chain.shortest and (1, 1))
        if UNRESOLVED in (*near.kinds, *step.kinds):
            step.kinds = step.kinds or (UNRESOLVED,)
        elif hops:
            signs = self._neighbours(near, wanted, signs_only=True) if any_use else {}
            step.hops = self._hops(step, near, wanted, *hops)
            step.hops.shortest = chain.shortest
            step.links = signs if hops[0] <= 1 <= hops[1] else {}
            step.kinds = tuple(dict.fromkeys((*step.kinds, *_far_kinds(step.links))))
        elif not step.kinds:
            step.links = self._neighbours(near, wanted if types else None, any_use=any_use)
            step.kinds = _far_kinds(step.links)
        elif named or types or len(near.kinds) == len(step.kinds) == 1:
            self._link_pairs(step, near, wanted if types else None, named=named)
        else:
            self._link_neighbours(step, near)
        if not step.kinds:
            ends = " or ".join(map(str, near.kinds)), "any kind"
            self._context.report(_no_edge(wanted, *ends), edge.span)
            step.kinds = (UNRESOLVED,)
        for by_kind in (*step.links.values(), *(step.hops.links.values() if step.hops else ())):
            for links in paced(by_kind.values()):
                self._usage.need(read for link in links for read in link.relationship.reads())

    def _neighbours(
        self,
        near: NodeStep,
        wanted: EdgeFilter | None,
        *,
        any_use: bool = False,
        signs_only: bool = False,
    ) -> LinksByKind:
        relationships = self._relationships
        found: LinksByKind = {}
        for here in near.kinds:
            if signs_only:
                links = {}
            elif wanted:
                links = relationships.typed_neighbours(here, wanted)
            else:
                links = relationships.neighbours(here)
            if any_use or signs_only:
                for there, link in relationships.signs_of_use(here):
                    if not wanted or wanted.keep([link]):
                        links[there] = [*links.get(there, ()), link]
            found[here] = links
        return found

    def _link_pairs(
        self, step: NodeStep, near: NodeStep, wanted: EdgeFilter | None, *, named: bool
    ) -> None:
        relationships, span = self._relationships, spanning(near.span, step.span)
        pairs = [(here, there) for here in near.kinds for there in step.kinds]
        for here, there in paced(pairs):
            links = relationships.between(here, there)
            step.links.setdefault(here, {})[there] = wanted.keep(links) if wanted else links
            if (named or len(pairs) == 1) and (
                error := self._surely_wrong(here, there, wanted, span)
            ):
                self._context.errors.add(error)
        here, there = pairs[0]
        if not wanted:
            if not any(relationships.declared(*pair) for pair in pairs):
                step.unrelated = partial(_unrelated, relationships, here, there, span)
        elif not any(links for by_kind in step.links.values() for links in by_kind.values()):
            is_reversed = wanted._replace(direction=0).keep(relationships.declared(here, there))
            self._context.report(
                _no_edge(wanted, here, there) + m.OTHER_WAY * bool(is_reversed), span
            )

    def _surely_wrong(
        self, here: Kind, there: Kind, wanted: EdgeFilter | None, span: Span
    ) -> QueryError | None:
        """Ownership could link any two kinds, but between these it is known to work otherwise."""
        relationships = self._relationships
        declared = relationships.declared(here, there)
        is_indirect = relationships.owns_indirectly(here, there)
        if not wanted:
            return (
                _unrelated(relationships, here, there, span)
                if is_indirect and not declared
                else None
            )
        if OWNS not in wanted.types or wanted.keep(declared):
            return None
        if is_indirect:
            return QueryError(_no_edge(wanted, here, there) + m.OWNS_INDIRECTLY, span)
        if EdgeFilter(frozenset([OWNS]), 0).keep(declared):
            return QueryError(_no_edge(wanted, here, there) + m.OTHER_WAY, span)
        return None

    def _link_neighbours(self, step: NodeStep, near: NodeStep) -> None:
        """One end may be any of many kinds, since a node with no kind has bound it."""
        for there in step.kinds:
            neighbours = self._relationships.neighbours(there)
            for here in near.kinds:
                links = [link.reversed() for link in neighbours.get(here, ())]
                if len(step.kinds) > 1 or here.resource == "namespaces":
                    links = self._relationships.between(here, there)
                step.links.setdefault(here, {})[there] = links

    def _hops(
        self, step: NodeStep, near: NodeStep, wanted: EdgeFilter, least: int, most: int
    ) -> Hops:
        ends = {*near.kinds, *step.kinds}
        among = self._relationships.on_paths(ends)
        links = self._relationships.links_among(among, ends, wanted)
        kinds = reachable(near.kinds, links, wanted, among)
        if step.kinds and least and kinds.isdisjoint(step.kinds):
            span = spanning(near.span, step.span)
            self._context.report(_no_edge(wanted, near.kinds[0], step.kinds[0]), span)
        possible = kinds if least else kinds | {*near.kinds}
        step.kinds = step.kinds or tuple(sorted(possible, key=lambda kind: kind.resource))
        if wanted.goes_to_owned or wanted.goes_to_owners:
            self._usage.need(
                (kind, path) for kind in (*kinds, *near.kinds) for path in _OWNER_PATHS
            )
        used = {kind: each for kind, each in links.items() if kind in kinds or kind in near.kinds}
        return Hops(least, most, wanted, used, frozenset(kinds))

    def new_link(self, bound: Kind, new: Kind, span: Span) -> Link | None:
        """The relationship that tells which fields relate a new object to a bound one."""
        relationships = self._relationships
        links = relationships.declared(bound, new)
        if not links and is_custom(bound):
            links = [link for link in relationships.between(bound, new) if not link.from_a]
        usable = next((link for link in links if link.relationship.initial_fields), None)
        if not links:
            self._context.errors.add(_unrelated(relationships, bound, new, span))
        elif not usable:
            self._context.report(m.CANNOT_RELATE_NEW.format(new, bound), span)
        return usable


def _far_kinds(links: LinksByKind) -> tuple[Kind, ...]:
    return tuple(dict.fromkeys(far for each in links.values() for far in each))


def _no_edge(wanted: EdgeFilter, here: object, there: object) -> str:
    ends = (there, here) if wanted.direction < 0 else (here, there)
    return m.NO_SUCH_EDGE.format(" or ".join(sorted(wanted.types)) or "such", *ends)


def _unrelated(relationships: "Relationships", here: Kind, there: Kind, span: Span) -> QueryError:
    message = m.UNRELATED.format(here.plural, there.plural)
    if path := relationships.path_between(here, there):
        message += m.PATH_EXISTS.format("->".join(f"(:{kind.name})" for kind in path))
    return QueryError(message, span)
