"""Semantic versions, as `semver()` gives them."""

import re
from typing import Any, Self

from kubewright.language.values.basic import TypedValue
from kubewright.model.objects import Obj

_CORE = re.compile(r"[vV]?(\d{1,18}(?:\.\d{1,18}){0,2})(?![\d.])", re.ASCII)


class SemanticVersion(TypedValue, described="a version"):
    """Ordered as SemVer 2.0 says: a pre-release comes before its release, and builds are equal."""

    __slots__ = ("_version",)

    def __init__(self, version: Any) -> None:
        self._version = version

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Also as images are tagged: with a `v`, with fewer parts, or like `22.04`."""
        from semver import Version

        text = text.strip()
        if len(text) > 256 or not (core := _CORE.match(text)):
            return None
        numbers = ".".join(str(int(part)) for part in core[1].split("."))
        try:
            return cls(Version.parse(numbers + text[core.end() :], optional_minor_and_patch=True))
        except ValueError:
            return None

    @property
    def order(self) -> tuple[Any, ...]:
        return (self._version,)

    def members(self) -> Obj:
        return dict(self._version.to_dict())

    def __str__(self) -> str:
        return str(self._version)
