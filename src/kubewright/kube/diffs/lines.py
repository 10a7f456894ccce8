"""A unified diff whose cost grows with the number of lines.

difflib's grows with its square or worse, which a ConfigMap that holds a data file makes felt. The
price is that a heavily rearranged text may show more changed lines than it has to.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from typing import TypeAlias

_Pair: TypeAlias = tuple[int, int]
"""The position of a line that stays, in the old text and in the new."""

_LOOKAHEAD = 32
"""How many insertions and deletions are weighed against each other at a time."""


def unified_hunks(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    for hunk in _Grouper(old, new).get_grouped_opcodes():
        first, last = hunk[0], hunk[-1]
        yield f"@@ -{_span(first[1], last[2])} +{_span(first[3], last[4])} @@"
        for tag, old_start, old_end, new_start, new_end in hunk:
            sign = " " if tag == "equal" else "-"
            yield from (sign + line for line in old[old_start:old_end])
            if tag != "equal":
                yield from ("+" + line for line in new[new_start:new_end])


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


class _Grouper(SequenceMatcher[str]):
    """Has difflib make hunks of the matches that are found here."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__()
        self._blocks: list[Match] = []
        for i, j in _kept_lines(old, new):
            last = self._blocks[-1] if self._blocks else None
            if last and (last.a + last.size, last.b + last.size) == (i, j):
                self._blocks[-1] = Match(last.a, last.b, last.size + 1)
            else:
                self._blocks.append(Match(i, j, 1))
        self._blocks.append(Match(len(old), len(new), 0))

    def get_matching_blocks(self) -> list[Match]:
        return self._blocks


def _kept_lines(old: Sequence[str], new: Sequence[str]) -> Iterator[_Pair]:
    """Lines that are unique on both sides split the texts, as in a patience diff."""
    i = j = 0
    for anchor in [*_anchors(old, new), None]:
        old_end, new_end = anchor or (len(old), len(new))
        if i < old_end and j < new_end:
            yield from ((i + x, j + y) for x, y in _between(old[i:old_end], new[j:new_end]))
        if anchor:
            yield anchor
        i, j = old_end + 1, new_end + 1


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[_Pair]:
    """The longest run of unique lines that are in the same order on both sides."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    ends: list[int] = []  # for each length, the earliest place in `new` where such a run ends
    before: dict[int, int | None] = {}
    for line in old:
        if (j := places.get(line)) is not None:
            length = bisect_left(ends, j)
            before[j] = ends[length - 1] if length else None
            ends[length : length + 1] = [j]
    old_places = {line: i for i, line in enumerate(old)}
    run, j = [], ends[-1] if ends else None
    while j is not None:
        run.append((old_places[new[j]], j))
        j = before[j]
    return run[::-1]


def _between(old: Sequence[str], new: Sequence[str]) -> Iterator[_Pair]:
    """A common end needs no search, and neither does a line that one side lacks."""
    shared = set(old) & set(new)
    old_places = [i for i, line in enumerate(old) if line in shared]
    new_places = [j for j, line in enumerate(new) if line in shared]
    a, b = [old[i] for i in old_places], [new[j] for j in new_places]
    ending = []
    while a and b and a[-1] == b[-1]:
        del a[-1], b[-1]
        ending.append((old_places[len(a)], new_places[len(b)]))
    x = y = 0
    while x < len(a) and y < len(b):
        runs, x, y = _furthest(a, b, x, y)
        for i, j, size in runs:
            yield from zip(old_places[i : i + size], new_places[j : j + size], strict=True)
    yield from reversed(ending)


def _furthest(a: list[str], b: list[str], x: int, y: int) -> tuple[tuple[Match, ...], int, int]:
    """Myers' search from (x, y), cut short: the equal runs on the best path, and where it ends."""
    starts: dict[int, tuple[int, tuple[Match, ...]]] = {x - y: (x, ())}  # by diagonal
    best: tuple[tuple[Match, ...], int, int] = ((), x, y)
    for _ in range(_LOOKAHEAD):
        following: dict[int, tuple[int, tuple[Match, ...]]] = {}
        for diagonal, (start, runs) in starts.items():
            x, y = start, start - diagonal
            while x < len(a) and y < len(b) and a[x] == b[y]:
                x, y = x + 1, y + 1
            if x > start:
                runs = (*runs, Match(start, start - diagonal, x - start))
            if x == len(a) and y == len(b):
                return runs, x, y
            if x + y > best[1] + best[2]:
                best = runs, x, y
            if x < len(a) and following.get(diagonal + 1, (-1,))[0] <= x:
                following[diagonal + 1] = x + 1, runs
            if y < len(b) and following.get(diagonal - 1, (-1,))[0] < x:
                following[diagonal - 1] = x, runs
        starts = following
    return best
