import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from kubewright.operators.kanidm.images import ImageFile
from tests.operators.kanidm.identities.world import LONG_AGO
from tests.support import eventually

FORCE = "kaniop.rs/force-secret-rotation"
FLAGS = {
    "strictRedirectUrl": "oauth2_strict_redirect_uri",
    "preferShortUsername": "oauth2_prefer_short_username",
    "allowInsecureClientDisablePkce": "oauth2_allow_insecure_client_disable_pkce",
    "jwtLegacyCryptoEnable": "oauth2_jwt_legacy_crypto_enable",
}


def secret_of(client):
    return f"{client.name}-kanidm-oauth2-credentials"


def svg(width):
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}"/>'.encode()


def claim(name, group, *values, **more):
    return {"name": name, "valuesMap": [{"group": group, "values": values}]} | more


async def test_a_client_is_created_updated_repaired_and_deleted(world):
    one, two = await world.by_hand(), await world.by_hand()
    client = await world.add(
        "oauth2",
        redirectUrl=["HTTPS://Wiki.example.com:443", "app://back"],
        scopeMap=[{"group": one.upper(), "scopes": ["openid", "email"]}],
        supScopeMap=[{"group": f"{two}@idm.example.com", "scopes": ["extra"]}],
        claimMap=[claim("role", one, "b", "a", joinStrategy="csv"), claim("team", two, "web")],
        disableConsentPrompt=True,
        **dict.fromkeys(FLAGS, True),
    )
    wanted = {flag: ["true"] for flag in FLAGS.values()} | {
        "displayname": ["Wiki"],
        "oauth2_rs_origin_landing": ["https://wiki.example.com/"],
        "oauth2_rs_origin": {"https://wiki.example.com/", "app://back"},
        "oauth2_rs_scope_map": [f'{one}@localhost: {{"email", "openid"}}'],
        "oauth2_rs_sup_scope_map": [f'{two}@localhost: {{"extra"}}'],
        "oauth2_rs_claim_map": [f'role:{one}@localhost:,:"a,b"', f'team:{two}@localhost:;:"web"'],
        "oauth2_consent_prompt_enable": ["false"],
    }
    await client.holds(**wanted)
    status = await client.status()
    assert status["secretName"] == secret_of(client)
    assert set(status["origin"]) == wanted["oauth2_rs_origin"]
    assert status["scopeMap"] == wanted["oauth2_rs_scope_map"]
    assert status["supScopeMap"] == wanted["oauth2_rs_sup_scope_map"]
    assert status["claimsMap"] == wanted["oauth2_rs_claim_map"]
    parts = ["", "RedirectUrl", "Image", "ScopeMap", "SupScopeMap", "ClaimMap", "DisablePkce"]
    parts += ["StrictRedirectUrl", "PreferShortName", "LegacyCrypto", "DisableConsentPrompt"]
    true = {"Ready", "Exists", "SecretInitialized", "SecretKeyAliasesSynced"}
    assert await client.conditions() == (true | {f"{each}Updated" for each in parts}, set())
    assert await client.is_settled()

    await client.edit(
        displayname="Docs",
        origin="https://docs.example.com/start",
        redirectUrl=["https://docs.example.com/back"],
        scopeMap=[{"group": one, "scopes": ["openid"]}],
        supScopeMap=[],
        claimMap=[claim("role", two, "c", joinStrategy="csv")],
        disableConsentPrompt=False,
        **dict.fromkeys(FLAGS, False),
    )
    maps = {
        "displayname": ["Docs"],
        "oauth2_rs_origin_landing": ["https://docs.example.com/start"],
        "oauth2_rs_origin": ["https://docs.example.com/back"],
        "oauth2_rs_scope_map": [f'{one}@localhost: {{"openid"}}'],
        "oauth2_rs_sup_scope_map": [],
        "oauth2_rs_claim_map": [f'role:{two}@localhost:,:"c"'],
    }
    wanted = {flag: ["false"] for flag in FLAGS.values()} | maps
    wanted |= {
        FLAGS["allowInsecureClientDisablePkce"]: [],
        "oauth2_consent_prompt_enable": ["true"],
    }
    await client.holds(**wanted)

    await client.tamper(displayname=["Other"], **{flag: ["true"] for flag in FLAGS.values()})
    await world.admin.add_values("oauth2", client.name, "oauth2_rs_origin", ["https://a.example"])
    await world.admin.set_scopes(client.name, "_scopemap", two, ["openid"])
    await world.admin.set_claim_join(client.name, "role", "ssv")
    await client.holds(**wanted)
    old = (await world.secret(secret_of(client)))["CLIENT_SECRET"]
    await world.admin.delete("oauth2", client.name)
    await client.holds(**maps)
    value = await world.replaced(secret_of(client), "CLIENT_SECRET", old)
    assert await world.admin.takes_client_secret(client.name, value)

    await client.delete()
    assert await client.entry() is None
    assert not await world.admin.takes_client_secret(client.name, value)


async def test_the_secret_authenticates_until_it_is_rotated(world):
    client = await world.add("oauth2", kanidmName=world.new_name())
    name = secret_of(client)
    texts = await world.secret(name)
    assert texts.keys() == {"CLIENT_ID", "CLIENT_SECRET"}
    assert texts["CLIENT_ID"] == client.entry_name
    values = [texts["CLIENT_SECRET"]]
    assert await world.admin.takes_client_secret(client.entry_name, values[0])

    async def is_rotated():
        values.append(await world.replaced(name, "CLIENT_SECRET", values[-1]))
        works = [await world.admin.takes_client_secret(client.entry_name, v) for v in values[-2:]]
        return works == [False, True]

    await world.patch(client.kind, client.name, annotations={FORCE: ""})
    assert await is_rotated()
    await world.until(client.kind, client.name, lambda obj: "annotations" not in obj["metadata"])
    await client.edit(secretRotation={"enabled": True, "periodDays": 30})
    assert await is_rotated()
    await client.has("SecretRotated", "True")
    stamps = (await world.get("secret", name))["metadata"]["annotations"]
    assert stamps["kaniop.rs/rotation-enabled"] == "true"
    assert stamps["kaniop.rs/rotation-period-days"] == "30"
    for stamp in (LONG_AGO, dict.fromkeys(LONG_AGO, "last week")):
        await world.patch("secret", name, annotations=stamp)
        assert await is_rotated()
    assert await client.is_settled()
    assert world.wire.writes.count(f"PATCH /v1/oauth2/{client.entry_name}") == 4


async def test_a_lost_or_edited_secret_is_fetched_again(world):
    client = await world.add("oauth2")
    texts = await world.secret(name := secret_of(client))
    await world.delete("secret", name)
    assert await world.secret(name) == texts
    await world.patch("secret", name, stringData={"CLIENT_SECRET": "mine"})
    await world.secret(name, texts.__eq__)


async def test_aliases_and_the_template_come_and_go_and_our_keys_win(world):
    ours = "app.kubernetes.io/managed-by"
    client = await world.add(
        "oauth2",
        secretKeyAliases={"clientId": ["id"], "clientSecret": ["client-secret"]},
        secretTemplate={
            "labels": {"team": "web", ours: "me"},
            "annotations": {"a": "b"} | LONG_AGO,
        },
    )
    texts = await world.secret(name := secret_of(client))
    assert (texts["id"], texts["client-secret"]) == (texts["CLIENT_ID"], texts["CLIENT_SECRET"])
    metadata = (await world.get("secret", name))["metadata"]
    labels = {
        "app.kubernetes.io/name": "kanidm",
        "app.kubernetes.io/instance": client.name,
        ours: "kaniop-oauth2",
    }
    assert metadata["labels"] == labels | {"team": "web"}
    assert metadata["annotations"]["a"] == "b" and not LONG_AGO.keys() & metadata["annotations"]
    assert ours in (await world.event(client, "SecretTemplateConflict"))["message"]
    await client.has("SecretTemplateSynced", "True", ours)
    assert await client.is_settled()

    await client.edit(secretKeyAliases=None, secretTemplate=None)
    secret = await world.get("secret", name)
    assert secret["data"].keys() == {"CLIENT_ID", "CLIENT_SECRET"}
    assert secret["metadata"]["labels"] == labels and "a" not in secret["metadata"]["annotations"]


async def test_a_public_client_has_no_secret(world):
    client = await world.add("oauth2", public=True, allowLocalhostRedirect=True)
    entry = await client.holds(oauth2_allow_localhost_redirect=["true"])
    assert "oauth2_resource_server_public" in entry["class"]
    parts = ("", "RedirectUrl", "Image", "AllowLocalhostRedirect")
    assert await client.conditions() == (
        {"Ready", "Exists", *(f"{p}Updated" for p in parts)},
        set(),
    )
    assert await world.get("secret", secret_of(client)) is None


async def test_a_client_of_the_other_sort_is_neither_adopted_nor_deleted(world):
    name = await world.by_hand("oauth2", oauth2_rs_origin_landing=["https://example.com"])
    client = await world.add("oauth2", "NotAdoptable", name=name, public=True)
    await client.delete()
    assert await client.entry() and world.wire.writes == []


async def test_a_missing_group_or_bad_url_holds_up_nothing_else(world):
    group, late = await world.by_hand(), world.new_name()
    scopes = [{"group": each, "scopes": ["openid"]} for each in (late, group)]
    urls = ["not a url", "https://example.com/back"]
    client = await world.add("oauth2", "NotUpdated", scopeMap=scopes, redirectUrl=urls)
    await client.has("ScopeMapUpdated", "False", late)
    await client.has("RedirectUrlUpdated", "False", "not a url")
    await client.holds(
        oauth2_rs_scope_map=[f'{group}@localhost: {{"openid"}}'], oauth2_rs_origin=urls[1:]
    )
    await world.secret(secret_of(client))


@pytest.fixture
async def site():
    """Serves `site.content` as `site.content_type`, and counts the downloads."""

    async def handle(request):
        server.downloads += request.method == "GET"
        headers = {"ETag": f'"{hash(server.content)}"', "Content-Type": server.content_type}
        return web.Response(body=server.content, headers=headers)

    async with RawTestServer(handle) as server:
        server.content, server.content_type, server.downloads = svg(1), "image/svg+xml", 0
        server.image = {"url": str(server.make_url("/logo"))}
        yield server


async def test_the_logo_follows_its_url_and_only_ours_is_removed(world, site):
    client = await world.add("oauth2", image=site.image)
    first, downloads = (await client.entry())["image"], site.downloads
    assert first and (await client.status())["image"]["contentLength"] == len(site.content)
    assert await client.is_settled() and site.downloads == downloads

    by_hand = ImageFile(svg(3), "image/svg+xml", "mine.svg")
    await world.admin.set_client_image(client.name, by_hand)
    await client.holds(image=first)

    async def has_another():
        return (await client.entry())["image"] not in ([], first)

    site.content = svg(2)
    await eventually(has_another)
    await client.edit(image=None)
    await client.holds(image=[])
    await world.admin.set_client_image(client.name, by_hand)
    await client.passes()
    assert await has_another()


async def test_a_logo_that_cannot_be_used_is_explained(world, site):
    client = await world.add("oauth2", "NotUpdated", image={"url": "logo.svg"})
    await client.has("ImageUpdated", "False", "must start with http")
    site.content_type = "text/html"
    await client.edit("NotUpdated", image=site.image)
    await client.has("ImageUpdated", "False", "Content-Type")
    site.content_type, site.content = "image/png", bytes(256 * 1024 + 1)
    await client.has("ImageUpdated", "False", "over 256 KiB")
    assert (await client.entry())["image"] == []
