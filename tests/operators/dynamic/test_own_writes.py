import asyncio

from kubewright.model.changes import Written
from kubewright.operators.dynamic.state import own_writes
from kubewright.operators.dynamic.state.own_writes import OwnFinalizerWrites


def at(uid, version, **more):
    return {"metadata": {"uid": uid, "resourceVersion": version} | more}


def written(after):
    return asyncio.sleep(0, Written(None, "patched", after))


async def hold(books, uid):
    await books.record(at(uid, "1"), written(at(uid, "2")))


async def known(books, uids):
    return [uid for uid in uids if not await books.changed_since("1", at(uid, "2"))]


async def test_only_the_latest_deleted_objects_are_remembered(monkeypatch):
    monkeypatch.setattr(own_writes, "_DELETED_REMEMBERED", 2)
    books = OwnFinalizerWrites()
    for uid in "abcde":
        await hold(books, uid)
    for uid in "bcde":
        await books.record(at(uid, "3", deletionTimestamp="now"), written(None))
    assert await known(books, "abcde") == ["a", "d", "e"]


async def test_past_its_limit_the_oldest_objects_are_forgotten(monkeypatch):
    monkeypatch.setattr(own_writes, "_REMEMBERED", 3)
    books = OwnFinalizerWrites()
    for uid in "abcde":
        await hold(books, uid)
    assert await known(books, "abcde") == ["c", "d", "e"]
