"""The kinds that every cluster has, and their schemas, as `scripts/builtin_kinds.py` saved them."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from kubewright.model.kinds import Kind
from kubewright.model.schema.types import PackedSchemas, Schema

DATA_FILE = Path(__file__).with_name("builtin.json")
DESCRIPTIONS_FILE = DATA_FILE.with_name("descriptions.json")
"""By definition and field: the Kubernetes Authors' texts, under the Apache License 2.0."""


class Saved(msgspec.Struct):
    kinds: list[Kind]
    schemas: PackedSchemas


class Builtin(NamedTuple):
    kinds: list[Kind]
    """Each at its preferred version."""
    schemas: dict[str, Schema]
    """Of every version that is served, by `schema_key`."""

    @property
    def metadata(self) -> Schema:
        return self.schemas["v1 Namespace"].fields["metadata"]


def schema_key(kind: Kind) -> str:
    return f"{kind.api_version} {kind.name}"


@cache
def builtin() -> Builtin:
    saved = msgspec.json.decode(DATA_FILE.read_bytes(), type=Saved)
    return Builtin(saved.kinds, saved.schemas.unpack())
