"""`reconcile` runs at the start, and whenever its last run could have decided otherwise."""

from typing import Any

from kubewright.language.syntax.statement import Dialect
from kubewright.model.objects import Obj
from kubewright.operators.dynamic.triggers.base import Trigger


class Reconcile(Trigger):
    dialect = Dialect.RECONCILE
    reconciles = True

    def is_due(self, obj: Obj, recorded: Any) -> bool:
        return self.context.loop is None or self.context.loop.is_out_of_date(obj)


TRIGGER = Reconcile
