"""Following what a spec names. Each failure is raised as the outcome that reports it."""

from collections.abc import Iterator
from contextlib import contextmanager

import kubewright as kw
from kubewright.kinds import Secret
from kubewright.operators.eevee.api import SecretReference


def secret_name(reference: SecretReference, namespace: str, default: str = "") -> str:
    """Refuses a Secret of another namespace, which the spec's author may have no right to."""
    name = reference.name or default
    if not name:
        raise kw.Stalled("InvalidSpec", "a reference to a Secret has no name")
    if (reference.namespace or namespace) != namespace:
        where = f"in namespace {reference.namespace}, and must be in {namespace}"
        raise kw.Stalled("InvalidSpec", f"Secret {name} is {where}")
    return name


def value_of(secret: Secret, key: str) -> str:
    """Never blank."""
    value = secret.text(key) or ""
    if not value.strip():
        raise kw.Waiting("SecretNotFound", f"Secret {secret.name} has no value for the key {key}")
    return value


def fingerprint(secret: Secret, key: str) -> str:
    """Changes with the value. The uid keeps whoever cannot read the Secret from testing guesses."""
    return kw.digest([secret.metadata.uid, secret.text(key)])


@contextmanager
def reporting_invalid_spec() -> Iterator[None]:
    """Reports a child that the API server refuses under eevee's own reason."""
    try:
        yield
    except kw.Invalid as error:
        raise kw.Stalled("InvalidSpec", str(error)) from None
