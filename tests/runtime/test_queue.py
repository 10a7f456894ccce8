import asyncio

import pytest
from structlog.testing import capture_logs

from kubewright.model.errors import Unavailable
from kubewright.runtime.controller.batching import Batcher
from kubewright.runtime.controller.queue import WorkQueue
from kubewright.runtime.rate_limits import backoff
from kubewright.runtime.tasks import is_idle
from tests.support import eventually


class Work:
    """Notes each run, holds it until the gate opens, and then raises what it was told to."""

    def __init__(self, concurrency=1, errors=()):
        self.began, self.ended, self.errors = [], [], list(errors)
        self.gate = asyncio.Event()
        self.gate.set()
        self.queue = WorkQueue(self, concurrency=concurrency, name="test")

    async def __call__(self, key):
        self.began.append(key)
        await self.gate.wait()
        self.ended.append(key)
        if self.errors:
            raise self.errors.pop(0)

    async def settled(self):
        await eventually(lambda: self.queue.idle)
        return self.ended


async def test_keys_run_once_and_fresh_ones_pass_the_backlog():
    work = Work()
    for key in "abc":
        work.queue.add(key, backlog=True)
    for key in "xcx":
        work.queue.add(key)
    work.queue.add("x", backlog=True)
    assert len(work.queue) == 4
    tasks = len(asyncio.all_tasks())
    work.queue.start()
    assert await work.settled() == ["x", "c", "a", "b"]
    await eventually(lambda: len(asyncio.all_tasks()) == tasks)


async def test_concurrency_is_bounded_and_a_key_added_while_running_runs_after():
    work = Work(concurrency=2)
    work.gate.clear()
    work.queue.start()
    work.queue.add("a")
    await eventually(lambda: work.began)
    for key in "aabc":
        work.queue.add(key)
    await eventually(lambda: len(work.began) > 1)
    assert work.began == ["a", "b"]
    work.gate.set()
    assert sorted(await work.settled()) == ["a", "a", "b", "c"]


async def test_failures_are_retried_and_only_bugs_are_logged():
    work = Work(errors=[Unavailable("down"), ZeroDivisionError()])
    work.queue.start()
    with capture_logs() as logs:
        work.queue.add("a")
        await eventually(lambda: len(work.ended) == 3)
    assert [entry["event"] for entry in logs] == ["work failed"]


async def test_adding_a_key_cuts_its_backoff_short(monkeypatch):
    monkeypatch.setattr("kubewright.runtime.controller.queue.backoff", lambda *_: 3600)
    work = Work(errors=[Unavailable("down")])
    work.queue.start()
    for runs in (1, 2):
        work.queue.add("a")
        assert len(await work.settled()) == runs


async def test_the_earliest_timer_holds_and_a_forgotten_one_never_rings():
    work = Work()
    work.queue.start()
    work.queue.add_after("forgotten", 0)
    work.queue.forget("forgotten")
    for seconds in (3600, 0.01, 7200):
        work.queue.add_after("a", seconds)
    assert await eventually(lambda: work.ended) == ["a"]


@pytest.mark.parametrize(("grace", "ended"), [(60, ["a"]), (0, [])])
async def test_stopping_starts_nothing_and_cancels_after_the_grace(grace, ended):
    work = Work()
    work.gate.clear()
    work.queue.start()
    work.queue.add("a")
    work.queue.add("b")
    await eventually(lambda: work.began)
    if grace:
        asyncio.get_running_loop().call_later(0.01, work.gate.set)
    await work.queue.stop(grace)
    work.queue.add("c")
    assert (work.began, await work.settled()) == (["a"], ended)


@pytest.mark.parametrize(("failures", "most"), [(1, 0.1), (4, 0.8), (5000, 60)])
def test_backoff_doubles_up_to_a_limit(failures, most):
    assert most * 0.8 <= backoff(failures, 0.1, 60) <= most


async def test_a_hundred_busy_queues_do_not_slow_each_step_of_a_quiet_one():
    """Counted in the others' runs, of which there would be 1,600 for each of its steps."""
    runs, seen = [], []

    async def busy(key):
        runs.append(key)

    async def quiet(key):
        for _ in range(20):
            await asyncio.sleep(0)
        seen.append(len(runs))

    queues = [WorkQueue(busy, concurrency=16, name="test") for _ in range(100)]
    for queue in queues:
        for key in range(100):
            queue.add(key)
    queues.append(WorkQueue(quiet, concurrency=16, name="test"))
    queues[-1].add("key")
    for queue in queues:
        queue.start()
    await eventually(lambda: all(queue.idle for queue in queues))
    assert len(runs) == 10_000
    assert seen[0] < 500


async def test_the_runtime_is_not_idle_while_a_key_runs_or_a_write_is_batched():
    work, written = Work(), asyncio.Event()
    work.gate.clear()
    work.queue.start()
    assert is_idle()
    work.queue.add("a")
    await eventually(lambda: work.began)
    assert not is_idle()
    work.gate.set()
    await eventually(is_idle)
    Batcher(written.wait, 0.001, "a test").soon()
    assert not is_idle()
    written.set()
    await eventually(is_idle)
