"""Where a run of a rule's query reads and writes."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from kubewright.engine.execute.decision import MAX_ROWS
from kubewright.model.changes import Writer
from kubewright.model.objects import Ref
from kubewright.model.preview import Preview
from kubewright.model.reader import Reader
from kubewright.operators.dynamic.state.owner import RuleExists
from kubewright.operators.dynamic.state.records import Records
from kubewright.runtime.ownership.inventory import Announce


async def _assume_it_exists(rule: str) -> bool:
    return True


class RunContext(NamedTuple):
    """Where a run reads and writes: a cluster, or a preview of one."""

    cached: Reader
    live: Callable[[], Reader]
    writer: Writer
    records: Records
    finalizer_for: Callable[[Ref], Awaitable[str | None]] | None = None
    """The finalizer that a new object should carry, if it can be released later."""
    max_rows: int = MAX_ROWS
    statement_delay: float = 0
    before_prune: Callable[[], None] | None = None
    """Called once live reads have shown that `reconcile` leaves something out. It may raise."""
    announce: Announce = lambda reason, note: None
    rule_exists: RuleExists = _assume_it_exists
    """For `adopt`. It asks with rights other than the rule's."""

    @classmethod
    def previewing(cls, preview: Preview, cached: Reader, records: Records) -> "RunContext":
        """Its writes go to the preview, and its reads see them. `records` must be a copy."""
        return cls(preview.over(cached), preview.fresh_view, preview, records)
