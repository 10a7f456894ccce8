"""Which relationships an edge of a pattern may follow, by its types and its direction."""

from collections.abc import Collection, Iterable
from typing import NamedTuple, TypeAlias

from kubewright.engine.relationships.links import Link
from kubewright.language.values.graph import CONTAINS, OWNS
from kubewright.model.kinds import Kind

LinksByKind: TypeAlias = dict[Kind, dict[Kind, list[Link]]]
"""By the kind of the near object, then by the kind of the far one."""


class EdgeFilter(NamedTuple):
    """What the edge asks for, as seen from the node that matching comes from."""

    types: frozenset[str]
    """Empty for all but CONTAINS, which would relate everything in a namespace."""
    direction: int
    """1 to go as edges point, -1 to go against them, and 0 for both."""

    def allows(self, type: str, direction: int) -> bool:
        typed = type in self.types if self.types else type != CONTAINS
        return typed and self.direction in (0, direction)

    def keep(self, links: Iterable[Link]) -> list[Link]:
        """Never a shortcut over several edges."""
        return [
            link
            for link in links
            if self.allows(link.relationship.type, link.direction) and link.relationship.is_direct
        ]

    @property
    def goes_to_owned(self) -> bool:
        return self.allows(OWNS, 1)

    @property
    def goes_to_owners(self) -> bool:
        return self.allows(OWNS, -1)


def reachable(
    starts: Collection[Kind], links: LinksByKind, edge: EdgeFilter, among: Collection[Kind]
) -> set[Kind]:
    """The kinds that one or more edges may lead to. Any object may own any other."""
    found: set[Kind] = set()
    pending, owning = list(starts), set()
    while pending:
        near = pending.pop()
        nexts = set(links.get(near, ()))
        if near.namespaced not in owning:  # which is all that ownership depends on
            owning.add(near.namespaced)
            nexts.update(
                far
                for far in among
                if (edge.goes_to_owned and can_own(near, far))
                or (edge.goes_to_owners and can_own(far, near))
            )
        pending += nexts - found
        found |= nexts
    return found


def can_own(owner: Kind, owned: Kind) -> bool:
    return owned.namespaced or not owner.namespaced
