"""An OAuth2 client's Secret. Kanidm shows the value at any time, so it cannot be lost."""

from typing import TypeAlias

from kubewright.kinds import Secret
from kubewright.operators.kanidm.api.identities import (
    OAuth2Spec,
    OAuth2Status,
    SecretKeyAliases,
    SecretTemplate,
)
from kubewright.operators.kanidm.identities.entry_sync import Visit
from kubewright.operators.kanidm.identities.secrets import (
    ROTATION_KEYS,
    is_due,
    labels_for,
    rotation_state,
)
from kubewright.operators.kanidm.rest import Refused

_Visit: TypeAlias = Visit[OAuth2Spec, OAuth2Status]

_FORCE = "kaniop.rs/force-secret-rotation"
_RETIRING = "kubewright.dev/retiring"
"""On a Secret whose value is to be replaced: once Kanidm has another, that has been done."""
_TEMPLATE_MANAGER = "template.kanidmoauth2clients.kaniop.rs"


async def keep_client_secret(visit: _Visit) -> None:
    spec = visit.spec
    types = ["SecretInitialized", "SecretKeyAliasesSynced"]
    types += ["SecretRotated"] if spec.secret_rotation else []
    types += ["SecretTemplateSynced"] if spec.secret_template else []
    with visit.reporting(*types):
        await _keep(visit, f"{visit.it.name}-kanidm-oauth2-credentials")
    if spec.secret_template and (conflicts := _conflicts(visit, spec.secret_template)):
        said = visit.status.conditions[-1]
        said.message = said.message or f"the operator's own keys win: {', '.join(conflicts)}"
        before = visit.it.status.condition(said.type)
        if said.status == "True" and not (before and before.message == said.message):
            visit.cluster.event(visit.it, "SecretTemplateConflict", said.message, warning=True)


async def _keep(visit: _Visit, name: str) -> None:
    rotation = visit.spec.secret_rotation
    secret, value = await visit.secrets.writable(name), await _value(visit)
    state = rotation_state(rotation, secret)
    is_retiring = secret is not None and _RETIRING in secret.metadata.annotations
    is_forced = _FORCE in visit.it.metadata.annotations
    if is_forced or (secret and not is_retiring and is_due(rotation, secret)):
        visit.cluster.insist_on_live_reads()
        secret = await _write(visit, name, value, state | {_RETIRING: "true"})
        is_retiring = True
    if is_forced:
        patch = {"metadata": {"annotations": {_FORCE: None}}}
        visit.it = await visit.cluster.patch(visit.it, patch)
    if secret and is_retiring:
        if secret.text("CLIENT_SECRET") == value:
            await visit.client.reset_client_secret(visit.name)
            value = await _value(visit)
        state = rotation_state(rotation, None)
    secret = await _write(visit, name, value, state)
    visit.status.secret_name = name
    # Kaniop applied the template as a second manager, which would keep a dropped key for ever.
    managers = secret.get("metadata.managedFields", [])
    others = [each for each in managers if each.get("manager") != _TEMPLATE_MANAGER]
    if others != managers:
        await visit.cluster.patch(secret, {"metadata": {"managedFields": others}})


async def _value(visit: _Visit) -> str:
    value = await visit.client.client_secret(visit.name)
    if not value:
        raise Refused(f"Kanidm does not show the secret of {visit.name}", 403)
    return value


async def _write(visit: _Visit, name: str, value: str, state: dict[str, str]) -> Secret:
    aliases = visit.spec.secret_key_aliases or SecretKeyAliases()
    template = visit.spec.secret_template or SecretTemplate()
    texts = dict.fromkeys(aliases.client_id or (), visit.name)
    texts |= dict.fromkeys(aliases.client_secret or (), value)
    texts |= {"CLIENT_ID": visit.name, "CLIENT_SECRET": value}
    labels = (template.labels or {}) | _labels(visit)
    annotations = {k: v for k, v in (template.annotations or {}).items() if not _is_reserved(k)}
    return await visit.secrets.write(name, texts, labels, annotations | state)


def _labels(visit: _Visit) -> dict[str, str]:
    return labels_for("kaniop-oauth2", visit.name)


def _is_reserved(annotation: str) -> bool:
    return annotation in ROTATION_KEYS or annotation.startswith("kubewright.dev/")


def _conflicts(visit: _Visit, template: SecretTemplate) -> list[str]:
    ours = _labels(visit)
    labels = [
        key for key, value in (template.labels or {}).items() if ours.get(key, value) != value
    ]
    return sorted([*labels, *filter(_is_reserved, template.annotations or ())])
