"""What a standby has lately seen come and go, which a list made on taking over could not tell."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from kubewright.model.objects import Obj, uid_of
from kubewright.runtime.cache.tracking import Transition


class _Entry(NamedTuple):
    """An object as it appeared and as it was deleted. `at` is when it was first seen."""

    at: float
    first: Obj | None = None
    last: Obj | None = None


class MissedEvents:
    """Keeps the first and the last state of the objects that a rule selects, for `seconds`."""

    def __init__(self, selects: Callable[[Obj], bool], seconds: float) -> None:
        self._selects = selects
        self._seconds = seconds
        self._entries: OrderedDict[str, _Entry] = OrderedDict()

    def saw(self, old: Obj | None, new: Obj | None, listed: bool) -> None:
        now, entries = time.monotonic(), self._entries
        while entries and next(iter(entries.values())).at < now - self._seconds:
            entries.popitem(last=False)
        was_selected = old is not None and self._selects(old)
        if new is None:
            if old and was_selected:
                entries[uid_of(old)] = entries.get(uid_of(old), _Entry(now))._replace(last=old)
        elif not self._selects(new):
            entries.pop(uid_of(new), None)
        elif not was_selected and not listed:
            entries[uid_of(new)] = _Entry(now, first=new)

    def missed(self, since: float) -> Iterator[Transition]:
        """The appearances and deletions to replay to a new leader. Its ledger shows which are news.

        A ledger forgets an object once its deletion is handled. So an object that has gone is
        replayed as new only if it came after `since`, when the old leader can no longer have
        handled it.
        """
        for at, first, last in list(self._entries.values()):
            if first and (last is None or at >= since):
                yield None, first
            if last:
                yield last, None
