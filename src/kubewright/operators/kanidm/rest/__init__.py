"""A typed client for Kanidm's REST API."""

from kubewright.operators.kanidm.rest.client import Client, Collection, Entry, Token, token_id_of
from kubewright.operators.kanidm.rest.session import (
    KanidmError,
    LoginDenied,
    Refused,
    Session,
    Unreachable,
)

__all__ = [
    "Client",
    "Collection",
    "Entry",
    "KanidmError",
    "LoginDenied",
    "Refused",
    "Session",
    "Token",
    "Unreachable",
    "token_id_of",
]
