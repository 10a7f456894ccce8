"""What the four kinds do when their Kanidm is absent, busy, out of reach or not meant for them."""

import asyncio
from datetime import timedelta

import pytest
from structlog.testing import capture_logs

from kubewright.operators.kanidm.api.server import RESTORE_IN_PROGRESS
from kubewright.operators.kanidm.identities import reconcilers
from kubewright.runtime.rate_limits import backoff
from tests.operators.kanidm.identities.world import KINDS, LONG_AGO, add_kanidm, texts_of
from tests.support import eventually

SELECTORS = {
    "person": "personNamespaceSelector",
    "group": "groupNamespaceSelector",
    "oauth2": "oauth2ClientNamespaceSelector",
    "service_account": "serviceAccountNamespaceSelector",
}


async def one_of_each(world, reason="Reconciled", **spec):
    return await asyncio.gather(*(world.add(each, reason, **spec) for each in KINDS))


async def all_say(resources, reason, words=""):
    return [await each.says(reason, words) for each in resources]


@pytest.fixture
async def elsewhere(world):
    """A kanidmRef to a Kanidm in another namespace."""
    namespace = await world.new_namespace("idm")
    await add_kanidm(world, world.wire.server, namespace)
    yield {"name": "idm", "namespace": namespace}
    await world.delete("kanidm", f"{namespace}/idm")


async def test_a_resource_outside_the_selector_changes_nothing(world, elsewhere):
    name = await world.by_hand("person")
    resources = await one_of_each(world, "ResourceNotWatched", kanidmRef=elsewhere)
    resources += [await world.add("person", "ResourceNotWatched", name, kanidmRef=elsewhere)]
    assert (await world.event(resources[0], "ResourceNotWatched"))["type"] == "Warning"

    team = {"matchExpressions": [{"key": "team", "operator": "In", "values": ["web"]}]}
    kanidm = f"{elsewhere['namespace']}/idm"
    await world.patch("kanidm", kanidm, spec=dict.fromkeys(SELECTORS.values(), team))
    await world.restart()
    resources += await one_of_each(world, "ResourceNotWatched", kanidmRef=elsewhere)
    for each in resources:
        await each.says("ResourceNotWatched", SELECTORS[each.collection])
        await each.delete()
    assert world.wire.requests == [] and await world.admin.get("person", name)
    assert await world.names("secret") == {"idm-tls", "idm-admin-passwords"}


async def test_each_selector_admits_its_own_kind_for_as_long_as_it_matches(world, elsewhere):
    kanidm, team = f"{elsewhere['namespace']}/idm", {"matchLabels": {"team": "web"}}
    await world.patch("namespace", world.namespace, labels={"team": "web"})
    resources = await one_of_each(world, "ResourceNotWatched", kanidmRef=elsewhere)
    for count, each in enumerate(resources, 1):
        await world.patch("kanidm", kanidm, spec={SELECTORS[each.collection]: team})
        assert (await each.says())["kanidmRef"] == kanidm
        assert sum([bool(await other.entry()) for other in resources]) == count

    await world.patch("namespace", world.namespace, labels={"team": "ops"})
    await all_say(resources, "ResourceNotWatched")
    person, group, *_ = resources
    await person.delete()
    assert await person.entry()
    await world.patch("kanidm", kanidm, spec={SELECTORS["group"]: {"matchLabels": None}})
    await group.says()


async def test_an_unreachable_kanidm_is_reported_and_what_waited_for_it_is_done_later(world):
    resources = await one_of_each(world)
    world.wire.is_down = True
    for status in await all_say(resources, "KanidmUnreachable", world.wire.server.url):
        exists = next(each for each in status["conditions"] if each["type"] == "Exists")
        assert not status["ready"] and exists["status"] == "Unknown"
    assert (await world.event(resources[0], "KanidmClientError"))["type"] == "Warning"
    for never_arrived in await one_of_each(world, "KanidmUnreachable"):
        await never_arrived.delete()
    leaving, *staying = resources
    await world.delete(leaving.kind, leaving.name)
    await leaving.says("KanidmUnreachable")

    world.wire.is_down = False
    await all_say(staying, "Reconciled")
    await world.gone(leaving.kind, leaving.name)
    assert await leaving.entry() is None


async def test_attempts_on_an_unreachable_kanidm_back_off_and_write_no_status(world, monkeypatch):
    pauses = []

    def noted(*arguments):
        pauses.append(backoff(*arguments))
        return pauses[-1]

    monkeypatch.setattr(reconcilers, "backoff", noted)
    monkeypatch.setattr(reconcilers, "_FIRST_RETRY_SECONDS", 0.05)
    await world.restart(seconds=0.4)
    world.wire.is_down = True
    await world.add("group", "KanidmUnreachable")
    await world.at_rest()
    writes = world.writes()
    await eventually(lambda: len(pauses) >= 6)
    assert pauses[0] < pauses[1] < pauses[2] < pauses[3] and max(pauses) <= 0.4
    assert len(world.wire.requests) <= len(pauses) + 1 and world.writes() == writes


async def test_a_kanidm_that_stays_unreachable_holds_no_resource_for_ever(world, monkeypatch):
    resources = await one_of_each(world)
    world.wire.is_down = True
    for each in resources:
        await world.delete(each.kind, each.name)
    await all_say(resources, "KanidmUnreachable")
    monkeypatch.setattr(reconcilers, "_LONGEST_HOLD", timedelta(0))
    for each in resources:
        await world.gone(each.kind, each.name)
        event = await world.event(each, "EntryLeft")
        assert event["type"] == "Warning" and "is left in Kanidm" in event["message"]


async def test_a_deleted_kanidm_holds_no_resource(world):
    early, late = await one_of_each(world), await one_of_each(world)
    world.wire.is_down = True
    for each in early:
        await world.delete(each.kind, each.name)
    await all_say(early, "KanidmUnreachable")
    await world.delete("kanidm", "idm")
    for each in early:
        await world.gone(each.kind, each.name)
    await all_say(late, "KanidmNotFound", f"there is no Kanidm {world.namespace}/idm")
    for each in late:
        await each.delete()


async def test_each_fault_in_the_kanidms_secrets_is_named(world):
    group, server = await world.add("group"), world.wire.server
    await world.patch("secret", "idm-tls", stringData=dict.fromkeys(server.tls, "größer"))
    await group.says("TlsSecretInvalid", "no certificate")
    await world.patch("secret", "idm-tls", stringData=world.admin.server.tls)
    await group.says("KanidmUnreachable", "does not vouch")
    await world.patch("secret", "idm-tls", stringData=server.tls)
    await group.says()
    await world.patch("secret", "idm-admin-passwords", data={"IDM_ADMIN_PASSWORD": None})
    await group.says("AdminSecretInvalid", "IDM_ADMIN_PASSWORD")
    await world.delete("secret", "idm-admin-passwords")
    await group.says("AdminSecretNotFound")


async def test_nothing_is_written_while_a_restore_holds_the_kanidm(world):
    person, leaving = await world.add("person"), await world.add("group")
    await world.patch("kanidm", "idm", annotations={RESTORE_IN_PROGRESS: "some-uid"})
    before = list(world.wire.writes)
    # At once: the operator's cache may have yet to hear of the restore.
    await person.tamper(displayname=["Other"])
    await world.delete(leaving.kind, leaving.name)
    new = await one_of_each(world, "KanidmRestoring")
    await all_say([person, leaving], "KanidmRestoring")
    assert world.wire.writes == before

    await world.patch("kanidm", "idm", annotations={RESTORE_IN_PROGRESS: None})
    await all_say(new, "Reconciled")
    await person.holds(displayname=["Someone"])
    await world.gone(leaving.kind, leaving.name)
    assert await leaving.entry() is None


async def test_a_resource_leaves_alone_an_entry_that_it_does_not_stand_for(world):
    name = await world.by_hand("person")
    before = await world.admin.get("person", name)
    other_kind = await world.add("group", "NotUpdated", name=name)
    assert await other_kind.conditions() == ({"Reconciling"}, {"Ready", "Exists"})
    by_uuid = await world.add("person", "NotAdoptable", name=before.one("uuid"))
    as_path = await world.add("group", "NotUpdated", kanidmName=f"../person/{name}")
    for each in (other_kind, by_uuid, as_path):
        await each.delete()
    assert await world.admin.get("person", name) == before


async def test_an_entry_goes_with_the_last_resource_that_stands_for_it(world):
    old = await world.add("person")
    uuid = (await old.entry())["uuid"]
    renamed = await world.add("person", kanidmName=f"{old.name}@localhost")
    await old.delete()
    assert (await old.entry())["uuid"] == uuid
    await renamed.delete()
    assert await old.entry() is None


async def test_no_secret_is_in_a_log_a_status_or_an_event(world):
    with capture_logs() as logs:
        rotation = {"enabled": True}
        resources = [
            await world.add("person"),
            await world.add("oauth2", secretRotation=rotation),
            await world.add(
                "service_account",
                generateCredentials=True,
                apiTokens=[{"label": "a", "secretName": "a"}],
                apiTokenRotation=rotation,
            ),
        ]
        token = (await world.secret("a"))["token"]
        await world.patch("secret", "a", annotations=LONG_AGO)
        await world.replaced("a", "token", token)
        await world.event(resources[0], "TokenCreated")
        await world.stop()
    secrets = [token]
    for name in await world.names("secret"):
        for key, text in texts_of(await world.get("secret", name)).items():
            if key in ("url", "token", "password", "CLIENT_SECRET", "IDM_ADMIN_PASSWORD"):
                secrets.append(text.rpartition("token=")[2])
    seen = [(await world.get(r.kind, r.name), await world.events(r.name)) for r in resources]
    assert len(secrets) == 6 and any(line["event"] == "effect" for line in logs)
    assert not [each for each in secrets if each in str((logs, seen))]


async def test_nothing_is_written_to_a_kanidm_that_has_only_read_only_replicas(world):
    person = await world.add("person")
    readers = [{"name": "default", "replicas": 2, "role": "read_only_replica"}]
    storage = {"volumeClaimTemplate": {}}
    await world.patch("kanidm", "idm", spec={"replicaGroups": readers, "storage": storage})
    await person.edit("KanidmReadOnly", personAttributes={"displayname": "Another"})
    await person.holds(displayname=["Someone"])
