"""Resources, Secrets and entries as Kaniop leaves them."""

from base64 import b64encode

from kubewright.kube.api.paths import object_path
from kubewright.model.clock import timestamp
from kubewright.operators.kanidm.rest.client import token_id_of
from tests.operators.kanidm.identities.world import KINDS

MANAGERS = {
    "person": "kanidmpersonsaccounts.kaniop.rs",
    "group": "kanidmgroups.kaniop.rs",
    "oauth2": "kanidmoauth2clients.kaniop.rs",
    "service_account": "kanidmservicesaccounts.kaniop.rs",
}
NEEDED = {
    "oauth2": {"oauth2_rs_origin_landing": ["https://wiki.example.com"]},
    "service_account": {"entry_managed_by": ["idm_admin"]},
}
ROTATION = {"enabled": True}


async def left_behind(world, collection, status=None, **spec):
    name = await world.by_hand(collection, **NEEDED.get(collection, {}))
    resource = await world.add(collection, None, name, **spec)
    finalizers = [f"{MANAGERS[collection]}/finalizer"]
    await world.patch(resource.kind, name, metadata={"finalizers": finalizers})
    exists = {"type": "Exists", "status": "True", "reason": "Exists", "message": ""}
    shared = {"ready": True, "kanidmRef": f"{world.namespace}/idm", "conditions": [exists]}
    await world.patch(resource.kind, name, status=shared | (status or {}))
    return resource


async def applied(world, manager, name, metadata, **fields):
    body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name} | metadata} | fields
    path = f"{object_path(await world.ref('secret', name))}?fieldManager={manager}"
    await world.client.request(
        "PATCH", path, body=body, content_type="application/apply-patch+yaml"
    )


async def secret_of(resource, name, managed_by, **texts):
    world = resource.world
    owner = await world.get(resource.kind, resource.name)
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    labels = {"name": "kanidm", "instance": resource.name, "managed-by": managed_by}
    metadata = {
        "ownerReferences": [reference | {"name": resource.name, "uid": owner["metadata"]["uid"]}],
        "labels": {f"app.kubernetes.io/{key}": value for key, value in labels.items()},
        "annotations": {"kaniop.rs/last-rotation-time": timestamp()},
    }
    data = {key: b64encode(text.encode()).decode() for key, text in texts.items()}
    await applied(world, MANAGERS[resource.collection], name, metadata, data=data)


async def test_its_finalizers_are_honoured(world):
    await world.stop()
    resources = [await left_behind(world, each) for each in KINDS]
    for each in resources:
        await world.delete(each.kind, each.name)
    await world.start()
    for each in resources:
        await world.gone(each.kind, each.name)
        assert await each.entry() is None


async def test_its_tokens_and_passwords_stay_as_they_are(world):
    await world.stop()
    account = await left_behind(
        world,
        "service_account",
        apiTokens=[{"label": "ci", "secretName": "ci"}],
        generateCredentials=True,
        apiTokenRotation=ROTATION,
        credentialsRotation=ROTATION,
    )
    token = await world.admin.issue_token(account.name, "ci", read_write=False)
    password = await world.admin.generate_password(account.name)
    credentials = f"{account.name}-kanidm-service-account-credentials"
    await secret_of(account, "ci", "kaniop-service-account", token=token)
    await secret_of(account, credentials, "kaniop-service-account", password=password)
    await world.start()
    status = await account.says()
    assert status["apiTokens"][0]["tokenId"] == token_id_of(token)
    assert await world.secret("ci") == {"token": token}
    assert await world.secret(credentials) == {"password": password}
    assert await world.admin.takes_password(account.name, password)
    assert not any("_api_token" in each or "_generate" in each for each in world.wire.writes)
    assert await account.is_settled()


async def test_its_tokens_are_revoked_once_the_spec_has_none(world):
    await world.stop()
    account = await left_behind(world, "service_account")
    token = await world.admin.issue_token(account.name, "ci", read_write=False)
    await secret_of(account, "ci", "kaniop-service-account", token=token)
    await world.start()
    await world.gone("secret", "ci")
    assert await world.admin.tokens(account.name) == []


async def test_its_client_secret_stays_and_its_template_can_be_dropped(world):
    await world.stop()
    template = {"labels": {"team": "web"}}
    status = {"origin": ["https://wiki.example.com/back"]}
    client = await left_behind(
        world, "oauth2", status, secretRotation=ROTATION, secretTemplate=template
    )
    name = f"{client.name}-kanidm-oauth2-credentials"
    texts = {
        "CLIENT_ID": client.name,
        "CLIENT_SECRET": await world.admin.client_secret(client.name),
    }
    await secret_of(client, name, "kaniop-oauth2", **texts)
    await applied(world, f"template.{MANAGERS['oauth2']}", name, template)
    await world.start()
    await client.says()
    assert await world.secret(name) == texts
    assert await client.is_settled()
    await client.edit(secretTemplate=None)
    assert "team" not in (await world.get("secret", name))["metadata"]["labels"]


async def test_a_secret_of_the_same_name_that_is_not_ours_is_never_written(world):
    suffixes = {
        "person": "credential-reset",
        "oauth2": "oauth2-credentials",
        "service_account": "service-account-credentials",
    }
    for collection, suffix in suffixes.items():
        name = world.new_name()
        theirs = await world.create("secret", f"{name}-kanidm-{suffix}", stringData={"a": "b"})
        spec = {"generateCredentials": True} if collection == "service_account" else {}
        resource = await world.add(collection, None, name, **spec)
        type = {"person": "Credential", "oauth2": "SecretInitialized"}.get(collection)
        await resource.has(type or "CredentialsInitialized", "False", "belongs to someone else")
        await resource.delete()
        assert await world.get("secret", f"{name}-kanidm-{suffix}") == theirs
    assert not any("_credential" in each for each in world.wire.writes)
