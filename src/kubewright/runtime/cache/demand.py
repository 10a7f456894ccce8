"""Which fields of a kind are still read, so that a cache can drop those of rules that have gone."""

import time
from weakref import WeakValueDictionary

from kubewright.model.fields import IDENTITY, Fields


class FieldClaim:
    """While anything refers to this, the cache keeps its fields."""

    __slots__ = ("__weakref__",)


class Demand:
    """The fields that one kind's readers hold a claim on, or have asked for of late."""

    def __init__(self) -> None:
        self._claims: WeakValueDictionary[Fields, FieldClaim] = WeakValueDictionary()
        self._asked: dict[FieldClaim, float] = {}
        """An event's query holds no claim between its runs. Without this each could cost a list."""

    def claim(self, fields: Fields) -> FieldClaim:
        claim = self._claims.get(fields) or self._claims.setdefault(fields, FieldClaim())
        self._asked[claim] = time.monotonic()
        return claim

    def sweep(self, idle: float) -> None:
        since = time.monotonic() - idle
        self._asked = {claim: at for claim, at in self._asked.items() if at > since}

    def within(self, held: Fields) -> Fields:
        """The part of what a watch holds that is still wanted."""
        return IDENTITY.with_all(each for each in list(self._claims) if held.covers(each))
