"""Which rows asked for each write, so that a refused write holds up only the rest of its rows."""

from collections import defaultdict

from kubewright.engine.compile.steps import CreateStep
from kubewright.language.environment import Row
from kubewright.language.syntax.source import Span
from kubewright.model.limits.pacing import paced
from kubewright.model.objects import Ref


class WriteRows:
    """A row that has passed a CREATE or MERGE holds that object's ref, under a key of its own.

    A later write follows from a refused one unless its row shows that it made another object
    there. So after an aggregate, which forgets that, every write does.
    """

    def __init__(self) -> None:
        self._asked: dict[Ref, list[tuple[int, Row]]] = defaultdict(list)
        """For each object: the offset of each clause that writes it, and the row."""
        self._keys: set[int] = set()
        self._refused: dict[int, set[Ref]] = defaultdict(set)

    def note(self, clause: Span, row: Row, ref: Ref) -> None:
        self._asked[ref].append((clause.start, row))

    def note_stated(self, step: CreateStep, rows: list[Row]) -> None:
        """Changes the rows. The key is negative, since aggregates have the other numbers."""
        self._keys.add(key := ~step.span.start)
        for row in paced(rows):
            row[key] = ref = row[step.slot].ref if row[step.slot] else None
            if ref:
                self.note(step.span, row, ref)

    def marks_of(self, row: Row) -> Row:
        """What a WITH must pass on."""
        return {key: row[key] for key in self._keys if key in row}

    def refuse(self, ref: Ref) -> None:
        for clause, _ in self._asked.get(ref, ()):
            self._refused[clause].add(ref)

    def is_held_up(self, ref: Ref, *, is_stated: bool) -> bool:
        """An object is stated if any of its rows got through, but changed only if all did."""
        if not self._refused:
            return False
        held = (
            any(
                earlier < clause and (~earlier not in row or row[~earlier] in refused)
                for earlier, refused in self._refused.items()
            )
            for clause, row in self._asked[ref]
        )
        return all(held) if is_stated else any(held)
