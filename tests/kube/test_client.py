import asyncio
import socket
import ssl
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace

import pytest

from kubewright.kube.api.errors import Expired
from kubewright.kube.api.paths import object_path
from kubewright.kube.api.transport import RETRIES
from kubewright.kube.decoding import decode_objects, object_decoder
from kubewright.model.errors import Forbidden, KubewrightError, NotFound, Unavailable
from kubewright.model.fields import EVERYTHING, IDENTITY, Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Ref, name_of, owner_reference, version_of
from kubewright.model.reader import Selection
from kubewright.model.values.selectors import Selector
from tests.harness.server import connect, create, edit, remove
from tests.kube.helpers import CONFIG_MAP, NAMESPACE, ODD_NAMES, POD, POD_SPEC, SECRET, variant, who
from tests.support import eventually, wait_for

RED = {"labels": {"colour": "red"}}
REDS = Selector.equal_to(RED["labels"])


async def names(client, selection):
    return [name_of(obj) for obj in (await client.list(selection)).items]


@pytest.mark.parametrize(
    "fields", [EVERYTHING, IDENTITY, Fields.of("spec.containers.image", "metadata.labels")], ids=str
)
async def test_every_way_to_read_gives_the_same_projection(client, namespace, fields):
    selection = Selection(POD, namespace, fields=fields)
    start = (await client.list(selection)).version
    ref, pod = await create(client, POD, namespace, "p", metadata=RED, spec=POD_SPEC)
    async with aclosing(client.watch(selection, start)) as events:
        event = await anext(events)
    assert event == ("ADDED", fields.project(pod), version_of(pod))
    assert await client.get(ref, fields) == fields.project(pod)
    assert (await client.list(selection)).items == [fields.project(pod)]


async def test_a_metadata_only_read_does_not_transfer_the_rest(client, namespace, monkeypatch):
    ref, _ = await create(client, SECRET, namespace, "s", stringData={"a": "x" * 10_000})
    sizes = []

    def measuring(data, fields):
        sizes.append(len(data))
        return decode_objects(data, fields)

    monkeypatch.setattr("kubewright.kube.api.client.decode_objects", measuring)
    await client.get(ref, IDENTITY)
    await client.list(Selection(SECRET, namespace, fields=IDENTITY))
    await client.get(ref)
    assert [size > 10_000 for size in sizes] == [False, False, True]


async def test_an_absent_object_is_told_from_an_absent_resource(client, namespace, widgets):
    for kind in (POD, widgets):
        for fields in (EVERYTHING, IDENTITY):
            assert await client.get(Ref(kind, namespace, "none"), fields) is None
            assert await client.get(Ref(kind, "nowhere", "none"), fields) is None
        for gone in (replace(kind, plural="nothings"), replace(kind, version="v9")):
            with pytest.raises(NotFound):
                await client.get(Ref(gone, namespace, "none"))
            with pytest.raises(NotFound):
                await client.list(Selection(gone))


async def test_a_list_is_paged_and_shows_one_moment(
    sandbox, client, kubectl, namespace, monkeypatch
):
    monkeypatch.setattr("kubewright.kube.api.client.PAGE_SIZE", 2)
    for name in "abcde":
        await create(client, SECRET, namespace, name)
    counts = []

    def on_page(count):
        counts.append(count)
        if count == 2:
            kubectl("delete", "secret", "e", "-n", namespace)

    selection = Selection(SECRET, namespace)
    listing = await client.list(selection, on_page=on_page)
    assert ([name_of(obj) for obj in listing.items], counts) == (list("abcde"), [2, 4, 5])
    async with aclosing(client.watch(selection, listing.version)) as events:
        event = await anext(events)
    assert (event.type, name_of(event.object)) == ("DELETED", "e")
    first = wait_for(
        lambda: [r for r in sandbox.requests() if (r.verb, r.namespace) == ("list", namespace)]
    )[0]
    assert "resourceVersion" not in first.uri


async def test_the_server_does_the_selecting(client, namespace):
    await create(client, SECRET, namespace, "a", metadata=RED)
    await create(client, SECRET, namespace, "b", type="x,y=z\\")
    assert await names(client, Selection(SECRET, namespace, labels=REDS)) == ["a"]
    assert await names(client, Selection(SECRET, namespace, "b")) == ["b"]
    assert await names(client, Selection(SECRET, namespace, where=(("type", "x,y=z\\"),))) == ["b"]


async def test_an_odd_name_finds_no_other_object(client, namespace):
    await create(client, CONFIG_MAP, namespace, "a")
    for odd in [*ODD_NAMES, "\0", "\ud800", "a,metadata.name!=b", f"{namespace}/../{namespace}"]:
        assert await client.get(Ref(CONFIG_MAP, namespace, odd)) is None
        assert await client.get(Ref(CONFIG_MAP, odd, "a")) is None
        assert await client.get(Ref(NAMESPACE, "", odd)) is None
        assert await names(client, Selection(CONFIG_MAP, namespace, odd)) == []
        if odd:
            assert await names(client, Selection(CONFIG_MAP, odd)) == []


async def test_an_object_with_an_odd_name_is_found(client, namespace):
    role = Kind("rbac.authorization.k8s.io", "v1", "Role", "roles")
    for name in ("a", "a,b=c", "a?x=y", "a b+c#é\\"):
        ref, obj = await create(client, role, namespace, name)
        assert await client.get(ref) == obj
        assert await names(client, Selection.one(ref)) == [name]


async def test_a_watch_reports_each_change_and_ends_at_its_timeout(client, namespace):
    selection = Selection(SECRET, namespace, labels=REDS)
    start = (await client.list(selection)).version
    large = {"a": "x" * 1_000_000}
    ref, added = await create(client, SECRET, namespace, "s", metadata=RED, stringData=large)
    changed = await edit(client, ref, {"stringData": {"b": "c"}})
    left = await edit(client, ref, {"metadata": {"labels": None}})
    await remove(client, ref)
    events = [e async for e in client.watch(selection, start, seconds=1) if e.type != "BOOKMARK"]
    assert [event.type for event in events] == ["ADDED", "MODIFIED", "DELETED"]
    assert [event.object for event in events[:2]] == [added, changed]
    assert events[2].version == version_of(left)


async def test_a_watch_keeps_its_decoder_whatever_else_is_read(client, namespace):
    selection = Selection(SECRET, namespace, fields=Fields.of("type"))
    start = (await client.list(selection)).version
    for name in "ab":
        await create(client, SECRET, namespace, name)
    async with aclosing(client.watch(selection, start)) as events:
        await anext(events)
        object_decoder.cache_clear()
        assert name_of((await anext(events)).object) == "b"
    assert object_decoder.cache_info().misses == 0


async def test_a_quiet_watch_gets_a_bookmark_to_resume_from(client, namespace):
    selection = Selection(SECRET, namespace, "quiet", fields=IDENTITY)
    start = (await client.list(selection)).version

    async def bookmark():  # sent two seconds before the timeout, if the kind has moved on
        async with aclosing(client.watch(selection, start, seconds=4)) as events:
            first = asyncio.ensure_future(anext(events, None))
            while not first.done():
                await create(client, SECRET, namespace, "", metadata={"generateName": "other-"})
                await asyncio.wait([first], timeout=0.3)
            return first.result()

    event = await eventually(bookmark)
    assert event.type == "BOOKMARK"
    assert int(event.version) > int(start)


async def test_a_version_from_the_future_is_expired(client):
    with pytest.raises(Expired):
        await client.request("GET", "/api/v1/secrets", params={"resourceVersion": 2**60})


async def test_many_watches_leave_room_for_requests(client, namespace):
    selection = Selection(SECRET, namespace, fields=IDENTITY)
    start = (await client.list(selection)).version
    ref, secret = await create(client, SECRET, namespace, "s")
    async with AsyncExitStack() as stack:
        watches = [client.watch(selection, start) for _ in range(110)]
        for watch in watches:
            stack.push_async_callback(watch.aclose)
        await asyncio.gather(*map(anext, watches))
        assert await client.get(ref) == secret


async def test_an_impersonated_client_has_only_that_users_rights(client, namespace):
    account = f"system:serviceaccount:{namespace}:default"
    async with client.impersonating(account) as borrowed:
        seen = await who(borrowed)
        assert seen["username"] == account
        assert f"system:serviceaccounts:{namespace}" in seen["groups"]
        assert await borrowed.catalog() is await client.catalog()
        with pytest.raises(Forbidden):
            await borrowed.get(Ref(SECRET, namespace, "s"))
        with pytest.raises(Forbidden):
            await borrowed.list(Selection(SECRET, namespace))
        with pytest.raises(Forbidden):
            await anext(borrowed.watch(Selection(SECRET, namespace), "1"))
    assert await names(client, Selection(SECRET, namespace)) == []


@pytest.mark.parametrize("name", ["", " ", " alice", "alice\r\nImpersonate-Group: other"])
async def test_a_name_that_a_header_would_change_cannot_be_impersonated(client, name):
    with pytest.raises(KubewrightError, match="cannot impersonate"):
        client.impersonating(name)


async def test_a_429_is_retried_when_the_server_says_a_bounded_number_of_times(
    client, namespace, sent, monkeypatch
):
    """A disruption budget that cannot be worked out answers evictions with Retry-After: 10."""
    budget = Kind("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets")
    _, unscalable = await create(client, SECRET, namespace, "owner")
    owned = {"ownerReferences": [owner_reference(unscalable, namespace) | {"controller": True}]}
    pod, _ = await create(client, POD, namespace, "p", metadata=owned, spec=POD_SPEC)
    await edit(client, pod, {"status": {"phase": "Running"}}, "/status")
    spec = {"maxUnavailable": 1, "selector": {}}
    guard, _ = await create(client, budget, namespace, "b", spec=spec)

    async def stuck():
        return "SyncFailed" in str((await client.get(guard))["status"])

    def evict():
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "p"}}
        return client.request("POST", f"{object_path(pod)}/eviction", body=body)

    await eventually(stuck)
    await edit(client, guard, {"spec": {"maxUnavailable": 2}})
    waits = []

    async def sleep(seconds):
        waits.append(seconds)
        if len(waits) == RETRIES + 2:
            await remove(client, guard)

    monkeypatch.setattr("kubewright.kube.api.transport.sleep", sleep)
    with pytest.raises(Unavailable, match="disruption budget") as refusal:
        await evict()
    assert (refusal.value.code, len(waits)) == (429, RETRIES)
    await evict()
    assert sent[-1] == ("POST", "pods/eviction", 201)
    assert all(10 <= wait <= 15 for wait in waits)
    assert len(set(waits)) == RETRIES + 2


@pytest.fixture
async def tunnelled(sandbox, tunnel, tmp_path):
    path = variant(sandbox, tmp_path, cluster={"proxy-url": f"http://{tunnel.address}"})
    async with connect(path) as client:
        await who(client)  # leaves a connection open
        yield client


async def test_a_read_whose_answer_is_cut_short_is_tried_again(
    client, tunnelled, tunnel, namespace
):
    ref, secret = await create(client, SECRET, namespace, "s", stringData={"a": "x" * 500_000})
    tunnel.cut_after = 100_000
    assert await tunnelled.get(ref) == secret
    assert len(tunnel.greetings) == 2


async def test_a_write_whose_answer_is_lost_is_not_repeated(client, tunnelled, tunnel, namespace):
    tunnel.cut_after = 0
    with pytest.raises(Unavailable, match="connection was lost"):
        await create(tunnelled, SECRET, namespace, "", metadata={"generateName": "s-"})
    assert len(await names(client, Selection(SECRET, namespace))) == 1


async def test_a_watch_that_dies_silently_fails_just_past_its_timeout(
    client, tunnelled, tunnel, namespace, monkeypatch
):
    monkeypatch.setattr("kubewright.kube.api.client.WATCH_GRACE_SECONDS", 0.5)
    selection = Selection(SECRET, namespace)
    start = (await client.list(selection)).version
    await create(client, SECRET, namespace, "s")
    events = tunnelled.watch(selection, start, seconds=1)
    await anext(events)
    tunnel.silent = True
    with pytest.raises(Unavailable, match="did not answer in time"):
        await anext(events)


async def test_a_server_that_is_down_is_unavailable(sandbox, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{unused.getsockname()[1]}"
        async with connect(variant(sandbox, tmp_path, cluster={"server": server})) as client:
            with pytest.raises(Unavailable, match=f"{server}: connection refused"):
                await client.catalog()


async def test_no_read_from_a_connection_takes_more_room_than_a_tls_record(client, monkeypatch):
    asked, read = [], ssl.SSLObject.read

    def counted(connection, size, buffer):
        asked.append(size)
        return read(connection, size, buffer)

    monkeypatch.setattr(ssl.SSLObject, "read", counted)
    assert "components" in await client.request("GET", "/openapi/v3/api/v1")
    assert max(asked) == 16 * 1024
