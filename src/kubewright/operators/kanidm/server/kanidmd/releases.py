"""Container image references, and the Kanidm release that one names."""

import re
from typing import NamedTuple, Self

_RELEASE = re.compile(r"v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?(?:[-_].*)?", re.ASCII)


class Release(NamedTuple):
    major: int
    minor: int
    patch: int | None
    """None in a tag such as 1.10, which may stand for any patch."""


class Reference(NamedTuple):
    repository: str
    tag: str
    """Empty if there is none, as is `digest`."""
    digest: str

    @classmethod
    def parse(cls, image: str) -> Self:
        named, _, digest = image.partition("@")
        repository, colon, tag = named.rpartition(":")
        if not colon or "/" in tag:  # that colon began a registry's port
            repository, tag = named, ""
        return cls(repository, tag, digest)

    def is_at_least(self, major: int, minor: int) -> bool | None:
        """None if nothing in it tells which release it is."""
        if self.release:
            return self.release[:2] >= (major, minor)
        return True if self.tag in ("", "latest", "devel") and not self.digest else None

    @property
    def release(self) -> Release | None:
        found = _RELEASE.fullmatch(self.tag)
        if found is None:
            return None
        major, minor, patch = found.groups()
        return Release(int(major), int(minor), None if patch is None else int(patch))
