"""A service account's API tokens.

Kanidm shows a token once, so a crash can leave one that no Secret holds. A token's label is
therefore saved in the status before it is issued, and each pass first revokes such strays.
"""

from collections.abc import Iterable
from functools import partial
from typing import TypeAlias

import kubewright as kw
from kubewright.kinds import Secret
from kubewright.operators.kanidm.api.identities import (
    ApiToken,
    ApiTokenStatus,
    ServiceAccountSpec,
    ServiceAccountStatus,
)
from kubewright.operators.kanidm.identities.entry_sync import REFUSALS, EntrySync, attempt
from kubewright.operators.kanidm.identities.secrets import is_due, labels_for, rotation_state
from kubewright.operators.kanidm.rest.client import Token, token_id_of

_Sync: TypeAlias = EntrySync[ServiceAccountSpec, ServiceAccountStatus]

MANAGER = "kaniop-service-account"


def password_secret_name(resource: str) -> str:
    return f"{resource}-kanidm-service-account-credentials"


async def any_issued(sync: _Sync) -> bool:
    return bool(sync.status.issued_labels or sync.status.api_tokens or await _secrets(sync))


async def revoke_issued(sync: _Sync) -> None:
    tokens = await sync.client.tokens(sync.name)
    await _revoke_all_but([], _issued(tokens, await _secrets(sync), sync.status), sync)


async def keep_tokens(sync: _Sync) -> None:
    """A token's successor is in the Secret before the token is revoked."""
    wanted, status = sync.spec.api_tokens or [], sync.status
    secrets = await _secrets(sync)
    tokens = {each.id: each for each in await sync.client.tokens(sync.name)}
    if sync.spec.api_tokens is None:
        tokens = _issued(tokens.values(), secrets, status)
    names = [_secret_name(sync, each) for each in wanted]
    await _revoke_all_but([each for each in secrets if each.name in names], tokens, sync)
    for secret in secrets:
        if secret.name not in names:
            await sync.cluster.delete(secret)

    kept: list[ApiTokenStatus] = []

    async def keep(spec: ApiToken, name: str) -> None:
        if name == password_secret_name(sync.it.name) or name in (k.secret_name for k in kept):
            raise kw.Invalid(f"the token {spec.label} needs a secretName of its own")
        token_id = await _keep_token(sync, spec, name, tokens)
        place = {"secretName": name, "tokenId": token_id}
        kept.append(ApiTokenStatus.from_dict(spec.to_dict() | place))

    faults = await attempt(partial(keep, *each) for each in zip(wanted, names, strict=True))
    status.api_tokens = kept or None
    if faults:
        raise kw.Invalid(faults)
    status.issued_labels = sorted(each.label for each in wanted) or None


async def _keep_token(sync: _Sync, spec: ApiToken, name: str, tokens: dict[str, Token]) -> str:
    rotation, client = sync.spec.api_token_rotation, sync.client
    labels = labels_for(MANAGER, sync.it.name, {"apitoken.kaniop.rs/label": spec.label})
    secret = await sync.secrets.writable(name)
    old = tokens.get(_id_in(secret)) if secret else None
    if secret and old and _is_as_asked(old, spec) and not is_due(rotation, secret):
        texts = {"token": secret.text("token") or ""}
        await sync.secrets.write(name, texts, labels, rotation_state(rotation, secret))
        return old.id

    sync.status.issued_labels = sorted({*(sync.status.issued_labels or ()), spec.label})
    await sync.save_status()
    writes = spec.purpose == "readwrite"
    text = await client.issue_token(sync.name, spec.label, read_write=writes, expiry=spec.expiry)
    new_id = token_id_of(text) or ""
    try:
        await sync.secrets.write(name, {"token": text}, labels, rotation_state(rotation, None))
    except REFUSALS:  # after any other error, the Secret may have it after all
        await client.revoke_token(sync.name, new_id)
        raise
    if old:
        await client.revoke_token(sync.name, old.id)
    return new_id


def _issued(
    tokens: Iterable[Token], secrets: list[Secret], status: ServiceAccountStatus
) -> dict[str, Token]:
    """Those that were not made by hand."""
    ids = {each.token_id for each in status.api_tokens or ()} | set(map(_id_in, secrets))
    labels = status.issued_labels or ()
    return {each.id: each for each in tokens if each.id in ids or each.label in labels}


async def _revoke_all_but(secrets: list[Secret], tokens: dict[str, Token], sync: _Sync) -> None:
    for token_id in sorted(tokens.keys() - set(map(_id_in, secrets))):
        await sync.client.revoke_token(sync.name, token_id)


async def _secrets(sync: _Sync) -> list[Secret]:
    """Ours that are for tokens: those with our labels, and any that has lost them."""
    labelled = await sync.secrets.labelled(labels_for(MANAGER, sync.it.name))
    found = {each.name: each for each in labelled}
    names = [_secret_name(sync, each) for each in sync.spec.api_tokens or ()]
    for name in (*names, *(each.secret_name or "" for each in sync.status.api_tokens or ())):
        if name not in found and (secret := await sync.secrets.find(name)):
            found[name] = secret
    found.pop(password_secret_name(sync.it.name), None)
    return list(found.values())


def _secret_name(sync: _Sync, spec: ApiToken) -> str:
    return spec.secret_name or f"{sync.it.name}-{spec.label}-api-token"


def _id_in(secret: Secret) -> str:
    return token_id_of(secret.text("token") or "") or ""


def _is_as_asked(token: Token, spec: ApiToken) -> bool:
    expiry = spec.expiry and spec.expiry.replace(microsecond=0)
    return (token.label, token.purpose, token.expiry) == (spec.label, spec.purpose, expiry)
