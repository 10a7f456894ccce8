"""The kinds that every cluster has, and their fields, as `scripts/builtin_kinds.py` saved them."""

from functools import cache
from pathlib import Path

import msgspec

from kubewright.kube.openapi import Packed, unpack
from kubewright.model.kinds import Kind, Shape

DATA_FILE = Path(__file__).with_name("builtin.json")


class Builtin(msgspec.Struct):
    kinds: list[Kind]
    shapes: Packed
    """One tree, whose top-level keys are each kind's `resource`."""


@cache
def builtin_shapes() -> dict[Kind, Shape]:
    data = msgspec.json.decode(DATA_FILE.read_bytes(), type=Builtin)
    shapes = unpack(data.shapes)
    return {kind: shapes[kind.resource] for kind in data.kinds}
