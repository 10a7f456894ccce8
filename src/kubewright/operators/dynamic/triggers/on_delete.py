"""`onDelete` runs once, when an object's deletion begins."""

from typing import Any

from kubewright.model.objects import Obj
from kubewright.operators.dynamic.triggers.base import Trigger


class OnDelete(Trigger):
    on_deletion = True

    def is_due(self, obj: Obj, recorded: Any) -> bool:
        return True


TRIGGER = OnDelete
