"""Failures as a rule's status tells them: a reason in CamelCase, and one line for people."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from kubewright.engine.compile.kinds import MissingKind
from kubewright.language.syntax.source import QueryError
from kubewright.model.errors import (
    ApiError,
    EvictionRefused,
    Forbidden,
    Invalid,
    KubewrightError,
    LimitExceeded,
    Unavailable,
    UnknownKind,
)
from kubewright.runtime.controller.lineage import LOOP, LoopError

_DENIAL = re.compile(
    r'cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?'
)
_REASONS = {
    MissingKind: "UnknownKind",
    UnknownKind: "UnknownKind",
    QueryError: "QueryFailed",
    EvictionRefused: "EvictionRefused",
    Forbidden: "Forbidden",
    Invalid: "Invalid",
    Unavailable: "Unavailable",
    LimitExceeded: "LimitExceeded",
}
WAITS = ("Waiting", "ChildNotReady")
"""The reasons that are no failure."""
_OF_ONE_OBJECT = (
    *WAITS,
    "ChildFailed",
    "Conflict",
    "Immutable",
    "Invalid",
    "NameTaken",
    "QueryFailed",
)


class Problem(KubewrightError):
    """A failure of a rule or of one run. `lasting` means that a retry cannot help.

    `public` is what the watched object's author may be told: the rule may read more than they do.
    `is_objects` says that the cause lies with that object, and not with the rule or the cluster.
    """

    def __init__(
        self, reason: str, message: str, *, lasting: bool = False, public: str = ""
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.lasting = lasting
        self.public = public
        self.is_objects = reason in _OF_ONE_OBJECT


def problem_from(error: Exception, where: str = "") -> Problem:
    """`where` is the field of the spec whose query was running."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, LoopError):
        return Problem(LOOP, str(error), lasting=True)
    if not isinstance(error, KubewrightError):
        # Its text could hold anything, a Secret's value included.
        return Problem("InternalError", f"{type(error).__name__}; the operator's log has more")
    reason = next((name for kind, name in _REASONS.items() if isinstance(error, kind)), "Failed")
    message = error.summary if isinstance(error, QueryError) else str(error)
    if isinstance(error, Forbidden) and (denial := _DENIAL.search(message)):
        message += f"; {how_to_grant(*denial.groups(''))}"
    return Problem(reason, f"{where}: {message}" if where else message)


def is_denial(error: ApiError) -> bool:
    """Whether RBAC refused it, as against a quota or a policy."""
    return isinstance(error, Forbidden) and bool(_DENIAL.search(error.message))


def how_to_grant(verb: str, resource: str, group: str, namespace: str) -> str:
    verbs = ["get", "list", "watch"] if verb in ("get", "list", "watch") else [verb]
    rule = json.dumps({"apiGroups": [group], "resources": [resource], "verbs": verbs})
    role = f"a Role in {namespace}" if namespace else "a ClusterRole"
    return f"grant it with this rule in {role}: {rule}"


@contextmanager
def checking(field: str) -> Iterator[None]:
    """Turns a fault in this field of the spec into a Problem."""
    try:
        yield
    except (UnknownKind, MissingKind, ApiError) as error:
        raise problem_from(error, field) from error
    except KubewrightError as error:
        reason = "InvalidQuery" if isinstance(error, QueryError) else "InvalidSpec"
        raise Problem(reason, problem_from(error, field).message, lasting=True) from error
