"""Failures as a rule's status tells them: a reason in CamelCase, and one line for people."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from kubewright.engine.compile.kinds import MissingKind
from kubewright.kube.api.errors import known_causes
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
from kubewright.model.objects import Ref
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


def refusal(error: ApiError, where: str, ref: Ref, *, is_public: bool) -> Problem:
    """For a write that the server refused. `is_public`: its author could know all that was sent."""
    problem = problem_from(error, where)
    problem.__cause__ = error
    causes = [each for each in error.causes if each.field]
    is_denial = isinstance(error, Forbidden) and _DENIAL.search(error.message)
    problem.is_objects = not is_denial
    if is_denial:
        why = "the rule lacks the right"
    elif not is_public:
        why = ", ".join(dict.fromkeys(each.field.partition("[")[0] for each in causes))
    elif not error.code:
        why = error.message  # it is our own
    else:  # a webhook's or a quota's own words may tell of other objects
        told = (f"{each.field}: {each.message or 'invalid'}" for each in causes)
        why = "; ".join(told) or known_causes(error.message)
    problem.public = f"{named(ref, is_public=is_public)} was refused" + (f": {why}" if why else "")
    return problem


def named(ref: Ref, *, is_public: bool) -> str:
    """An object's name may come from another that the watched object's author cannot read."""
    return str(ref) if is_public else f"one {ref.kind}"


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
