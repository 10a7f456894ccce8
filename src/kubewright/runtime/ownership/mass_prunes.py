"""When an edit prunes so much that a person must confirm it, and how they do that.

A misspelt selector looks exactly like a wish to delete everything. Rules and reconcilers share
the limit, the annotation and the message.
"""

import shlex

from kubewright.model.objects import Ref
from kubewright.model.values.patches import digest

CONFIRM = "kubewright.dev/confirm-prune"
"""The annotation whose value confirms one edit's prunes."""
UNCONFIRMED = "PruneUnconfirmed"
"""The reason of the Stalled condition until then."""

_ALWAYS_ALLOWED = 10


def is_mass_prune(pruned: int, owned: int) -> bool:
    return pruned > _ALWAYS_ALLOWED and 2 * pruned > owned


def token_for(*edit: object) -> str:
    """Differs for each edit, so that an annotation that was left behind confirms no other."""
    return digest(edit)[:12]


def ask_to_confirm(edit: str, pruned: int, owned: int, ref: Ref, token: str) -> str:
    """The command comes last, so that it can be copied to the end of the line."""
    place = ["-n", ref.namespace] if ref.namespace else []
    target = f"{ref.kind.resource}/{ref.name}"
    command = ["kubectl", "annotate", "--overwrite", *place, target, f"{CONFIRM}={token}"]
    return (
        f"{edit} would prune {pruned} of the {owned} objects that it owns, so nothing is pruned; "
        f"undo it, or confirm it with: {shlex.join(command)}"
    )
