"""A reconciler neither prunes nearly everything after an edit, nor feeds on what it made."""

import asyncio
import json
import shlex

import pytest

import kubewright as kw
from kubewright.kinds import ConfigMap, Namespace, Secret
from tests.harness.server import TypedHarness
from tests.support import eventually, install

NAMES = [f"n{n:02}" for n in range(12)]
STALLED = "PruneUnconfirmed"


class ShelfSpec(kw.Model):
    books: list[str] = []  # noqa: RUF012


class Shelf(kw.Resource[ShelfSpec, kw.Status], api="guards.example.dev/v1", plural="shelves"):
    pass


@pytest.fixture(scope="module", autouse=True)
def installed(sandbox):
    install(sandbox, Shelf)


def shelf(name, *books):
    return Shelf(metadata=kw.Metadata(name=name), spec=ShelfSpec(books=list(books)))


def stocking(suffix="", *, inline=False, needs=None):
    """The same reconciler, with other settings."""

    @kw.reconciler(Shelf, owns=[Secret])
    async def stock(it, cluster):
        if needs:
            await cluster.need(ConfigMap, needs)
        books = [Secret(book + suffix) for book in it.spec.books]
        for book in books if inline else ():
            await cluster.apply(book)
        return kw.Ready(children=books)

    return stock


class Library(TypedHarness):
    def running(self, *reconcilers):
        kubeconfig = self.sandbox.kubeconfig
        return kw.running(*reconcilers, kubeconfig=kubeconfig, namespace=self.namespace)

    async def stocked(self, *shelves):
        for each in shelves:
            await self.cluster.create(each)
        async with self.running(stocking()):
            await self.all_say("Reconciled")

    async def all_say(self, reason, message=""):
        async def check():
            for it in await self.cluster.list(Shelf):
                said = it.status.condition("Ready")
                assert said and it.status.observed_generation == it.metadata.generation
                assert said.reason == reason and message in said.message
            return said

        return (await eventually(check)).message

    async def names(self, kind=Secret, namespace=None):
        return await super().names(kind, namespace)

    async def has(self, names):
        await super().has(Secret, names)

    async def edit(self, books):
        patch = json.dumps({"spec": {"books": books}})
        await self.kubectl(
            "-n", self.cluster.namespace, "patch", "shelf/s", "--type=merge", "-p", patch
        )

    async def confirm(self, message):
        await self.kubectl(*shlex.split(message.partition("with: kubectl ")[2]))

    async def kubectl(self, *arguments):
        await asyncio.to_thread(self.sandbox.kubectl, *arguments)


@pytest.fixture
async def library(sandbox, namespace):
    async with Library.opened(sandbox, namespace) as made:
        yield made


async def test_an_edit_of_a_spec_is_confirmed_once_or_undone(library):
    await library.stocked(shelf("s", *NAMES))
    async with library.running(stocking()):
        await library.edit(["other"])
        first = await library.all_say(STALLED, "12 of the 12")
        await library.edit(NAMES)
        await library.all_say("Reconciled")
        await library.edit([])
        second = await library.all_say(STALLED)
        await library.confirm(first)
    async with library.running(stocking()):
        assert await library.all_say(STALLED) == second
        assert await library.names() == NAMES
        await library.confirm(second)
        await library.has([])
        await library.edit(NAMES)
        await library.all_say("Reconciled")
        await library.edit([])
        await library.all_say(STALLED)
        await library.edit(NAMES[:2])
        await library.has(NAMES[:2])


@pytest.mark.parametrize("inline", [False, True])
async def test_a_start_with_other_settings_is_counted_over_all_objects(library, inline):
    await library.stocked(*(shelf(name, name) for name in NAMES))
    renamed = [f"{name}-x" for name in NAMES]
    async with library.running(stocking("-x", inline=inline)):
        message = await library.all_say(STALLED, "12 of the 12")
    async with library.running(stocking("-x", inline=inline)):
        await library.cluster.create(shelf("zz", "zz"))  # it runs last
        await eventually(lambda: library.cluster.get(Secret, "zz-x"))
        assert set(await library.names()) == {*NAMES, *renamed * inline, "zz-x"}
        await library.confirm(message)
        await library.has([*renamed, "zz-x"])


async def test_going_back_resumes_and_a_start_that_waits_is_counted_later(library):
    await library.stocked(*(shelf(name, name) for name in NAMES))
    async with library.running(stocking("-x", needs="later")):
        await library.all_say("ConfigMapNotFound")
        await library.cluster.create(ConfigMap("later"))
        await library.all_say(STALLED, "12 of the 12")
    async with library.running(stocking()):
        await library.all_say("Reconciled")
    assert await library.names() == NAMES


async def test_a_confirmation_outlasts_the_process_that_asked_for_it(library):
    await library.stocked(*(shelf(name, name, f"{name}b") for name in NAMES))
    async with library.running(stocking("-x")):
        message = await library.all_say(STALLED)
    await library.confirm(message)
    await library.cluster.delete(await library.cluster.get(Secret, NAMES[0]))  # it was half-way
    async with library.running(stocking("-x")):
        await library.all_say("Reconciled")
    assert all(name.endswith("-x") for name in await library.names())


async def test_small_prunes_at_a_start_and_deletions_need_no_confirmation(library):
    await library.stocked(*(shelf(name, name, f"{name}b") for name in NAMES))
    for it in await library.cluster.list(Shelf):
        await library.cluster.patch(it, {"spec": {"books": [it.name]}})
    async with library.running(stocking()):
        await library.has(NAMES)
        await library.all_say("Reconciled")
        for it in await library.cluster.list(Shelf):
            await library.cluster.patch(it, {"spec": {"books": []}})
        await library.has([])


async def stalled_in_loop(library, count):
    async def check():
        said = [it.status.condition("Ready") for it in await library.cluster.list(Shelf)]
        assert all(said)
        loops = [each for each in said if each.reason == "Loop"]
        return len(loops) == count and loops[0].message

    return await eventually(check)


@pytest.mark.parametrize("as_child", [True, False])
async def test_a_reconciler_that_makes_its_own_kind_stops_also_after_a_restart(library, as_child):
    runs = []

    @kw.reconciler(Shelf, owns=[Shelf])
    async def breed(it, cluster):
        runs.append(it.name)
        child = shelf(f"{it.name}-a")
        if not as_child and not await cluster.get(Shelf, child.name):
            await cluster.create(child)
        return kw.Ready(children=[child] * as_child)

    @kw.reconciler(Shelf, owns=[Shelf])
    async def mended(it, cluster):
        return kw.Waiting("Mended")

    await library.cluster.create(shelf("s"))
    for _ in range(2):
        runs.clear()
        async with library.running(breed):
            await eventually(lambda: "s-a-a-a-a-a" in runs)
            assert "keeps being triggered by what it made" in await stalled_in_loop(library, 1)
        assert len(await library.names(Shelf)) == 6
    async with library.running(mended):
        await library.all_say("Mended")


async def test_reading_its_children_is_a_loop_only_if_it_names_more_after_them(library):
    @kw.reconciler(Shelf, owns=[Secret])
    async def one_by_one(it, cluster):
        count = min(len(await cluster.list(Secret)) + 1, len(NAMES))
        return kw.Ready(children=[Secret(name) for name in NAMES[:count]])

    runs = []

    @kw.reconciler(Shelf, owns=[Secret])
    async def copy_all(it, cluster):
        runs.append(it.name)
        names = [f"{each.name}-a" for each in await cluster.list(Secret)]
        return kw.Ready(children=[Secret(name) for name in {*NAMES, *names}])

    await library.cluster.create(shelf("s"))
    async with library.running(one_by_one):
        await library.has(NAMES)
    for _ in range(2):
        runs.clear()
        async with library.running(copy_all):
            await eventually(lambda: runs)
            await stalled_in_loop(library, 1)
        assert max(name.count("-a") for name in await library.names()) == 5


async def test_cascade_orphan_keeps_a_child_in_another_namespace(library):
    cluster, here = library.cluster, library.cluster.namespace
    await cluster.create(Namespace(f"{here}-far"))

    @kw.reconciler(Shelf, owns=[Secret])
    async def lend(it, cluster):
        if it.namespace != here:
            return kw.Waiting("Ignored")
        return kw.Ready(children=[Secret(it.name, f"{here}-far")])

    async with kw.running(lend, kubeconfig=library.sandbox.kubeconfig):
        for name in ("orphan", "background"):
            await cluster.create(shelf(name))
            await library.all_say("Reconciled")
            await library.kubectl("delete", "-n", here, f"shelf/{name}", f"--cascade={name}")
    assert [each.name for each in await cluster.list(Secret, f"{here}-far")] == ["orphan"]


async def test_two_reconcilers_that_feed_each_other_stop(library):
    @kw.reconciler(Shelf, owns=[Secret])
    async def one(it, cluster):
        return kw.Ready(children=[Secret(f"{it.name}-a")])

    @kw.reconciler(Secret, owns=[Shelf], name="two.example.dev")
    async def two(it, cluster):
        return kw.Ready(children=[shelf(f"{it.name}-a")])

    await library.cluster.create(Secret("s"))
    async with library.running(one, two):
        assert "and two.example.dev keep being triggered" in await stalled_in_loop(library, 1)
    assert len(await library.names(Shelf) + await library.names()) == 6
