"""What the operator relies on in Kanidm's REST API. Each test runs on it and on the stand-in."""

import asyncio
from datetime import UTC, datetime, timedelta
from secrets import token_hex

import aiohttp
import pytest
from aiohttp import web

from kubewright.operators.kanidm.identities.values import (
    Claim,
    claims_in,
    devices_in,
    normal_url,
    scopes_in,
)
from kubewright.operators.kanidm.images import ImageFile
from kubewright.operators.kanidm.rest.client import Token, token_id_of
from kubewright.operators.kanidm.rest.session import LoginDenied, Refused, Unreachable
from tests.operators.kanidm.admin import admin_of, ca_list, session_with
from tests.operators.kanidm.kanidmd import IS_1_10
from tests.operators.kanidm.wire import serving, wire_to

LOGO = ImageFile(b'<svg xmlns="http://www.w3.org/2000/svg"/>', "image/svg+xml", "image.svg")
NEEDED = {
    "person": {"displayname": ["Someone"]},
    "group": {},
    "service_account": {"displayname": ["Something"], "entry_managed_by": ["idm_admin"]},
    "oauth2": {"displayname": ["Wiki"], "oauth2_rs_origin_landing": ["https://example.com"]},
}


@pytest.fixture(params=["stand_in", pytest.param("kanidmd", marks=pytest.mark.server)])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
async def admin(server):
    async with admin_of(server) as made:
        yield made


@pytest.fixture
def new(admin):
    async def create(kind, public=False, **attributes):
        name = f"n{token_hex(4)}"
        await admin.create(kind, name, NEEDED[kind] | attributes, public=public)
        return name

    return create


async def refusal(call):
    with pytest.raises(Refused) as raised:
        await call
    return raised.value


@pytest.mark.parametrize("kind", NEEDED)
async def test_an_entry_is_found_until_it_is_deleted(admin, new, kind):
    name = await new(kind)
    entry = await admin.get(kind, name)
    assert entry["name"] == [name] and entry["spn"] == [f"{name}@localhost"]
    assert not entry.is_built_in
    assert await admin.find(name.upper()) == entry
    for other in (entry.one("spn"), entry.one("uuid")):
        assert await admin.find(other) == (None if kind == "oauth2" else entry)
    assert [each for each in NEEDED if await admin.get(each, name)] == [kind]
    await admin.delete(kind, name)
    assert await admin.get(kind, name) is None
    await admin.delete(kind, name)


async def test_names_and_addresses_are_unique_across_kinds_and_a_refusal_says_why(admin, new):
    mail = [f"{token_hex(4)}@example.com"]
    name = await new("person", mail=mail)
    taken = await refusal(admin.create("group", name, {}))
    assert taken.code == 409 and "name" in str(taken).partition("409")[2]
    assert (await refusal(new("group", mail=mail))).code == 409
    bad = await refusal(admin.create("group", "9 lives", {}))
    assert bad.code == 400 and "invalidattributesyntax" in str(bad)


@pytest.mark.parametrize(
    "name", ["../group/idm_admins", "idm_admin?x", "idm_admin#", "%69dm_admin"]
)
async def test_a_name_is_never_part_of_the_url(admin, name):
    assert await admin.get("service_account", "idm_admin")
    assert await admin.find(name) is None


@pytest.mark.parametrize("name", ["", ".", ".."])
async def test_a_name_that_no_url_can_hold_is_refused(admin, name):
    assert "not a name" in str(await refusal(admin.delete("group", name)))


async def test_values_come_back_in_kanidms_own_form(admin, new):
    name = await new("person")
    z, a, m = (f"{letter}.{name}@Example.com" for letter in "zam")
    await admin.update("person", name, {"mail": [m, z, a], "legalname": ["Some One"]})
    await admin.update("person", name, {"account_expire": ["2040-01-01T02:00:00+02:00"]})
    await admin.update("person", name, {"legalname": []})
    await admin.set_posix("person", name, None, "/bin/Zsh")
    await admin.set_posix("person", name, None)
    entry = await admin.get("person", name)
    assert entry["mail"] == [m, a, z] and entry["legalname"] == []
    assert entry["account_expire"] == ["2040-01-01T00:00:00Z"]
    assert entry["loginshell"] == ["/bin/zsh"] and "posixaccount" in entry["class"]
    assert int(entry.one("gidnumber")) >= 0x7000_0000


async def test_members_are_added_all_or_none_and_go_with_their_entry(admin, new):
    group, one, two = await new("group"), await new("person"), await new("group")

    async def members():
        return {each.removesuffix("@localhost") for each in (await admin.find(group))["member"]}

    refused = await refusal(admin.add_values("group", group, "member", [one, "nobody"]))
    assert "an entry that does not exist" in str(refused)
    assert await members() == set()
    await admin.add_values("group", group, "member", [one, two])
    await admin.remove_values("group", group, "member", [])
    assert await members() == {one, two}
    await admin.remove_values("group", group, "member", [one])
    await admin.delete("group", two)
    assert await members() == set()


@pytest.mark.parametrize("group", ["idm_admins", "idm_message_senders"])
async def test_built_in_and_privileged_entries_but_people_cannot_be_deleted(admin, new, group):
    assert (await admin.get("group", "idm_all_persons")).is_built_in
    assert (await refusal(admin.delete("group", "idm_all_persons"))).code == 403
    account, person = await new("service_account"), await new("person")
    await admin.add_values("group", group, "member", [account, person])
    assert (await admin.get("service_account", account))["memberof"] == []
    await admin.delete("person", person)
    assert (await refusal(admin.delete("service_account", account))).code == 403
    await admin.remove_values("group", group, "member", [account])
    await admin.delete("service_account", account)


async def test_tokens_are_listed_and_authenticate_and_labels_may_repeat(admin, new):
    name, end = await new("service_account"), datetime(2040, 1, 1, tzinfo=UTC)
    one = await admin.issue_token(name, "a", read_write=True, expiry=end)
    two = await admin.issue_token(name, "a", read_write=False)
    second = Token(token_id_of(two), "a", "readonly", None)
    assert set(await admin.tokens(name)) == {Token(token_id_of(one), "a", "readwrite", end), second}
    assert await admin.account_of(one) == name
    for _ in range(2):
        await admin.revoke_token(name, token_id_of(one))
    assert await admin.tokens(name) == [second]
    await admin.delete("service_account", name)
    assert await admin.account_of(two) is None


def _shows_more(server):
    """From 1.11 on, idm_admin may read any account's display name and list its tokens."""
    return server.is_real and not IS_1_10


async def test_only_its_manager_handles_an_accounts_credentials(admin, new, server):
    name = await new("service_account", entry_managed_by=["idm_admins"])
    await admin.issue_token(name, "a", read_write=False)
    await admin.update("service_account", name, {"entry_managed_by": [await new("group")]})
    assert len(await admin.tokens(name)) == _shows_more(server)
    assert (await refusal(admin.issue_token(name, "b", read_write=False))).code == 403
    assert (await refusal(admin.generate_password(name))).code == 403


async def test_only_its_manager_sees_an_accounts_displayname_and_sets_its_validity(
    admin, new, server
):
    end = {"account_expire": ["2040-01-01T00:00:00Z"]}
    name = await new("service_account", entry_managed_by=[await new("group")], **end)
    await admin.update("service_account", name, {"displayname": ["Unseen"]})
    assert (await refusal(admin.update("service_account", name, end))).code == 403
    entry = await admin.get("service_account", name)
    assert (bool(entry["displayname"]), entry["account_expire"]) == (_shows_more(server), [])
    await admin.update("service_account", name, {"entry_managed_by": ["idm_admin"]})
    entry = await admin.get("service_account", name)
    assert (entry["displayname"], entry["account_expire"]) == (["Unseen"], end["account_expire"])


async def test_an_attestation_list_shows_only_as_the_names_of_its_devices(admin, new, server):
    name, text = await new("group"), ca_list(server, "Key B", "Key A")
    await admin.add_values("group", name, "class", ["account_policy"])
    await admin.update("group", name, {"webauthn_attestation_ca_list": [text]})
    shown = (await admin.get("group", name))["webauthn_attestation_ca_list"]
    assert sorted(shown) == devices_in(text) == ["Key A", "Key B"]


async def test_a_new_password_ends_the_last_and_has_another_id(admin, new):
    name = await new("service_account")
    assert await admin.credential_ids("service_account", name) == []
    old = await admin.generate_password(name)
    [old_id] = await admin.credential_ids("service_account", name)
    password = await admin.generate_password(name)
    assert await admin.credential_ids("service_account", name) not in ([], [old_id])
    assert await admin.takes_password(name, password)
    assert not await admin.takes_password(name, old)
    await admin.update("service_account", name, {"primary_credential": []})
    assert await admin.credential_ids("service_account", name) == []


async def test_a_reset_token_lasts_at_least_five_minutes_and_sets_a_credential(admin, new):
    name = await new("person")
    token, expiry = await admin.issue_reset_token(name, 1)
    assert timedelta(minutes=4) < expiry - datetime.now(UTC) <= timedelta(minutes=5)
    assert not (await admin.get("person", name))["primary_credential"]
    await admin.set_password_by(f"/ui/reset?token={token}", token_hex(16))
    assert (await admin.get("person", name))["primary_credential"]


async def test_a_client_secret_authenticates_until_it_is_reset(admin, new):
    name = await new("oauth2")
    old = await admin.client_secret(name)
    assert await admin.takes_client_secret(name, old)
    await admin.reset_client_secret(name)
    assert await admin.takes_client_secret(name, await admin.client_secret(name))
    assert not await admin.takes_client_secret(name, old)
    assert await admin.client_secret(await new("oauth2", public=True)) is None


async def test_scopes_claims_and_urls_read_back_as_they_are_parsed(admin, new):
    name, group = await new("oauth2"), await new("group")
    urls = ["HTTPS://Example.com:443", "app://Back", "https://bücher.example/a b?c=d"]
    await admin.add_values("oauth2", name, "oauth2_rs_origin", urls)
    await admin.set_scopes(name, "_scopemap", group, ["openid", "email"])
    await admin.set_scopes(name, "_sup_scopemap", group, ["extra"])
    await admin.set_claim(name, "app:role", group, ["b", "a:c"])
    await admin.set_claim_join(name, "app:role", "ssv")
    entry = await admin.get("oauth2", name)
    assert set(entry["oauth2_rs_origin"]) == set(map(normal_url, urls))
    assert scopes_in(entry["oauth2_rs_scope_map"]) == {group: {"openid", "email"}}
    assert scopes_in(entry["oauth2_rs_sup_scope_map"]) == {group: {"extra"}}
    assert claims_in(entry["oauth2_rs_claim_map"]) == {
        "app:role": Claim("ssv", {group: {"a:c", "b"}})
    }
    await admin.set_claim(name, "app:role", group, [])
    await admin.set_claim(name, "app:role", group, ["b"])
    await admin.set_scopes(name, "_scopemap", group, [])
    entry = await admin.get("oauth2", name)
    assert claims_in(entry["oauth2_rs_claim_map"])["app:role"].join == "array"
    assert entry["oauth2_rs_scope_map"] == []
    assert (await refusal(admin.set_scopes(name, "_scopemap", "nobody", ["a"]))).code == 404
    assert (await refusal(admin.set_scopes(name, "_scopemap", group, ["a b"]))).code == 400


async def test_an_image_shows_as_a_hash(admin, new):
    name = await new("oauth2")
    await admin.set_client_image(name, LOGO)
    assert len((await admin.get("oauth2", name)).one("image")) == 64
    await admin.set_client_image(name, None)
    assert (await admin.get("oauth2", name))["image"] == []


async def test_admin_sets_the_domains_name_and_image(server):
    async with admin_of(server, "admin") as admin:
        await admin.set_domain_display_name(name := token_hex(4))
        await admin.set_domain_image(LOGO)
        domain = await admin.domain()
        assert domain["domain_display_name"] == [name] and domain["image"]
        await admin.set_domain_image(None)
        assert not (await admin.domain())["image"]


async def test_callers_share_a_login_and_another_follows_its_end(server, tmp_path):
    async with wire_to(server, tmp_path) as wire, admin_of(wire.server) as admin:
        assert all(await asyncio.gather(*(admin.get("group", "idm_admins") for _ in range(5))))
        assert wire.requests.count("POST /v1/auth") == 3
        await admin.session.call("log out", "GET", "/v1/logout")
        assert await admin.get("group", "idm_admins")
        assert wire.requests.count("POST /v1/auth") == 6


async def test_a_wrong_password_is_not_tried_again_at_once(new, admin, server, tmp_path):
    name = await new("service_account")
    await admin.generate_password(name)
    async with (
        wire_to(server._replace(passwords={name: "mistaken"}), tmp_path) as wire,
        admin_of(wire.server, name) as mistaken,
    ):
        for _ in range(3):
            with pytest.raises(LoginDenied) as raised:
                await mistaken.get("group", "idm_admins")
        assert len(wire.requests) == 3 and "mistaken" not in str(raised.value)


@pytest.mark.parametrize("key", ["tls.crt", "ca.crt"])
async def test_either_certificate_is_enough_however_it_was_saved(server, key):
    saved = "\ufeff# Zertifikat für Kanidm\r\n" + server.tls[key].replace("\n", "\r\n")
    session = session_with(server._replace(tls={key: saved}))
    try:
        assert await session.call("see itself", "GET", "/v1/self")
    finally:
        await session.close()


async def test_no_password_goes_to_a_server_that_the_secret_does_not_vouch_for(stand_in, tmp_path):
    async with (
        wire_to(stand_in, tmp_path) as wire,
        admin_of(stand_in._replace(url=wire.server.url)) as admin,
    ):
        with pytest.raises(Unreachable, match="does not vouch"):
            await admin.get("group", "idm_admins")
        assert wire.requests == []


async def test_after_one_silence_the_other_callers_do_not_wait(stand_in, tmp_path, monkeypatch):
    timeout = aiohttp.ClientTimeout(total=0.5)
    async with wire_to(stand_in, tmp_path) as wire:
        monkeypatch.setattr("kubewright.operators.kanidm.rest.session._TIMEOUT", timeout)
        wire.on_write = lambda write, send: asyncio.Event().wait()
        async with admin_of(wire.server) as admin:
            calls = (admin.create("group", f"silent{n}", {}) for n in range(5))
            errors = await asyncio.gather(*calls, return_exceptions=True)
    assert {type(each) for each in errors} == {Unreachable} and len(wire.writes) <= 1


async def test_another_program_at_the_address_is_named_as_such(stand_in, tmp_path):
    async def page(request):
        return web.Response(text="<html>")

    async with (
        serving(page, tmp_path) as (url, tls),
        admin_of(stand_in._replace(url=url, tls=tls)) as admin,
    ):
        with pytest.raises(Unreachable, match="is no Kanidm"):
            await admin.get("group", "idm_admins")
