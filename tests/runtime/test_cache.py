import asyncio

import pytest

from kubewright.model.changes import Patch
from kubewright.model.errors import Forbidden, NotFound, Unavailable
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Ref, name_of
from kubewright.model.reader import BY_KEY, Index, Selection
from kubewright.model.values.selectors import Selector
from kubewright.runtime.cache.caches import Tracker
from kubewright.runtime.cache.tracking import unwoken_by
from kubewright.runtime.resources.models import Model, Resource
from tests.runtime.helpers import CONFIG_MAP, ConfigMaps
from tests.support import eventually, grant, install

MINE = {"mine": "yes"}
BY_COLOUR = Index("colour", lambda obj: [(obj.get("data") or {}).get("colour")])


def mine(namespace="", **more):
    return Selection(CONFIG_MAP, namespace, labels=Selector.equal_to(MINE), **more)


def names(objects):
    return [name_of(obj) for obj in objects]


class Alarm(Tracker):
    def __init__(self):
        self.rings = []
        super().__init__(lambda: self.rings.append(True))


class Listener:
    def __init__(self):
        self.heard, self.lost = [], []

    async def to(self, caches, selection, identity=""):
        self.subscription = await caches.subscribe(selection, self.hear, self.lost.append, identity)
        return self

    def hear(self, old, new, listed):
        verb = "changed" if old and new else "added" if new else "deleted"
        self.heard.append(f"{verb} {name_of(new or old)}{' (listed)' * listed}")

    async def hears(self, what):
        await eventually(lambda: what in self.heard)


@pytest.fixture
def maps(client, namespace):
    return ConfigMaps(client, namespace)


@pytest.fixture
def user(namespace):
    return f"user-{namespace}"


def lists(sandbox, user):
    """Each once, however many pages other tests' objects fill."""
    pages = [r for r in sandbox.requests() if r.impersonated == user and r.verb == "list"]
    return [page.namespace for page in pages if "continue=" not in page.uri]


async def allowed(caches, user, selection):
    """Waits until RBAC has taken in a grant."""

    async def check():
        try:
            return await caches.client(user).list(selection) is not None
        except Forbidden:
            return False

    await eventually(check)


async def test_a_table_is_filtered_ordered_indexed_and_follows_the_cluster(caches, maps, namespace):
    b = await maps.create("b", {"colour": "red"}, labels=MINE)
    await maps.create("a", {"colour": "red"}, labels=MINE)
    await maps.create("not-mine", {"colour": "red"})
    table = await caches.reader().open(mine(namespace))
    before = table.find(BY_COLOUR, "red")
    assert names(table.all()) == names(before) == ["a", "b"]
    assert names(table.find(BY_KEY, (namespace, "b"))) == ["b"]
    assert not table.find(BY_KEY, (namespace, "not-mine"))

    await maps.patch(b, data={"colour": "blue"})
    await eventually(lambda: names(table.find(BY_COLOUR, "blue")) == ["b"])
    assert names(table.find(BY_COLOUR, "red")) == ["a"]
    assert names(before) == ["a", "b"]


async def test_a_change_wakes_only_readers_whose_answer_changed(caches, maps, namespace):
    a = await maps.create("a", {"colour": "red", "size": "1"}, labels=MINE)
    colour = Fields.of("data.colour")
    reads = {
        "size": (Selection(CONFIG_MAP, namespace, "a", fields=Fields.of("data.size")), None),
        "missing": (Selection(CONFIG_MAP, namespace, "later"), None),
        "names": (mine(namespace, fields=IDENTITY), None),
        "red": (mine(namespace, fields=colour), "red"),
        "blue": (mine(namespace, fields=colour), "blue"),
        "green": (mine(namespace, fields=colour), "green"),
    }
    alarms = {name: Alarm() for name in reads}
    for name, (selection, key) in reads.items():
        table = await caches.reader(tracker=alarms[name]).open(selection)
        _ = table.find(BY_COLOUR, key) if key else table.all()
    own = ConfigMaps(None, namespace, caches.writer())

    def woken():
        return {name for name, alarm in alarms.items() if alarm.rings and alarm.rings.pop()}

    a = await own.patch(a, data={"size": "2"})
    assert woken() == {"size"}
    a = await own.patch(a, data={"colour": "blue"})
    assert woken() == {"red", "blue"}
    a = await own.patch(a, metadata={"labels": None})
    assert woken() == {"names", "blue"}
    assert alarms["size"].reads == 1
    alarms["size"].clear()
    await own.delete(a)
    assert woken() == set()
    await maps.create("later")
    assert await eventually(woken) == {"missing"}


async def test_own_writes_are_seen_at_once_and_heard_once(caches, maps, namespace):
    listener = await Listener().to(caches, mine(namespace))
    own = ConfigMaps(None, namespace, caches.writer())
    for _ in range(5):
        made = await own.create("a", labels=MINE)
        changed = await own.patch(made, data={"n": "1"})
        assert listener.subscription.get(namespace, "a")["data"] == {"n": "1"}
        await own.delete(changed)
        assert listener.subscription.all() == []
    await maps.create("end", labels=MINE)
    await listener.hears("added end")
    assert listener.heard == ["added a", "changed a", "deleted a"] * 5 + ["added end"]


async def test_concurrent_widenings_share_one_list_and_wake_nobody(
    caches, sandbox, maps, namespace, user
):
    await maps.create("a", {"x": "1", "y": "2", "z": "3"}, labels=MINE)
    grant(sandbox, user, namespace)
    await allowed(caches, user, mine(namespace))
    listener = await Listener().to(caches, mine(namespace, fields=IDENTITY), user)
    assert "data" not in listener.subscription.get(namespace, "a")
    before = len(lists(sandbox, user))
    reader = caches.reader(user)
    opening = (reader.open(mine(namespace, fields=Fields.of(f"data.{key}"))) for key in "xy")
    tables = await asyncio.gather(*opening)
    assert [table.all()[0]["data"] for table in tables] == [{"x": "1", "y": "2"}] * 2
    await maps.create("b", labels=MINE)
    await listener.hears("added b")
    assert listener.heard == ["added a (listed)", "added b"]
    assert len(lists(sandbox, user)) == before + 1


async def test_many_namespaces_move_to_one_watch_and_dependents_carry_over(
    caches, sandbox, maps, namespace, user
):
    grant(sandbox, user)
    await allowed(caches, user, mine())
    before = len(lists(sandbox, user))
    alarm = Alarm()
    table = await caches.reader(user, alarm).open(mine(namespace))
    assert table.all() == []
    listener = await Listener().to(caches, mine(namespace), user)
    for other in "abcdef":
        await caches.reader(user).open(mine(other))
    await maps.create("a", labels=MINE)
    await listener.hears("added a")
    assert lists(sandbox, user)[before:] == [namespace, "a", "b", ""]
    assert alarm.rings == [True]
    assert names(table.all()) == ["a"]


async def test_namespaces_stay_apart_where_the_cluster_is_forbidden(
    caches, sandbox, maps, namespace, user
):
    namespaces = [namespace, "default", "kube-public", "kube-node-lease"]
    for each in namespaces:
        grant(sandbox, user, each)
        await allowed(caches, user, mine(each))
    listener = await Listener().to(caches, mine(namespace), user)
    for each in namespaces:
        await caches.reader(user).open(mine(each))
    await maps.create("a", labels=MINE)
    await listener.hears("added a")


async def test_an_identity_never_reads_what_another_has_cached(caches, sandbox, namespace, user):
    await caches.reader().open(mine(namespace))
    for _ in range(20):
        with pytest.raises(Forbidden):
            await caches.reader(user).open(mine(namespace))
    assert len(lists(sandbox, user)) < 5


async def test_a_right_to_one_name_is_enough_to_read_that_name(
    caches, sandbox, maps, namespace, user
):
    grant(sandbox, user, namespace, resourceNames=["a"])
    selection = Selection(CONFIG_MAP, namespace, "a")
    await allowed(caches, user, selection)
    table = await caches.reader(user).open(selection)
    await maps.create("a")
    await eventually(table.all)
    with pytest.raises(Forbidden):
        await caches.reader(user).open(Selection(CONFIG_MAP, namespace, "b"))


async def test_one_name_in_many_namespaces_shares_a_watch_until_that_is_forbidden(
    caches, sandbox, client, maps, namespace, user, monkeypatch
):
    monkeypatch.setattr("kubewright.runtime.cache.reflector._BRIEF_SECONDS", (1, 1))
    name = f"only-{namespace}"
    grant(sandbox, user, resourceNames=[name])
    await allowed(caches, user, Selection(CONFIG_MAP, "0", name))
    for other in range(1, 20):
        await caches.reader(user).open(Selection(CONFIG_MAP, str(other), name))
    alarm, selection = Alarm(), Selection(CONFIG_MAP, namespace, name)
    table = await caches.reader(user, alarm).open(selection)
    assert table.all() == []
    caches.sweep(0)
    (shared,) = (each for each in caches.kinds() if each.reflectors)
    assert len(shared.reflectors) == 1

    await ConfigMaps(client, namespace, caches.writer()).create("b")
    await maps.create(name)
    await eventually(lambda: alarm.rings)
    assert names(table.all()) == [name] and shared.size == 1
    with pytest.raises(Forbidden):
        await caches.reader(user).open(Selection(CONFIG_MAP, namespace, "b"))

    grant(sandbox, user, namespace, role=f"{user}-here", resourceNames=[name])
    sandbox.kubectl("delete", "clusterrolebinding", user)
    await eventually(lambda: len(alarm.rings) == 2)
    with pytest.raises(Forbidden):
        table.all()
    assert names((await caches.reader(user).open(selection)).all()) == [name]
    with pytest.raises(Forbidden):
        await caches.reader(user).open(Selection(CONFIG_MAP, "19", name))


async def test_rights_to_one_name_that_are_given_by_namespace_keep_their_own_watches(
    caches, sandbox, user
):
    for _ in range(6):
        selection = Selection(CONFIG_MAP, sandbox.new_namespace(), "kube-root-ca.crt")
        grant(sandbox, user, selection.namespace, resourceNames=[selection.name])
        await allowed(caches, user, selection)
        await eventually((await caches.reader(user).open(selection)).all)


@pytest.mark.parametrize("meddled", [False, True])
async def test_a_reader_can_write_its_object_and_be_woken_only_by_others(
    caches, maps, namespace, meddled
):
    obj, alarm = await maps.create("a"), Alarm()
    table = await caches.reader(tracker=alarm).open(Selection(CONFIG_MAP, namespace, "a"))
    table.all()

    async def write():
        change = Patch(ref=Ref.to(CONFIG_MAP, obj), patch={"data": {"by": "us"}}, before=obj)
        written = await caches.writer().write(change)
        if meddled:
            await maps.patch(written.after, data={"by": "them"})
            await eventually(lambda: table.all()[0]["data"] == {"by": "them"})
        return written

    await unwoken_by(write(), table)
    assert len(alarm.rings) == meddled
    await maps.delete(table.all()[0])
    await eventually(lambda: len(alarm.rings) == meddled + 1)


async def test_revoked_rights_drop_the_cache_when_its_watch_reopens(
    caches, sandbox, namespace, user, monkeypatch
):
    monkeypatch.setattr("kubewright.runtime.cache.reflector._BRIEF_SECONDS", (1, 1))
    grant(sandbox, user, namespace)
    await allowed(caches, user, mine(namespace))
    alarm = Alarm()
    table = await caches.reader(user, alarm).open(mine(namespace))
    table.all()
    listener = await Listener().to(caches, mine(namespace), user)
    sandbox.kubectl("delete", "rolebinding", user, "-n", namespace)
    await eventually(lambda: listener.lost)
    assert alarm.rings == [True]
    for read in (table.all, listener.subscription.all):
        with pytest.raises(Forbidden):
            read()


async def test_a_resource_that_goes_away_is_lost_and_not_empty(caches, sandbox):
    class Fleeting(Resource[Model, None], api="cache.example.dev/v1"):
        pass

    install(sandbox, Fleeting)
    listener = await Listener().to(caches, Selection(Fleeting.kind_info))
    sandbox.kubectl("delete", "crd", Fleeting.kind_info.resource)
    assert isinstance((await eventually(lambda: listener.lost))[0], NotFound)
    with pytest.raises(NotFound):
        await caches.reader().open(Selection(Kind("none.example.dev", "v1", "No", "nos")))


async def test_reads_fail_while_the_server_is_down_and_catch_up_after(
    caches, sandbox, maps, namespace
):
    gone = await maps.create("gone", labels=MINE)
    listener = await Listener().to(caches, mine(namespace))
    alarm = Alarm()
    table = await caches.reader(tracker=alarm).open(Selection(CONFIG_MAP, namespace, "never"))

    def failing():
        try:
            table.all()
        except Unavailable:
            return True

    restart = asyncio.create_task(asyncio.to_thread(sandbox.restart_api_server))
    try:
        await eventually(failing)
    finally:
        await restart
    await maps.delete(gone)
    await eventually(lambda: listener.subscription.all() == [])
    assert alarm.rings and not failing() and not listener.lost


async def test_only_caches_that_nobody_depends_on_are_closed(caches, namespace):
    needed = await caches.reader(tracker=Alarm()).open(mine(namespace))
    needed.all()
    unneeded = await caches.reader().open(mine("default"))
    caches.sweep(idle=0)
    assert needed.all() == []
    with pytest.raises(Unavailable):
        unneeded.all()
    assert (await caches.reader().open(mine("default"))).all() == []


async def test_a_new_list_leaves_out_only_the_fields_that_nobody_reads_any_more(
    caches, maps, namespace
):
    def reading(key):
        return Selection(CONFIG_MAP, namespace, fields=Fields.of(f"data.{key}"))

    await maps.create("a", dict.fromkeys(("gone", "held", "heard", "heeded", "new", "lately"), "1"))
    listener = await Listener().to(caches, reading("heard"))
    held = await caches.reader().open(reading("held"))
    await caches.reader().open(reading("gone"))
    await caches.reader().open(reading("heeded"))
    listener.subscription.heed_too(reading("heeded").needs)
    caches.sweep(idle=0)
    await caches.reader().open(reading("lately"))

    await caches.reader().open(reading("new"))
    assert held.all()[0]["data"].keys() == {"held", "heard", "heeded", "new", "lately"}
    assert [each for each in listener.heard if " a " in each] == ["added a (listed)"]


async def test_a_field_that_is_asked_for_while_it_is_being_dropped_comes_back(
    caches, maps, namespace
):
    async def read(key, after=0):
        for _ in range(after):
            await asyncio.sleep(0)
        fields = Fields.of(f"data.{key}")
        table = await caches.reader().open(Selection(CONFIG_MAP, namespace, fields=fields))
        await caches.are_current(caches.client())
        return table

    await maps.create("a", {f"{age}{n}": "1" for age in ("old", "new") for n in range(6)})
    await Listener().to(caches, Selection(CONFIG_MAP, namespace, fields=IDENTITY))
    for n in range(6):
        await read(f"old{n}")
        caches.sweep(idle=0)
        _, late = await asyncio.gather(read(f"new{n}"), read(f"old{n}", after=n))
        assert f"old{n}" in late.all()[0]["data"]
