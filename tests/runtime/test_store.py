"""The store alone, given lists, events and writes in every order that a server allows."""

import random
from types import SimpleNamespace

import pytest

from kubewright.model.fields import EVERYTHING
from kubewright.model.objects import key_of, uid_of
from kubewright.model.reader import Index, Selection
from kubewright.runtime.cache.reflector import CLUSTER
from kubewright.runtime.cache.store import Store, version_number
from kubewright.runtime.cache.tracking import CachedTable, Subscription, Tracker
from tests.runtime.helpers import CONFIG_MAP


def config_map(name, uid, version, **data):
    metadata = {"namespace": "n", "name": name, "uid": str(uid), "resourceVersion": str(version)}
    return {"metadata": metadata, "data": data}


def table(store, selection, tracker=None):
    reflector = SimpleNamespace(current=lambda: reflector, failure=None)
    return CachedTable(store.objects, store.dependents, reflector, selection, EVERYTHING, tracker)


@pytest.mark.parametrize("seed", range(10))
def test_a_lagging_watch_or_list_never_takes_the_store_back(seed):
    dice, store = random.Random(seed), Store()
    cluster, history, position, listing = {}, [], 0, None
    heard, dead, faults = {}, set(), []

    def hear(old, new, listed):
        key = key_of(new or old)
        known = heard.pop(key, None)
        if (known and uid_of(known)) != (old and uid_of(old)):
            faults.append(("unknown old state", old))
        if new is None:
            dead.add(uid_of(old))
            return
        if uid_of(new) in dead or (known and version_number(new) <= version_number(known)):
            faults.append(("went back", new))
        heard[key] = new

    subscription = Subscription(table(store, Selection(CONFIG_MAP)), hear, None)
    store.dependents.subscriptions[subscription] = None

    def write(own):
        name, version = dice.choice("ab"), len(history) + 1
        before = cluster.pop(name, None)
        deleted = bool(before) and dice.random() < 0.4
        after = config_map(name, uid_of(before) if before else version, version)
        history.append((after, deleted))
        if not deleted:
            cluster[name] = after
        if own:
            if listing:
                listing.written.add(key_of(after))
            if deleted:
                store.deleted(before, position)
            else:
                store.put(after)
            assert subscription.get("n", name) == cluster.get(name)

    def catch_up():
        nonlocal position, listing
        if listing:
            store.swap(listing, listing.items)
            position, listing = int(listing.version), None
        elif position < len(history):
            store.watched(history[position][0], deleted=history[position][1])
            position += 1

    for _ in range(2000):
        roll = dice.random()
        if roll < 0.55:
            write(own=dice.random() < 0.6)
        elif roll < 0.6 and not listing:
            snapshot = {"version": str(len(history)), "items": list(cluster.values())}
            listing = SimpleNamespace(scope=CLUSTER, written=set(), **snapshot)
        else:
            catch_up()
    while listing or position < len(history):
        catch_up()
    assert faults == []
    assert heard == store.objects.by_key == {key_of(obj): obj for obj in cluster.values()}


def test_a_change_looks_only_at_the_reads_that_it_concerns():
    looked, woken, store = [], [], Store()

    class Counted(Selection):
        def matches(self, obj):
            looked.append(self)
            return True

    by_owner = Index("owner", lambda obj: [obj["data"]["owner"]])
    for n in range(5000):
        tracker = Tracker(lambda n=n: woken.append(n))
        table(store, Counted(CONFIG_MAP, "n", f"map-{n}"), tracker).all()
        table(store, Counted(CONFIG_MAP, "n"), tracker).find(by_owner, n)
    store.put(config_map("map-7", "u", 1, owner=9))
    assert sorted(woken) == [7, 9]
    assert len(looked) == 2
