"""How much memory this process has, and how much its container allows. Linux only."""

import mmap
import os
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from time import monotonic

from kubewright.model.errors import KubewrightError
from kubewright.model.values.quantities import Quantity

_VARIABLE = "KUBEWRIGHT_MEMORY_LIMIT"
_UNLIMITED = 1 << 60
"""cgroup v1 gives a number beyond this where there is no limit."""
_REREAD_SECONDS = 10
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
"""Parameters of glibc's `mallopt`."""


def memory_limit() -> int | None:
    """In bytes. It is read again from time to time, since a pod can be resized while it runs."""
    if sys.platform != "linux":
        return None
    return _limit(os.environ.get(_VARIABLE, "").strip(), monotonic() // _REREAD_SECONDS)


@lru_cache(maxsize=1)
def _limit(given: str, period: float) -> int | None:
    if not given:
        return cgroup_limit(Path("/"))
    quantity = Quantity.parse(given)
    if quantity is None or quantity.amount < 1:
        raise KubewrightError(f"{_VARIABLE} must be a quantity such as 128Mi, not {given!r}")
    return int(quantity.amount)


def cgroup_limit(root: Path) -> int | None:
    """The least limit on this process's cgroup and those above it, in cgroup v1 or v2.

    A container often sees its own cgroup at the top, under a path that it cannot see.
    """
    limits = []
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        top = root / "sys/fs/cgroup" / controllers
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        own = Path(path.lstrip("/"))
        limits += [_text(top / each / name) for each in (own, *own.parents)]
    least = min((int(text) for text in limits if text.isdigit()), default=_UNLIMITED)
    return least if least < _UNLIMITED else None


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text("utf-8").strip()
    return ""


def memory_in_use() -> int:
    """Resident bytes, without the pages of files, which the kernel can drop."""
    descriptor = os.open("/proc/self/statm", os.O_RDONLY)
    try:
        _, resident, of_files, *_ = os.read(descriptor, 256).split()
    finally:
        os.close(descriptor)
    return (int(resident) - int(of_files)) * mmap.PAGESIZE


def return_free_memory() -> None:
    """glibc keeps what is freed, where it would go on counting as in use. musl does not."""
    import ctypes  # only a large run pays for the import

    with suppress(AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


def keep_buffers_off_the_heap() -> None:
    """For a process that runs for long. Does nothing without glibc.

    Each TLS connection has a buffer of 256 KiB, of which it uses little. glibc soon takes such
    blocks from its heap, where they come and go among small ones, so that ever more of the heap
    gets touched. Mapped by themselves, they cost only what is used, and go back when freed.
    """
    import ctypes

    with suppress(AttributeError, TypeError):
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 200 << 10)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 20)  # it no longer adapts, and 128 KiB would thrash
