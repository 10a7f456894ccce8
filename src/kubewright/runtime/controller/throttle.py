"""Slows down the runs for an object when they keep writing, as in a fight with another writer."""

from collections.abc import Hashable

from kubewright.model.clock import clock
from kubewright.runtime.rate_limits import Rate, TokenBucket

_FEW_BUCKETS = 1024


class LoopThrottle:
    """One for each control loop. A `key` is that of a watched object."""

    def __init__(self) -> None:
        self._buckets: dict[int, TokenBucket] = {}
        """By a hash, since what is counted can be as large as a whole object."""
        self._tidy_at = _FEW_BUCKETS
        self._paused_until: dict[Hashable, float] = {}

    def count(self, key: Hashable, what: Hashable, rate: Rate) -> float:
        """Notes that a run did `what`. Returns the pause that this causes, in seconds, or 0."""
        now, place = clock.monotonic(), hash((key, what))
        if len(self._buckets) > self._tidy_at:
            self._buckets = {k: each for k, each in self._buckets.items() if not each.is_full(now)}
            self._tidy_at = _FEW_BUCKETS + 2 * len(self._buckets)
        bucket = self._buckets[place] = self._buckets.get(place) or TokenBucket(rate)
        bucket.take(now)
        if pause := bucket.wait(now):
            self._paused_until[key] = max(self._paused_until.get(key, 0), now + pause)
        return pause

    def pause(self, key: Hashable) -> float:
        """Seconds for which the key's next run must still wait; 0 if it may begin."""
        if key in self._paused_until:
            if (left := self._paused_until[key] - clock.monotonic()) > 0:
                return left
            del self._paused_until[key]
        return 0
