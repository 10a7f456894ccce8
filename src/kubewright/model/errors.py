"""Failures that a user can act on. Anything else that is raised is a bug."""

from collections.abc import Iterable
from typing import NamedTuple


class KubewrightError(Exception):
    """A failure whose message is fit to show without a traceback."""


class LimitExceeded(KubewrightError):
    """Input or work went past a stated limit."""


class UnknownKind(KubewrightError):
    """No kind has this name, as far as discovery could tell."""

    def __init__(self, message: str, spelling: str = "") -> None:
        super().__init__(message)
        self.spelling = spelling


class AmbiguousKind(KubewrightError):
    """Several API groups have a kind of this name."""


class Cause(NamedTuple):
    """One entry of a Status's `details.causes`."""

    reason: str
    field: str
    message: str


class ApiError(KubewrightError):
    """The API server refused a request. `message` may quote values that were sent."""

    def __init__(
        self, message: str, *, code: int = 0, reason: str = "", causes: Iterable[Cause] = ()
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.reason = reason
        self.causes = tuple(causes)


class Unavailable(ApiError):
    """The server could not be reached, or cannot answer now. A later try may work."""


class Forbidden(ApiError):
    """This identity lacks the right, or admission said no."""


class NotFound(ApiError):
    """The object, its namespace or its whole resource does not exist."""


class AlreadyExists(ApiError):
    """A create met an object of the same name."""


class Stale(ApiError):
    """The object changed, went or was replaced after it was read: read and decide again."""


class FieldConflict(ApiError):
    """An unforced apply met fields that another manager holds; `causes` names them."""


class EvictionRefused(Unavailable):
    """A PodDisruptionBudget does not allow it now. The pod stays, and a later try may work."""


class Invalid(ApiError):
    """The server will never accept this object or request as it stands."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """`; did you mean X?` for the nearest known name, or nothing if none is near."""
    from difflib import get_close_matches  # only failures pay for the import

    by_folded = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), by_folded, n=1, cutoff=0.6)
    return f"; did you mean {by_folded[nearest[0]]}?" if nearest else ""
