"""How long to wait: after failures, and when something is done too often."""

import math
import random
from typing import NamedTuple


def backoff(failures: int, first: float, longest: float) -> float:
    """Seconds to wait after this many failures in a row: doubling, less up to a fifth."""
    return min(first * 2.0 ** min(failures - 1, 32), longest) * random.uniform(0.8, 1)


class Rate(NamedTuple):
    """`burst` at once, and then `refill` more every so many `seconds`."""

    burst: int
    seconds: float
    refill: int = 1


class TokenBucket:
    """Counts uses against a rate. `now` is in seconds, on any one monotonic clock."""

    __slots__ = ("_rate", "_refilled_at", "_used")

    def __init__(self, rate: Rate) -> None:
        self._rate = rate
        self._used = 0
        self._refilled_at = 0.0

    def take(self, now: float) -> None:
        """Also from an empty bucket, which then takes longer to refill."""
        if self.is_full(now):
            self._used, self._refilled_at = 0, now
        self._used += 1

    def wait(self, now: float) -> float:
        """Seconds until it has a token again; 0 if it has one."""
        burst = self._rate.burst
        return max(0, self._down_to(burst - 1) - now) if self._used >= burst else 0

    def is_full(self, now: float) -> bool:
        return not self._used or self._down_to(0) <= now

    def _down_to(self, used: int) -> float:
        """The time at which no more than `used` tokens are missing."""
        refills = math.ceil((self._used - used) / self._rate.refill)
        return self._refilled_at + refills * self._rate.seconds
