"""An OAuth2 client's Secret. Kanidm shows the value at any time, so it cannot be lost."""

from typing import TypeAlias

from kubewright.kinds import Secret
from kubewright.operators.kanidm.api.identities import (
    OAuth2Spec,
    OAuth2Status,
    SecretKeyAliases,
    SecretTemplate,
)
from kubewright.operators.kanidm.identities.entry_sync import EntrySync
from kubewright.operators.kanidm.identities.secrets import (
    ROTATION_KEYS,
    is_due,
    labels_for,
    rotation_state,
)
from kubewright.operators.kanidm.rest.session import Refused

_Sync: TypeAlias = EntrySync[OAuth2Spec, OAuth2Status]

_FORCE = "kaniop.rs/force-secret-rotation"
_RETIRING = "kubewright.dev/retiring"
"""On a Secret whose value is to be replaced: once Kanidm has another, that has been done."""
_TEMPLATE_MANAGER = "template.kanidmoauth2clients.kaniop.rs"


async def keep_client_secret(sync: _Sync) -> None:
    spec = sync.spec
    types = ["SecretInitialized", "SecretKeyAliasesSynced"]
    types += ["SecretRotated"] if spec.secret_rotation else []
    types += ["SecretTemplateSynced"] if spec.secret_template else []
    with sync.reporting(*types):
        await _keep(sync, f"{sync.it.name}-kanidm-oauth2-credentials")
    if spec.secret_template and (conflicts := _conflicts(sync, spec.secret_template)):
        said = sync.status.conditions[-1]
        said.message = said.message or f"the operator's own keys win: {', '.join(conflicts)}"
        before = sync.it.status.condition(said.type)
        if said.status == "True" and not (before and before.message == said.message):
            sync.cluster.event(sync.it, "SecretTemplateConflict", said.message, warning=True)


async def _keep(sync: _Sync, name: str) -> None:
    rotation = sync.spec.secret_rotation
    secret, value = await sync.secrets.writable(name), await _value(sync)
    state = rotation_state(rotation, secret)
    is_retiring = secret is not None and _RETIRING in secret.metadata.annotations
    is_forced = _FORCE in sync.it.metadata.annotations
    if is_forced or (secret and not is_retiring and is_due(rotation, secret)):
        sync.cluster.insist_on_live_reads()
        secret = await _write(sync, name, value, state | {_RETIRING: "true"})
        is_retiring = True
    if is_forced:
        patch = {"metadata": {"annotations": {_FORCE: None}}}
        sync.it = await sync.cluster.patch(sync.it, patch)
    if secret and is_retiring:
        if secret.text("CLIENT_SECRET") == value:
            await sync.client.reset_client_secret(sync.name)
            value = await _value(sync)
        state = rotation_state(rotation, None)
    secret = await _write(sync, name, value, state)
    sync.status.secret_name = name
    # Kaniop applied the template as a second manager, which would keep a dropped key for ever.
    managers = secret.get("metadata.managedFields", [])
    others = [each for each in managers if each.get("manager") != _TEMPLATE_MANAGER]
    if others != managers:
        await sync.cluster.patch(secret, {"metadata": {"managedFields": others}})


async def _value(sync: _Sync) -> str:
    value = await sync.client.client_secret(sync.name)
    if not value:
        raise Refused(f"Kanidm does not show the secret of {sync.name}", 403)
    return value


async def _write(sync: _Sync, name: str, value: str, state: dict[str, str]) -> Secret:
    aliases = sync.spec.secret_key_aliases or SecretKeyAliases()
    template = sync.spec.secret_template or SecretTemplate()
    texts = dict.fromkeys(aliases.client_id or (), sync.name)
    texts |= dict.fromkeys(aliases.client_secret or (), value)
    texts |= {"CLIENT_ID": sync.name, "CLIENT_SECRET": value}
    labels = (template.labels or {}) | _labels(sync)
    annotations = {k: v for k, v in (template.annotations or {}).items() if not _is_reserved(k)}
    return await sync.secrets.write(name, texts, labels, annotations | state)


def _labels(sync: _Sync) -> dict[str, str]:
    return labels_for("kaniop-oauth2", sync.name)


def _is_reserved(annotation: str) -> bool:
    return annotation in ROTATION_KEYS or annotation.startswith("kubewright.dev/")


def _conflicts(sync: _Sync, template: SecretTemplate) -> list[str]:
    ours = _labels(sync)
    labels = [
        key for key, value in (template.labels or {}).items() if ours.get(key, value) != value
    ]
    return sorted([*labels, *filter(_is_reserved, template.annotations or ())])
