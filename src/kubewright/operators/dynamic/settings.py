"""What the operator's flags set, for all rules."""

from collections.abc import Sequence
from dataclasses import dataclass

from kubewright.graph.custom_rules import CustomRule
from kubewright.graph.decision import MAX_ROWS


@dataclass(frozen=True, kw_only=True)
class Settings:
    relationships: Sequence[CustomRule] = ()
    require_policy: bool = True
    shard: str = "default"
    """Runs the rules with this shard label; "default" also those with none."""
    max_rows: int = MAX_ROWS
    max_hold: float = 300
    """Seconds for which a finalizer may keep a deleted object."""
    statement_delay: float = 0
