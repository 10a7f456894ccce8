import asyncio

import pytest
from msgspec.structs import replace

from kubewright.kube.api.live import NARROW_READS, LiveReader
from kubewright.model.errors import Forbidden
from kubewright.model.fields import IDENTITY
from kubewright.model.objects import Ref, key_of
from kubewright.model.reader import Selection, read_one
from kubewright.model.values.selectors import Selector
from tests.harness.server import create, remove
from tests.kube.helpers import SECRET, user_who_may

RED = {"colour": "red"}
NAMES = [f"s{number}" for number in range(NARROW_READS + 5)]
PLACES = [f"no-such-{number}" for number in range(NARROW_READS + 5)]


async def found(reader, selection):
    return [key_of(obj) for obj in (await reader.open(selection)).all()]


async def test_a_selection_is_read_once_and_then_stays_the_same(client, namespace, sent):
    ref, _ = await create(client, SECRET, namespace, "s")
    progress = []
    reader = LiveReader(client, lambda *step: progress.append(step))
    sent.clear()
    tables = await asyncio.gather(*(reader.open(Selection(SECRET, namespace)) for _ in range(5)))
    assert (len(sent), progress) == (1, [(SECRET, 1)])
    await remove(client, ref)
    assert all(table is tables[0] for table in tables)
    assert await found(reader, Selection(SECRET, namespace)) == [(namespace, "s")]


async def test_a_cancelled_open_does_not_cancel_those_that_shared_it(client, namespace):
    reader = LiveReader(client)
    first, second = (asyncio.create_task(found(reader, Selection(SECRET, namespace))) for _ in "ab")
    await asyncio.sleep(0)
    first.cancel()
    assert await second == []


async def test_results_meet_every_part_of_the_selection(client, namespace):
    await create(client, SECRET, namespace, namespace, metadata={"labels": RED})
    named = Selection(SECRET, namespace, namespace, fields=IDENTITY)
    for selection, count in [
        (replace(named, labels=Selector.equal_to(RED)), 1),
        (replace(named, namespace=""), 1),
        (replace(named, labels=Selector.equal_to({"colour": "blue"})), 0),
        (replace(named, where=(("type", "other"),)), 0),
        (replace(named, name=None, labels=Selector.equal_to({"colour": "red,colour"})), 0),
    ]:
        assert await found(LiveReader(client), selection) == [(namespace, namespace)] * count


@pytest.mark.parametrize("across_namespaces", [False, True])
async def test_many_names_become_one_list(client, namespace, sent, across_namespaces):
    names = [f"{namespace}-{name}" for name in NAMES]
    for name in names[::2]:
        await create(client, SECRET, namespace, name)
    reader = LiveReader(client)
    sent.clear()
    for name in names:
        selection = Selection(SECRET, "" if across_namespaces else namespace, name)
        assert await found(reader, selection) == [(namespace, name)] * (name in names[::2])
    assert len(sent) == NARROW_READS + 1


@pytest.mark.parametrize("name", [None, "red"])
async def test_many_namespaces_become_one_list(client, namespace, sent, name):
    await create(client, SECRET, namespace, "red", metadata={"labels": RED})
    await create(client, SECRET, namespace, "plain")
    reader = LiveReader(client)
    sent.clear()
    selections = [
        Selection(SECRET, place, name, Selector.equal_to(RED), fields=IDENTITY)
        for place in [*PLACES, namespace]
    ]
    results = await asyncio.gather(*(found(reader, selection) for selection in selections))
    assert results == [[]] * len(PLACES) + [[(namespace, "red")]]
    assert len(sent) == NARROW_READS + 1


async def test_the_right_to_get_is_enough_for_any_number_of_names(client, namespace, sent):
    getter = await user_who_may(client, namespace, ["get"], ["secrets"])
    _, last = await create(client, SECRET, namespace, NAMES[-1])
    reader = LiveReader(getter)
    sent.clear()
    results = [await read_one(reader, Ref(SECRET, namespace, name)) for name in NAMES]
    assert (results[-1], any(results[:-1])) == (last, False)
    assert [status for _, _, status in sent].count(403) == 1
    with pytest.raises(Forbidden):
        await reader.open(Selection(SECRET, namespace))
