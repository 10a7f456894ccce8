"""`onCreate` runs once for each uid. It records True."""

from typing import Any

from kubewright.model.objects import Obj
from kubewright.operators.dynamic.triggers.base import Trigger


class OnCreate(Trigger):
    outlives_object = True

    def is_due(self, obj: Obj, recorded: Any) -> bool:
        return not recorded

    def done(self, obj: Obj) -> bool:
        return True


TRIGGER = OnCreate
