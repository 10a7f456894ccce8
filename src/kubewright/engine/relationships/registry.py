"""The one set of relationships: built in, derived from schemas, by ownership, and the user's."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from kubewright.engine.relationships.builtin import (
    OWNERS,
    builtin_relationships,
    lives_in,
    owned_by,
    reports_on,
)
from kubewright.engine.relationships.custom import custom_relationships
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.engine.relationships.derived import derived_relationships
from kubewright.engine.relationships.kind_graph import EdgeFilter, LinksByKind, can_own
from kubewright.engine.relationships.links import Link, Relationship, is_custom
from kubewright.engine.relationships.possible_uses import (
    could_be_a_crd,
    mentioned_by,
    used_from_outside,
)
from kubewright.language.values.graph import CONTAINS, OWNS
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.limits.pacing import paced, wait
from kubewright.model.reader import Reader
from kubewright.model.schema.types import ANY, Schema

_REPORT_GROUPS = ("openreports.io", "wgpolicyk8s.io")
"""Like an Event, a report names what it is about. The finding "unused" must not count as a use."""


class Relationships:
    """Tells how the kinds of one catalog are related. It reads schemas, so it needs `run_paced`."""

    def __init__(
        self, catalog: Catalog, reader: Reader, custom: Sequence[CustomRelationship] = ()
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._schemas: dict[Kind, Schema] = {}
        self._by_kinds: dict[tuple[Kind, Kind], list[Relationship]] = defaultdict(list)
        self._add(builtin_relationships(catalog))
        self._builtin_kinds = list(dict.fromkeys(kind for pair in self._by_kinds for kind in pair))
        for declared in custom:
            self._add(custom_relationships(declared, catalog))

    def _add(self, relationships: Iterable[Relationship]) -> None:
        for relationship in relationships:
            self._by_kinds[relationship.a, relationship.b].append(relationship)

    def _derive(self, kinds: Iterable[Kind]) -> None:
        new = [kind for kind in dict.fromkeys(kinds) if kind not in self._schemas]
        if new:
            schemas = wait(asyncio.gather(*map(self._reader.schema, new)))
            for kind, schema in zip(new, schemas, strict=True):
                self._schemas[kind] = schema or ANY
                self._add(derived_relationships(kind, self._schemas[kind], self._catalog))

    def all_declared(self) -> list[Relationship]:
        """All but those that hold for any kind: ownership, Namespaces and Events."""
        self._derive(self._catalog)
        return [
            relationship
            for relationships in self._by_kinds.values()
            for relationship in relationships
        ]

    def declared(self, near: Kind, far: Kind) -> list[Link]:
        """Every link between two kinds, except ownership that no built-in relationship names."""
        self._derive((near, far))
        links = [Link(relationship, True) for relationship in self._by_kinds.get((near, far), ())]
        links += [Link(relationship, False) for relationship in self._by_kinds.get((far, near), ())]
        if far.resource == "namespaces" and near.namespaced:
            links.insert(0, Link(lives_in(near, far), True))
        if near.resource == "namespaces" and far.namespaced:
            links.insert(0, Link(lives_in(far, near), False))
        if _is_event(near) and not _is_event(far):
            links.append(Link(reports_on(near, far), True))
        if _is_event(far) and not _is_event(near):
            links.append(Link(reports_on(far, near), False))
        return links

    def between(self, near: Kind, far: Kind) -> list[Link]:
        """Any object may own any other, so ownership is always among them."""
        links = self.declared(near, far)
        if _needs_ownership(near, far):
            links.append(Link(owned_by(near, far), True))
        if _needs_ownership(far, near):
            links.append(Link(owned_by(far, near), False))
        return links

    def neighbours(self, near: Kind) -> dict[Kind, list[Link]]:
        """What a node with no kind stands for, next to `near`.

        Never the Namespace that holds it: `(s)->(x) DELETE x` must not take that along.
        """
        listable = self.on_paths(())
        self._derive(listable)
        found = {}
        for far in listable:
            if far.resource == "namespaces":
                continue
            if _is_event(near):  # it may be about any kind, and owns none
                found[far] = [link for link in self.between(near, far) if link.from_a]
            elif is_custom(near) or self.declared(near, far):
                found[far] = self.between(near, far)
            elif _needs_ownership(near, far):
                found[far] = [Link(owned_by(near, far), True)]
        return {kind: links for kind, links in found.items() if links}

    def typed_neighbours(self, near: Kind, edge: EdgeFilter) -> dict[Kind, list[Link]]:
        """What a node with no kind stands for at the end of an edge that has a type."""
        self._derive(kinds := self.on_paths(()))
        found = {far: edge.keep(self.between(near, far)) for far in paced(kinds)}
        return {kind: links for kind, links in found.items() if links}

    def signs_of_use(self, used: Kind) -> Iterator[tuple[Kind, Link]]:
        """Whatever might be using an object, such as a custom resource that holds its name."""
        yield from ((used, link) for link in used_from_outside(used))
        holders = [kind for kind in self.on_paths(()) if could_be_a_crd(kind.group)]
        self._derive(holders)
        yield from ((kind, mentioned_by(used, kind, self._schemas[kind])) for kind in holders)

    def on_paths(self, named: Collection[Kind]) -> list[Kind]:
        """The kinds that are searched though a pattern does not name them, and those it does.

        One that cannot be watched is not stored either, and would fail every rule that read it.
        """
        stored = (kind for kind in self._catalog if kind.listable and kind.watchable)
        others = (
            kind for kind in stored if not _is_event(kind) and kind.group not in _REPORT_GROUPS
        )
        return list(dict.fromkeys((*others, *named)))

    def links_among(
        self, kinds: Collection[Kind], named: Collection[Kind], edge: EdgeFilter
    ) -> LinksByKind:
        """All but ownership that a path may follow. `named` are the kinds at its ends."""
        if edge.types == {OWNS}:
            return {}
        self._derive(kinds)
        among, pairs = set(kinds), set(self._by_kinds)
        for kind in kinds:
            if _is_event(kind) or (kind.resource == "namespaces" and CONTAINS in edge.types):
                pairs.update((kind, other) for other in kinds)
        links: LinksByKind = {}
        ordered = sorted(
            {*pairs, *((b, a) for a, b in pairs)}, key=lambda p: [k.resource for k in p]
        )
        for near, far in paced(ordered):
            if near in among and far in among:
                found = [
                    link
                    for link in edge.keep(self.declared(near, far))
                    if link.relationship.type != OWNS
                    # As for a node with no kind, a mere reference never leads to a Namespace.
                    and (far.resource != "namespaces" or far in named or CONTAINS in edge.types)
                ]
                if found:
                    links.setdefault(near, {})[far] = found
        return links

    @staticmethod
    def owns_indirectly(a: Kind, b: Kind) -> bool:
        """Whether one is known to own the other only through a third kind."""
        return any(
            owner.resource in OWNERS.get(middle, ())
            for child, owner in ((a, b), (b, a))
            for middle in OWNERS.get(child.resource, ())
        )

    def path_between(self, near: Kind, far: Kind) -> list[Kind]:
        """A shortest path between two kinds that have no relationship; empty if there is none."""
        self._derive(self._builtin_kinds)
        paths, seen = [[near]], {near}
        for path in paths:
            if self.declared(path[-1], far):
                return [*path, far]
            for kind in self._builtin_kinds:
                if kind not in seen and self.declared(path[-1], kind):
                    seen.add(kind)
                    paths.append([*path, kind])
        return []


def _is_event(kind: Kind) -> bool:
    return kind.resource in ("events", "events.events.k8s.io")


def _needs_ownership(child: Kind, owner: Kind) -> bool:
    return can_own(owner, child) and owner.resource not in OWNERS.get(child.resource, ())
