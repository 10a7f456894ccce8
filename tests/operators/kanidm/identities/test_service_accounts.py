from secrets import randbelow

import pytest

from kubewright.operators.kanidm.rest.client import token_id_of
from tests.operators.kanidm.identities.world import LONG_AGO
from tests.support import eventually

ROTATION = {"enabled": True}


def password_secret(account):
    return f"{account.name}-kanidm-service-account-credentials"


async def token_in(world, secret):
    return (await world.secret(secret))["token"]


async def has_exactly(account, *tokens):
    async def are_listed():
        listed = await account.world.admin.tokens(account.entry_name)
        assert {each.id for each in listed} == set(map(token_id_of, tokens))
        return True

    return await eventually(are_listed)


async def test_an_account_is_created_updated_repaired_and_deleted(world):
    name, gid = world.new_name(), 100_000 + randbelow(400_000)
    attributes = {"mail": [f"{name}@example.com"], "accountExpire": "2040-01-01T00:00:00Z"}
    account = await world.add(
        "service_account",
        kanidmName=name,
        serviceAccountAttributes=attributes,
        posixAttributes={"gidnumber": gid},
        apiTokens=[{"label": "ci"}],
        generateCredentials=True,
    )
    wanted = {
        "displayname": ["Reports"],
        "entry_managed_by": ["idm_admin@localhost"],
        "mail": attributes["mail"],
        "account_expire": [attributes["accountExpire"]],
        "gidnumber": [str(gid)],
    }
    await account.holds(**wanted)
    true = {"Ready", "Exists", "Updated", "PosixUpdated", "PosixInitialized", "Valid"}
    true |= {"ApiTokensUpdated", "CredentialsInitialized"}
    assert await account.conditions() == (true, set())
    token = await token_in(world, secret := f"{account.name}-ci-api-token")
    password = (await world.secret(password_secret(account)))["password"]
    assert await world.admin.account_of(token) == name
    assert await world.admin.takes_password(name, password)
    status = await account.status()
    assert (status["gid"], status["credentialsSecret"]) == (gid, password_secret(account))
    assert status["apiTokens"] == [
        {"label": "ci", "purpose": "readonly", "secretName": secret, "tokenId": token_id_of(token)}
    ]
    assert await account.is_settled()

    change = {"displayname": "Audits", "entryManagedBy": "idm_admins"}
    await account.edit(serviceAccountAttributes=change)
    wanted |= {"displayname": ["Audits"], "entry_managed_by": ["idm_admins@localhost"]}
    await account.holds(**wanted)

    await account.tamper(displayname=["Other"], mail=[], account_expire=[])
    await account.tamper(entry_managed_by=[await world.by_hand()])
    await account.holds(**wanted)
    assert await has_exactly(account, token)
    await world.admin.delete("service_account", name)
    await account.holds(**wanted)
    token = await world.replaced(secret, "token", token)
    assert await world.admin.account_of(token) == name
    password = await world.replaced(password_secret(account), "password", password)
    assert await world.admin.takes_password(name, password)

    await account.delete()
    assert await account.entry() is None
    assert await world.admin.account_of(token) is None


async def test_a_token_is_replaced_when_it_is_due_changed_lost_or_revoked(world):
    tokens = [{"label": "Nightly job", "secretName": "job"}, {"label": "other"}]
    account = await world.add("service_account", apiTokens=tokens, apiTokenRotation=ROTATION)
    token, other = [await token_in(world, n) for n in ("job", f"{account.name}-other-api-token")]
    tokens[0] |= {"purpose": "readwrite", "expiry": "2040-01-01T01:00:00.25+01:00"}

    async def revoke():
        await world.admin.revoke_token(account.name, token_id_of(await token_in(world, "job")))

    for cause in (
        lambda: world.patch("secret", "job", annotations=LONG_AGO),
        lambda: account.edit(apiTokens=tokens),
        lambda: world.delete("secret", "job"),
        revoke,
    ):
        await cause()
        token = await world.replaced("job", "token", token)
        assert await has_exactly(account, token, other)
        assert await world.admin.account_of(token) == account.name
    [held] = [each for each in await world.admin.tokens(account.name) if each.label != "other"]
    assert (held.purpose, held.expiry.isoformat()) == ("readwrite", "2040-01-01T00:00:00+00:00")
    assert await account.is_settled()


async def test_a_list_of_tokens_is_exact_and_no_list_spares_those_made_by_hand(world):
    account = await world.add("service_account", apiTokens=[{"label": "a", "secretName": "a"}])
    await world.admin.issue_token(account.name, "unlisted", read_write=True)
    assert await has_exactly(account, await token_in(world, "a"))
    await account.edit(apiTokens=[{"label": "a", "secretName": "b"}])
    assert await has_exactly(account, await token_in(world, "b"))
    await world.gone("secret", "a")

    await world.stop()
    by_hand = await world.admin.issue_token(account.name, "by hand", read_write=False)
    await world.patch(account.kind, account.name, spec={"apiTokens": None})
    await world.start()
    status = await account.says()
    assert await has_exactly(account, by_hand)
    assert await world.get("secret", "b") is None and "apiTokens" not in status
    assert "ApiTokensUpdated" not in (await account.conditions())[0]


async def test_times_that_have_passed_or_that_kanidm_cannot_store_settle(world):
    first, last = "0001-01-01T00:00:00+05:00", "9999-12-31T23:59:59-05:00"
    account = await world.add(
        "service_account",
        serviceAccountAttributes={"accountValidFrom": first, "accountExpire": last},
        apiTokens=[{"label": "old", "expiry": first}, {"label": "lasting", "expiry": last}],
    )
    await account.holds(
        account_valid_from=["1970-01-01T00:00:00Z"], account_expire=["9999-12-31T23:59:59Z"]
    )
    assert await account.is_settled()


async def test_no_token_is_issued_that_has_nowhere_to_go(world):
    theirs = await world.create("secret", "theirs", stringData={"token": "theirs"})
    tokens = [{"label": "a", "secretName": "theirs"}, {"label": "B b"}, {"label": "c"}]
    account = await world.add("service_account", "NotUpdated", apiTokens=tokens)
    await account.has("ApiTokensUpdated", "False", "Secret theirs belongs to someone else")
    await account.has("ApiTokensUpdated", "False", "cannot be named")
    await account.passes()
    assert sum(each.endswith("_api_token") for each in world.wire.writes) == 1
    assert await has_exactly(account, await token_in(world, f"{account.name}-c-api-token"))
    await account.delete()
    assert await world.get("secret", "theirs") == theirs


async def test_a_token_whose_secret_is_refused_is_revoked(world):
    quota = {"hard": {"secrets": "2"}}
    await world.create("resourcequota", "full", spec=quota)
    await world.patch("resourcequota", "full", status=quota | {"used": quota["hard"]})
    account = await world.add("service_account", "NotUpdated", apiTokens=[{"label": "a"}])
    await account.has("ApiTokensUpdated", "False", "403")
    await world.stop()
    assert await world.admin.tokens(account.name) == []


async def test_a_token_that_never_arrived_is_revoked_though_the_spec_has_moved_on(world):
    account = await world.add("service_account")

    async def lose_the_answer(write, send):
        await send()
        world.wire.is_down = True

    usual, world.wire.on_write = world.wire.on_write, lose_the_answer
    await account.edit("KanidmUnreachable", apiTokens=[{"label": "lost"}])
    await world.stop()
    assert [each.label for each in await world.admin.tokens(account.name)] == ["lost"]
    await world.patch(account.kind, account.name, spec={"apiTokens": None})
    world.wire.on_write, world.wire.is_down = usual, False
    await world.start()
    await account.says()
    assert await world.admin.tokens(account.name) == []


async def test_a_password_is_replaced_when_it_is_due_or_no_longer_right(world):
    account = await world.add(
        "service_account", generateCredentials=True, credentialsRotation=ROTATION
    )
    secret = password_secret(account)
    first = password = (await world.secret(secret))["password"]
    for cause in (
        lambda: world.patch("secret", secret, annotations=LONG_AGO),
        lambda: world.delete("secret", secret),
        lambda: world.admin.generate_password(account.name),
    ):
        await cause()
        password = await world.replaced(secret, "password", password)
        assert await world.admin.takes_password(account.name, password)
    assert not await world.admin.takes_password(account.name, first)

    status = await account.edit(generateCredentials=False)
    assert "credentialsSecret" not in status and await world.get("secret", secret) is None
    assert await world.admin.credential_ids("service_account", account.name) == []


async def test_an_account_may_have_another_manager_but_then_gets_no_credentials(world):
    team = await world.by_hand()
    attributes = {"entryManagedBy": team, "accountExpire": "2040-01-01T00:00:00Z"}
    account = await world.add("service_account", serviceAccountAttributes=attributes)
    await account.edit(serviceAccountAttributes={"displayname": "Audits"})
    assert await account.is_settled()
    await account.edit(
        "NotUpdated",
        serviceAccountAttributes={"accountExpire": "2041-01-01T00:00:00Z"},
        apiTokens=[{"label": "a"}],
        generateCredentials=True,
    )
    for type in ("Updated", "ApiTokensUpdated", "CredentialsInitialized"):
        await account.has(type, "False", "entryManagedBy must be idm_admin or a group")
    await account.edit(serviceAccountAttributes={"entryManagedBy": "idm_admin"})
    await account.holds(displayname=["Audits"], account_expire=["2041-01-01T00:00:00Z"])


async def test_of_two_resources_for_one_account_the_older_has_the_credentials(world):
    spec = {"kanidmName": world.new_name(), "apiTokens": [{"label": "ci"}]}
    older = await world.add("service_account", name="a", generateCredentials=True, **spec)
    newer = await world.add("service_account", "NotUpdated", name="b", **spec)
    await newer.has("ApiTokensUpdated", "False", f"{world.namespace}/a handles")
    assert await has_exactly(older, await token_in(world, "a-ci-api-token"))
    uuid = (await older.entry())["uuid"]
    await older.delete()
    await newer.says()
    assert await has_exactly(newer, await token_in(world, "b-ci-api-token"))
    await newer.holds(uuid=uuid, primary_credential=[])


@pytest.mark.parametrize("name", ["admin", "idm_admin"])
async def test_an_administrators_account_is_never_touched(world, name):
    account = await world.add("service_account", "NotAdoptable", kanidmName=name)
    await account.delete()
    assert world.wire.writes == []
