"""What a row measured, and whether that meets its targets."""

import statistics
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from msgspec import Struct

OURS = "Kubewright"
BASELINE = "baseline"
PROTOTYPE = "bare prototype"


class Trial(NamedTuple):
    figures: dict[str, float]
    """By unit."""
    stopped: bool = False
    """It reached the time limit."""
    correct: bool = True


class Target(Struct):
    what: str
    value: float
    bound: float
    at_most: bool

    @property
    def holds(self) -> bool:
        return self.value <= self.bound if self.at_most else self.value >= self.bound


class Row(Struct):
    title: str
    samples: dict[str, dict[str, list[float]]] = {}
    """By contender, then by unit. The chart shows the first unit."""
    notes: dict[str, str] = {}
    targets: list[Target] = []

    async def race(
        self, contenders: Mapping[str, Callable[[], Awaitable[Trial]]], rounds: int
    ) -> None:
        """They take turns, and a different one goes first in each round."""
        names = list(contenders)
        self.samples |= {name: {} for name in names}
        for first in range(rounds):
            for name in names[first % len(names) :] + names[: first % len(names)]:
                if name not in self.notes:
                    self.record(name, await contenders[name]())

    def record(self, name: str, trial: Trial) -> None:
        for unit, value in trial.figures.items():
            self.samples.setdefault(name, {}).setdefault(unit, []).append(value)
        if trial.stopped or not trial.correct:
            self.notes[name] = "stopped at the limit" if trial.stopped else "different result"
            if name.startswith(OURS):
                raise RuntimeError(f"{self.title}: {name}: {self.notes[name]}")

    def median(self, name: str, unit: str) -> float:
        return statistics.median(self.samples[name][unit])

    def ratio(self, name: str, other: str, unit: str) -> float:
        return self.median(name, unit) / self.median(other, unit)

    def at_most(self, what: str, value: float, bound: float) -> None:
        self.targets.append(Target(what, value, bound, at_most=True))

    def at_least(self, what: str, value: float, bound: float) -> None:
        self.targets.append(Target(what, value, bound, at_most=False))
