"""The mail sender's account, token and configuration."""

import tomllib

import pytest

from kubewright.kinds import Deployment, Secret
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.server.setup.mail import schedule_for, tools_image
from tests.operators.kanidm.admin import admin_of
from tests.operators.kanidm.server.site import DOMAIN, claim, groups
from tests.support import eventually

NAME, CONFIG = "idm-mail-sender", "idm-mail-sender-config"
PASSWORD = 'a"b\\\nmail_relay = "elsewhere"\x7f'
SENDER = {"relay": "smtp", "fromAddress": "idm@example.com", "credentialsSecret": {"name": "smtp"}}


async def delete_account(admin):
    if (await admin.get("group", "idm_message_senders"))["member"]:
        await admin.remove_values("group", "idm_message_senders", "member", [NAME])
    await admin.delete("service_account", NAME)


@pytest.fixture
async def admin(kanidm_server):
    async with admin_of(kanidm_server) as made:
        yield made
        await delete_account(made)


@pytest.fixture
async def site(admin, served_site):
    await served_site.add_kanidm(storage=claim(), mailSender=SENDER)
    await served_site.comes_to("SecretNotFound", "smtp")
    credentials = {"username": "postman\r\n", "password": PASSWORD}
    await served_site.create(Secret("smtp", stringData=credentials))
    await served_site.until(Kanidm, "idm", lambda it: it.ready and it.status.mail_sender.ready)
    return served_site


async def settings(site):
    return tomllib.loads((await site.until(Secret, CONFIG)).text("mail-sender.toml"))


async def test_it_gets_one_working_token_and_keeps_it(site, admin):
    found = await settings(site)
    token = found.pop("token")
    assert found == {
        "schedule": "*/5 * * * * * *",
        "instance_display_name": DOMAIN,
        "instance_url": f"https://{DOMAIN}",
        "mail_from_address": "idm@example.com",
        "mail_reply_to_address": "idm@example.com",
        "mail_relay": "smtp",
        "mail_username": "postman",
        "mail_password": PASSWORD,
        "mail_connect_timeout_seconds": 15,
    }
    assert await admin.account_of(token) == NAME
    assert f"{NAME}@localhost" in (await admin.get("group", "idm_message_senders"))["member"]
    template = (await site.get(Deployment, NAME)).get("spec.template")
    assert template["spec"]["containers"][0]["image"] == "kanidm/tools:1.10.5"
    await site.check_settled()

    await site.edit(Secret, "smtp", stringData={"password": "new"})
    await site.until(Deployment, NAME, lambda each: each.get("spec.template") != template)
    assert [(await settings(site))[key] for key in ("token", "mail_password")] == [token, "new"]
    [only] = await admin.tokens(NAME)
    assert only.id == (await site.comes_to()).status.mail_sender.token_id


@pytest.mark.parametrize("lost", ["secret", "account"])
async def test_a_lost_token_is_replaced_and_none_is_left_behind(site, admin, lost):
    old = (await settings(site))["token"]
    if lost == "secret":
        await site.remove(Secret, CONFIG)
    else:
        await delete_account(admin)
        await site.run_again()

    async def replaced():
        token = (await settings(site))["token"]
        return token not in ("", old) and token

    assert await admin.account_of(await eventually(replaced)) == NAME
    assert len(await admin.tokens(NAME)) == 1


async def test_dropping_the_field_removes_all_of_it(site, admin):
    assert (await site.change(mailSender=None)).status.mail_sender is None
    assert not (await site.get(Deployment, NAME) or await site.get(Secret, CONFIG))
    assert await admin.get("service_account", NAME) is None


async def test_deleting_the_kanidm_removes_the_account(site, admin):
    await site.remove(Kanidm, "idm")
    await site.gone(Kanidm, "idm")
    assert await admin.get("service_account", NAME) is None


async def test_a_kanidm_that_cannot_be_asked_is_deleted_all_the_same(site):
    await site.change("ScaledToZero", replicaGroups=groups(0))
    await site.remove(Secret, "idm-tls")
    await site.remove(Kanidm, "idm")
    await site.gone(Kanidm, "idm")
    await site.has_event("MailSenderAccountLeft")


def test_the_interval_lands_in_its_own_unit():
    assert [schedule_for(each) for each in (59, 90, 7200, 10**6)] == [
        "*/59 * * * * * *",
        "0 */1 * * * * *",
        "0 0 */2 * * * *",
        "0 0 */23 * * * *",
    ]


def test_the_default_image_has_the_servers_tag_and_not_its_digest():
    assert tools_image("host:5000/server/server:1.9@sha256:0a") == "host:5000/server/tools:1.9"
