"""A statement's rows, kept as separate sets: they are every combination of one row from each.

`MATCH (j:Job), (s:Secret) DELETE j, s` so costs the Jobs plus the Secrets, not their product.
"""

from collections.abc import Collection

from msgspec import Struct, field

from kubewright.language.environment import Row
from kubewright.language.syntax.source import Span
from kubewright.model.errors import LimitExceeded
from kubewright.model.limits.pacing import paced


def check_row_count(count: int, limit: int) -> None:
    if count > limit:
        raise LimitExceeded(f"a statement may have at most {limit:,} rows; --max-rows raises that")


class RowSet(Struct, eq=False):
    """Rows over variables that no other set has, and over those that every row has."""

    rows: list[Row]
    slots: set[str] = field(default_factory=set)
    chains: list[Span] = field(default_factory=list)
    """Those that had to match for it to have rows."""


class RowSets:
    """Starts as one row, `constants`, which holds what every row has."""

    def __init__(self, constants: Row, max_rows: int) -> None:
        self.sets = [RowSet([constants])]
        self._constants = constants
        self._max_rows = max_rows

    @property
    def empty(self) -> bool:
        """Whether there is no combination, since some set has no row."""
        return not all(each.rows for each in self.sets)

    def clear(self) -> None:
        self.sets = [RowSet([])]

    def combined(self) -> RowSet:
        """Every combination, as the only set."""
        return self._combine(self.sets)

    def having(self, variables: Collection[str] | None) -> RowSet:
        """One set with all of these that are bound, or any if none is. None stands for all."""
        if variables is None:
            return self.combined()
        return self._combine(self._owners(variables) or self.sets[:1])

    def to_extend(self, variables: Collection[str]) -> RowSet:
        """The set that a pattern over these variables adds to: a new one if none is bound."""
        if owners := self._owners(variables):
            return self._combine(owners)
        if self.sets[-1].slots:
            self.sets.append(RowSet([self._constants]))
        return self.sets[-1]

    def _owners(self, variables: Collection[str]) -> list[RowSet]:
        return [each for each in self.sets if not each.slots.isdisjoint(variables)]

    def _combine(self, chosen: list[RowSet]) -> RowSet:
        whole, *others = chosen
        for other in others:
            check_row_count(len(whole.rows) * len(other.rows), self._max_rows)
            whole.rows = [a | b for a in paced(whole.rows) for b in paced(other.rows)]
            whole.slots |= other.slots
            whole.chains += other.chains
            self.sets.remove(other)
        return whole
