from datetime import UTC, datetime, timedelta
from secrets import randbelow, token_hex

import pytest


def reset_secret(person):
    return f"{person.name}-kanidm-credential-reset"


async def test_a_person_is_created_updated_repaired_and_deleted(world):
    name, gid = world.new_name(), 100_000 + randbelow(400_000)
    z, a, m = (f"{letter}.{name}@example.com" for letter in "zam")
    attributes = {
        "displayname": 'Zoë "Z" O\'Neil <z>',
        "legalname": "Zoë O'Neil",
        "mail": [m, z, a],
        "accountValidFrom": "2020-01-01T02:00:00+02:00",
        "accountExpire": "2040-01-01T00:00:00.5Z",
    }
    posix = {"gidnumber": gid, "loginshell": "/bin/bash"}
    person = await world.add(
        "person", kanidmName=name.upper(), personAttributes=attributes, posixAttributes=posix
    )
    wanted = {
        "displayname": [attributes["displayname"]],
        "legalname": ["Zoë O'Neil"],
        "mail": [m, a, z],
        "account_valid_from": ["2020-01-01T00:00:00Z"],
        "gidnumber": [str(gid)],
        "loginshell": ["/bin/bash"],
    }
    await person.holds(**wanted)
    status = await person.status()
    assert (status["ready"], status["gid"]) == (True, gid)
    assert status["kanidmRef"] == f"{world.namespace}/idm"
    true = {"Ready", "Exists", "Updated", "PosixUpdated", "PosixInitialized", "Valid"}
    assert await person.conditions() == (true, {"Credential"})
    assert await person.is_settled()

    await person.edit(
        personAttributes={"mail": [z, m], "accountExpire": "2041-01-01T00:00:00Z"},
        posixAttributes={"loginshell": "/bin/zsh"},
    )
    wanted |= {"mail": [z, m], "loginshell": ["/bin/zsh"]}
    wanted["account_expire"] = ["2041-01-01T00:00:00Z"]
    await person.holds(**wanted)

    await person.tamper(displayname=["Other"], legalname=[], mail=[m, z], account_expire=[])
    await world.admin.set_posix("person", name, gid + 1, "/bin/sh")
    await person.holds(**wanted)
    await world.admin.delete("person", name)
    await person.holds(**wanted)

    await person.delete()
    assert await person.entry() is None


async def test_an_existing_person_is_adopted_and_what_the_spec_leaves_out_stays(world):
    mail = [f"{token_hex(4)}@example.com"]
    name = await world.by_hand("person", mail=mail)
    uuid = (await world.admin.get("person", name))["uuid"]
    person = await world.add("person", name=name)
    await person.holds(uuid=uuid, displayname=["Someone"], mail=mail)
    await person.edit(personAttributes={"mail": []})
    await person.holds(mail=[])


async def test_an_address_that_is_taken_does_not_keep_an_account_from_expiring(world):
    mail = [f"{token_hex(4)}@example.com"]
    await world.by_hand("person", mail=mail)
    person = await world.add("person")
    await world.secret(reset_secret(person))
    leaving = {"mail": mail, "accountExpire": "2020-01-01T00:00:00Z"}
    status = await person.edit("NotUpdated", personAttributes=leaving)
    assert not status["ready"]
    await person.has("Updated", "False", "mail")
    await person.has("Valid", "False", "expired")
    assert (await world.event(person, "KanidmError"))["type"] == "Warning"
    assert (await person.edit(personAttributes={"mail": None}))["ready"]
    await world.gone("secret", reset_secret(person))


async def test_an_account_that_is_not_yet_valid_is_ready(world):
    person = await world.add(
        "person", personAttributes={"accountValidFrom": "2099-01-01T00:00:00Z"}
    )
    await person.has("Valid", "False", "valid from 2099")


async def test_the_reset_link_is_in_a_secret_until_it_has_been_used(world):
    person = await world.add("person", credentialsTokenTtl=600)
    name = reset_secret(person)
    offer = await world.secret(name)
    assert offer["url"].startswith("https://idm.example.com/ui/reset?token=")
    left = datetime.fromisoformat(offer["expiry"]) - datetime.now(UTC)
    assert timedelta(minutes=9) < left <= timedelta(minutes=10)
    event = await world.event(person, "TokenCreated")
    assert name in event["message"] and "token=" not in event["message"]

    await world.patch("secret", name, stringData={"expiry": "2020-01-01T00:00:00Z"})
    link = await world.replaced(name, "url", offer["url"])
    await world.admin.set_password_by(link, password := token_hex(16))
    assert await world.admin.takes_password(person.name, password)
    await person.has("Credential", "True")
    await world.gone("secret", name)


@pytest.mark.parametrize("kanidm_server", ["stand_in"], indirect=True)
@pytest.mark.parametrize("attribute", ["passkeys", "attested_passkeys"])
async def test_a_person_with_only_a_passkey_gets_no_link(world, attribute):
    """A real Kanidm takes a passkey only from an authenticator."""
    person = await world.add("person", name=await world.by_hand("person", **{attribute: ["Key"]}))
    await person.has("Credential", "True")
    assert await world.get("secret", reset_secret(person)) is None


async def test_a_flag_puts_the_link_in_the_event(world):
    await world.restart(reset_links_in_events=True)
    person = await world.add("person")
    link = (await world.secret(reset_secret(person)))["url"]
    assert link in (await world.event(person, "TokenCreated"))["message"]
