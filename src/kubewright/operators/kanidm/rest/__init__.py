"""A typed client for Kanidm's REST API."""

from kubewright.operators.kanidm.rest.client import (
    Collection,
    KanidmClient,
    KanidmEntry,
    Token,
    token_id_of,
)
from kubewright.operators.kanidm.rest.session import (
    KanidmError,
    KanidmSession,
    LoginDenied,
    Refused,
    Unreachable,
)

__all__ = [
    "Collection",
    "KanidmClient",
    "KanidmEntry",
    "KanidmError",
    "KanidmSession",
    "LoginDenied",
    "Refused",
    "Token",
    "Unreachable",
    "token_id_of",
]
