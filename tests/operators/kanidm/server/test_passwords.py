"""When the admin accounts are recovered, and when they are not."""

from kubewright.kinds import Secret
from kubewright.operators.kanidm.api.server import RESTORE_IN_PROGRESS, Kanidm
from tests.operators.kanidm.server.site import LABELS, Event, claim

SECRET = "idm-admin-passwords"


def recoveries(site):
    return [each.split()[1] for _, each in site.node.commands if each.startswith("recover")]


async def test_they_are_recovered_once_and_kept_only_in_the_secret(site):
    it = await site.start(storage=claim())
    await site.change(logLevel="debug")
    secret, passwords = await site.get(Secret, SECRET), site.node.databases["idm-main-0"].passwords
    assert {key: secret.text(key) for key in secret["data"]} == {
        "ADMIN_USERNAME": "admin",
        "ADMIN_PASSWORD": passwords["admin"],
        "IDM_ADMIN_USERNAME": "idm_admin",
        "IDM_ADMIN_PASSWORD": passwords["idm_admin"],
    }
    assert secret.metadata.labels == LABELS | {"kaniop.rs/secret-type": "admin-passwords"}
    assert recoveries(site) == ["admin", "idm_admin"]
    await site.has_event("AccountRecovered")
    shown = str([each.to_dict() for each in (it, *await site.list(Event))])
    assert not any(each in shown for each in passwords.values())


async def test_a_secret_of_the_users_own_is_left_as_it_is(site):
    theirs = await site.create(Secret(SECRET, stringData={"ADMIN_PASSWORD": "mine"}))
    await site.start()
    assert (await site.get(Secret, SECRET)).to_dict() == theirs.to_dict()
    assert recoveries(site) == []


async def test_after_a_restore_only_a_password_that_is_denied_is_replaced(idle_site, kanidm_server):
    site, working = idle_site, kanidm_server.passwords["idm_admin"]
    await site.add_tls(**kanidm_server.tls)
    async with site.running(kanidm_server.url):
        await site.add_kanidm(storage=claim())
        await site.comes_to()
        await site.edit(Secret, SECRET, stringData={"IDM_ADMIN_PASSWORD": working})
        for holder, reason in (("some-uid", "Restoring"), (None, "Available")):
            await site.edit(Kanidm, "idm", metadata={"annotations": {RESTORE_IN_PROGRESS: holder}})
            await site.comes_to(reason)
        await site.check_settled()
    assert recoveries(site) == ["admin", "idm_admin", "admin"]
    secret = await site.get(Secret, SECRET)
    assert secret.text("IDM_ADMIN_PASSWORD") == working
    assert secret.text("ADMIN_PASSWORD") == site.node.databases["idm-main-0"].passwords["admin"]
