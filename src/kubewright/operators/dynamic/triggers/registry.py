"""The triggers, found from the query fields of the spec, in the order of those."""

from importlib import import_module

from kubewright.operators.dynamic.api import QUERY_FIELDS
from kubewright.operators.dynamic.triggers.base import Trigger


def _load(field: str, module: str) -> type[Trigger]:
    trigger: type[Trigger] = import_module(f"{__package__}.{module}").TRIGGER
    trigger.field = field
    return trigger


TRIGGERS = [_load(field, module) for field, module in QUERY_FIELDS.items()]
