"""A record of the latest writes, small enough that filling it does not show in memory."""

from collections.abc import Hashable
from struct import Struct
from typing import Generic, TypeVar

T = TypeVar("T")

_HASH = Struct("q")
_PER_BUCKET = 128


class LatestByKey(Generic[T]):
    """The values of about the `size` latest keys. Of a key it keeps only the 64-bit hash.

    An entry takes 16 bytes, where a dict's takes about 100. With a dict, an operator that keeps
    making objects grows by megabytes over its first hours, which looks like a leak.
    """

    def __init__(self, size: int) -> None:
        self._count = max(1, size // _PER_BUCKET)
        self._buckets: dict[int, tuple[bytearray, list[T]]] = {}
        """Packed hashes and their values, the oldest first."""

    def get(self, key: Hashable) -> T | None:
        hashed = hash((key,))
        hashes, values = self._buckets.get(hashed % self._count) or (b"", [])
        at = hashes.find(_HASH.pack(hashed))
        return values[at // _HASH.size] if at >= 0 else None

    def put(self, key: Hashable, value: T) -> None:
        hashed = hash((key,))
        hashes, values = self._buckets.setdefault(hashed % self._count, (bytearray(), []))
        at = hashes.find(packed := _HASH.pack(hashed))
        if at >= 0 or len(values) == _PER_BUCKET:
            at = max(at, 0)
            del hashes[at : at + _HASH.size], values[at // _HASH.size]
        hashes.extend(packed)
        values.append(value)
