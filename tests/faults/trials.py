"""Plays a scenario once without faults, and then again with one fault at one of its writes."""

import asyncio
import json
import random
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle, islice, product
from secrets import token_hex
from typing import NamedTuple

from kubewright.model.errors import ApiError, Unavailable
from kubewright.model.reader import Selection
from kubewright.runtime.process.manager import connected
from tests.faults.faults import OF_THE_WRITE
from tests.operators.dynamic.lab import Lab
from tests.support import eventually

SIDE_BY_SIDE = 6
PER_RESTART = 16


class Scenario(ABC):
    """A story about one operator. Many are played at once, so each keeps to its own objects."""

    patience = 120
    """Seconds that the operator may take over one step."""
    side_by_side = SIDE_BY_SIDE
    """1 for an operator that cannot be kept to its own objects."""
    reports = ("events",)
    """Resources that only tell what happened. Faults strike the first write to each."""
    bookkeeping = ()
    """Resources whose writes are struck only by faults of the write itself."""

    def __init__(self, trial):
        self.trial = trial
        self.lab = trial.lab
        self.namespace = trial.lab.namespace

    @abstractmethod
    def operator(self, context):
        """The operator's context manager. Called again after a crash."""

    @abstractmethod
    async def play(self):
        """Acts through `self.lab`, and waits only with `self.trial.reaches`."""

    @abstractmethod
    async def end_state(self):
        """JSON that must equal the clean run's, apart from the name of the namespace."""

    @abstractmethod
    def check(self, write, code):
        """Asserts the invariants. Called for each of the operator's writes as it lands."""

    async def objects(self, kind, namespace=None):
        """By name."""
        ref = await self.lab.ref(kind, f"{namespace or self.namespace}/")
        listing = await self.lab.client.list(Selection(ref.kind, ref.namespace))
        found = {obj["metadata"]["name"]: obj for obj in listing.items}
        found.pop("kube-root-ca.crt", None)
        return found

    async def contents(self, kind, namespace=None):
        """The objects, without their status and whatever else differs from run to run."""
        found = await self.objects(kind, namespace)
        return {name: _content(obj) for name, obj in found.items()}


def _content(obj):
    metadata = obj["metadata"]
    return {key: value for key, value in obj.items() if key not in ("metadata", "status")} | {
        "owners": [each["name"] for each in metadata.get("ownerReferences", ())],
        "terminating": "deletionTimestamp" in metadata,
        **{key: metadata.get(key) for key in ("labels", "annotations", "finalizers")},
    }


class Point(NamedTuple):
    """Writes to different resources come in no fixed order, so each is counted on its own."""

    method: str
    resource: str
    nth: int


class Case(NamedTuple):
    scenario: type[Scenario]
    fault: Callable | None = None
    point: Point | None = None

    def __str__(self):
        where = self.point and "{} at {} {} #{}".format(self.fault.__name__, *self.point)
        return f"{self.scenario.__name__}, {where or 'no fault'}"


class Trial:
    def __init__(self, bench, case):
        self.case = case
        self.lab = Lab(bench.sandbox, bench.client, f"trial-{token_hex(4)}")
        self.points = []
        self.struck = False
        self.is_waiting = False
        self.failure = None
        self._bench = bench
        self._scenario = case.scenario(self)
        self._history = []
        self._processes = []
        self._links = []
        self.link = None
        self._is_down = False
        self._news = asyncio.Event()

    async def run(self, expected=None):
        """Returns the end state, once it is `expected`. What went wrong is left in `failure`."""
        try:
            await self.lab.create("namespace", self.lab.namespace)
            self._start()
            await self._scenario.play()
            if expected is not None:
                await self.reaches(self._end_state, expected)
            return await self._end_state()
        except AssertionError as error:
            self.failure = self.failure or str(error) or traceback.format_exc()
        finally:
            if self.link:
                self.link.cut()
                self._processes[-1].cancel()
            for outcome in await asyncio.gather(*self._processes, return_exceptions=True):
                if isinstance(outcome, Exception):
                    self.failure = f"the operator died: {outcome!r}"
            self._processes.clear()  # their tracebacks hold whole caches
            self._links.clear()

    async def reaches(self, look, expected):
        """Waits until `await look()` is `expected`, or an invariant is broken.

        A crashed operator is started only here, once the story cannot go on without it, so as
        much as possible happens while it is down.
        """

        async def is_reached():
            # Looking more often would cost more than the operator does.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), 1)
            self._news.clear()
            was_down = self._is_down
            try:
                found = await look()
            except ApiError as error:
                found = error
            if found != expected and was_down:
                self._start()
            assert self.failure or found == expected, f"\n  found {found}\n  not {expected}"
            return True

        self.is_waiting = True
        self._news.set()
        may_be_held = not self._bench.server_is_up.is_set()
        try:
            await eventually(is_reached, self._scenario.patience)
        except AssertionError:
            if not (may_be_held and self.struck):
                raise
            # Its write was held until the other trials had reached theirs, which is not its fault.
            await self._bench.server_is_up.wait()
            await eventually(is_reached, self._scenario.patience)
        if self.struck:
            await self._bench.server_is_up.wait()
        # A write can be seen before it is answered. It is judged by this step, not by the next.
        if sent := [task for link in self._links for task in link.sent]:
            await asyncio.wait(sent)
        self.is_waiting = False
        assert not self.failure
        self._history.append(f"-- reached {expected}"[:120])

    def report(self):
        return "\n    ".join([f"{self.case}: {self.failure}", *self._history[-40:]])

    async def _end_state(self):
        text = json.dumps(await self._scenario.end_state())
        return json.loads(text.replace(self.lab.namespace, "NAMESPACE"))

    def _start(self):
        self._is_down = False
        if self._processes:
            self._processes[-1].cancel()
        link, config = self._bench.proxy.link(self.on_write, self.on_landed)
        self.link = link
        self._links.append(link)

        async def process():
            try:
                async with connected(config) as context, self._scenario.operator(context):
                    await context.wait_for_failure()
            except Unavailable:
                # A crash can strike while it is still starting, and then it rightly gives up.
                if not link.is_cut:
                    raise

        self._processes.append(asyncio.create_task(process()))
        self._history.append("-- the operator starts")

    async def on_write(self, link, write, send):
        earlier = sum(point[:2] == write[:2] for point in self.points)
        self.points.append(Point(write.method, write.resource, earlier + 1))
        if self.points[-1] != self.case.point:
            return await send()
        self.struck = True
        self._history.append(f"-- {self.case.fault.__name__} at {write}")
        try:
            return await self.case.fault(link, send)
        finally:
            self._is_down = link.is_cut
            self._news.set()

    def on_landed(self, write, code):
        self._history.append(f"{write} {code}")
        self._news.set()
        try:
            self._scenario.check(write, code)
        except AssertionError as error:
            self.failure = self.failure or f"{write} broke an invariant: {error}"


class Bench:
    def __init__(self, sandbox, client, proxy, clean_runs, *, exhaustive):
        self.sandbox = sandbox
        self.client = client
        self.proxy = proxy
        self.server_is_up = asyncio.Event()
        self.server_is_up.set()
        self._clean_runs = clean_runs
        self._exhaustive = exhaustive

    async def cases(self, scenarios, faults, sample):
        """All of them if `exhaustive`, or else `sample`, taking scenarios and faults in turn."""
        await asyncio.gather(*map(self._record, scenarios))
        if self._exhaustive:
            pairs = product(scenarios, faults)
            return [Case(*pair, point) for pair in pairs for point in self._points(*pair)]
        pairs = islice(zip(cycle(scenarios), cycle(faults), strict=False), sample)
        chance = random.Random(0)
        return [Case(each, fault, chance.choice(self._points(each))) for each, fault in pairs]

    async def _record(self, scenario):
        if scenario not in self._clean_runs:
            trial = Trial(self, Case(scenario))
            state = await trial.run()
            assert not trial.failure, trial.report()
            self._clean_runs[scenario] = sorted(trial.points), state

    def _points(self, scenario, fault=None):
        points, _ = self._clean_runs[scenario]
        if fault in OF_THE_WRITE:
            return [p for p in points if p.resource not in scenario.reports or p.nth == 1]
        return [p for p in points if p.resource not in (*scenario.reports, *scenario.bookkeeping)]

    async def run(self, cases):
        """Returns the trials."""
        await asyncio.gather(*map(self._record, {case.scenario for case in cases}))
        room = asyncio.Semaphore(min((c.scenario.side_by_side for c in cases), default=1))

        async def one(case):
            async with room:
                trial = Trial(self, case)
                await self._play(trial)
                return trial

        return await asyncio.gather(*map(one, cases))

    async def _play(self, trial):
        await trial.run(expected=self._clean_runs[trial.case.scenario][1])
        outcome = "FAILED" if trial.failure else "passed" if trial.struck else "not reached"
        print(f"{outcome}: {trial.report() if trial.failure else trial.case}", flush=True)

    async def check(self, cases):
        """Fails unless each case keeps the invariants and reaches the clean run's end state."""
        _judge(await self.run(cases))

    async def survive(self, scenarios, faults, sample):
        await self.check(await self.cases(scenarios, faults, sample))

    async def survive_restarts(self, scenarios, sample):
        """Many trials, each held at its own write, share one restart of the API server."""

        async def server_restart(link, send):
            await send()
            await self.server_is_up.wait()

        cases, trials = await self.cases(scenarios, [server_restart], sample), []
        for first in range(0, len(cases), PER_RESTART):
            group = [Trial(self, case) for case in cases[first : first + PER_RESTART]]
            await self._restart_under(group)
            trials += group
        _judge(trials)

    async def _restart_under(self, trials):
        self.server_is_up.clear()
        plays = {trial: asyncio.create_task(self._play(trial)) for trial in trials}
        try:
            await eventually(
                lambda: all(
                    play.done() or (t.struck and t.is_waiting) for t, play in plays.items()
                ),
                Scenario.patience,
            )
            await asyncio.to_thread(self.sandbox.restart_api_server)
        finally:
            self.server_is_up.set()
            await asyncio.gather(*plays.values())


def _judge(trials):
    failures = [trial.report() for trial in trials if trial.failure]
    assert not failures, f"{len(failures)} of {len(trials)} failed:\n" + "\n\n".join(failures)
    assert sum(trial.struck for trial in trials) > len(trials) / 2
