"""Runs one case: it sets up the objects, starts the rule operator, and takes each step."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import assert_never

from kubewright.cases import steps as s
from kubewright.cases.checks import CaseChecks, check_scan
from kubewright.cases.cluster import CaseCluster
from kubewright.cases.writes import CaseWriter
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.kube.api.live import LiveReader
from kubewright.model.clock import clock
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Obj, key_of
from kubewright.operators.dynamic import installation
from kubewright.operators.dynamic.enforcement.report_kinds import report_crds
from kubewright.operators.dynamic.operator import dynamic_operator
from kubewright.operators.dynamic.rights import Right, RuleRights
from kubewright.operators.dynamic.rule import prepare
from kubewright.operators.dynamic.rule_files import target_of, where, with_caret
from kubewright.operators.dynamic.settings import Settings
from kubewright.runtime.cache.caches import Caches
from kubewright.runtime.process.manager import context_for
from kubewright.runtime.tasks import end_pauses, is_idle

_LONGEST_STEP_SECONDS = 60
_MOST_ROUNDS = 12
_LONGEST_BACKOFF = 121


async def run_case(
    case: s.RuleCase,
    cluster: CaseCluster,
    custom: Sequence[CustomRelationship] = (),
    withheld: Sequence[Right] = (),
) -> s.CaseResult:
    """A rule's account gets the rights that `kubewright rbac` prints, but for those `withheld`."""
    run, began = _CaseRun(case, cluster, custom, withheld), time.monotonic()
    try:
        await run.run()
    except (s.CaseFailure, KubewrightError) as error:
        return s.CaseResult(case, time.monotonic() - began, str(error), run.line)
    return s.CaseResult(case, time.monotonic() - began)


class _CaseRun:
    def __init__(
        self,
        case: s.RuleCase,
        cluster: CaseCluster,
        custom: Sequence[CustomRelationship],
        withheld: Sequence[Right],
    ) -> None:
        self.line = case.line
        self._case = case
        self._cluster = cluster
        self._custom = custom
        self._withheld = withheld
        self._caches: Caches

    async def run(self) -> None:
        case, cluster = self._case, self._cluster
        if all(isinstance(step, s.ScanManifests) for _, step in case.steps):
            with clock.stopped(case.time):
                return await self._take_steps()
        crds = [*installation.crds(), *report_crds(), *(each.obj for each in case.crds)]
        async with cluster.fresh(crds):
            self._writer, self._checks = CaseWriter(cluster), CaseChecks(case, cluster)
            with clock.stopped(case.time):
                await self._set_up(crds)
                async with self._operator():
                    await self._in_time(self._settle())
                    return await self._take_steps()

    async def _take_steps(self) -> None:
        for line, step in self._case.steps:
            self.line = line
            await self._in_time(self._step(step))

    async def _in_time(self, work: Awaitable[None]) -> None:
        try:
            await asyncio.wait_for(work, _LONGEST_STEP_SECONDS)
        except TimeoutError:
            raise s.CaseFailure(f"this took more than {_LONGEST_STEP_SECONDS} seconds") from None

    async def _set_up(self, crds: Sequence[Obj]) -> None:
        case, writer = self._case, self._writer
        await writer.install(crds)
        for each in sorted(case.given, key=lambda each: each.obj["kind"] != "Namespace"):
            self.line = each.line if each.origin == case.origin else case.line
            if each not in case.crds:
                await writer.apply(each.obj)
        self.line = case.line
        reader, accounts = LiveReader(self._cluster.client), dict[tuple[str, str], list[Right]]()
        for rule in case.rules:
            target = target_of(rule, "")
            try:
                compiled = await prepare(target, reader, self._custom, [])
            except KubewrightError as error:
                raise s.CaseFailure(f"{where(rule)}: {with_caret(error)}") from None
            if account := target.spec.service_account_name:
                needed = RuleRights(compiled, await reader.catalog()).needed
                rights = accounts.setdefault((target.resource.namespace, account), [])
                rights += (each for each in needed if each not in self._withheld)
        own = {key_of(each.obj) for each in case.given if each.obj["kind"] == "ServiceAccount"}
        for namespace, account in accounts.keys() - own:
            await writer.grant_account(namespace, account, accounts[namespace, account])
        for rule in case.rules:
            await writer.apply(rule.obj)

    @asynccontextmanager
    async def _operator(self) -> AsyncIterator[None]:
        settings = Settings(
            relationships=self._custom,
            require_policy=False,
            webhook=self._cluster.endpoint,
            generate_policies=False,  # only a server can run CEL, and the verdicts are the same
            post=self._checks.take_notification,
        )
        async with (
            context_for(self._cluster.client) as context,
            dynamic_operator(context, settings) as policies,
        ):
            self._caches = context.caches
            self._cluster.serve_webhooks(policies.find_reviewer)
            yield

    async def _step(self, step: s.CaseStep) -> None:
        match step:
            case s.ApplyObjects() | s.PatchObjects() | s.DeleteObjects():
                await self._cluster.await_webhooks()
                await self._writer.write(step)
                await self._settle()
            case s.Admit():
                await self._admit(step)
            case s.AdvanceClock():
                end = clock.now() + step.seconds
                while clock.now() < end:
                    clock.set(min(max(clock.next_deadline(), clock.now() + 1), end))
                    await self._settle()
            case s.ScanManifests():
                await check_scan(step, self._case, self._custom)
            case s.ExpectObjects() | s.ExpectAbsent() | s.ExpectFindings() | s.ExpectNotified():
                await self._eventually(partial(self._checks.check, step))
            case _:
                assert_never(step)

    async def _admit(self, step: s.Admit) -> None:
        await self._cluster.await_webhooks()
        refusal = await self._writer.write_as(step.write, step.user, step.groups)
        if refusal is None and step.refused is not None:
            raise s.CaseFailure("the write was let in")
        if refusal is not None and (step.refused is None or step.refused not in refusal):
            wanted = "" if step.refused is None else f", and not for {step.refused!r}"
            raise s.CaseFailure(f"the write was refused{wanted}: {refusal}")
        await self._settle()

    async def _eventually(self, check: Callable[[], Awaitable[None]]) -> None:
        deadline = time.monotonic() + self._cluster.patience
        while True:
            try:
                return await check()
            except s.CaseFailure:
                if time.monotonic() >= deadline:
                    raise
            await asyncio.sleep(20 * self._cluster.poll_seconds)
            await self._settle()

    async def _settle(self) -> None:
        """Returns once the rules have nothing left to do, even after each pause and retry."""
        await self._rest()
        for _ in range(_MOST_ROUNDS):
            writes = self._cluster.log.writes
            clock.advance(_LONGEST_BACKOFF)
            await self._rest()
            if writes == self._cluster.log.writes:
                return await self._checks.check_rules()
        await self._checks.check_rules()
        raise s.CaseFailure("the rules never stop writing")

    async def _rest(self) -> None:
        while True:
            for _ in range(3):  # timers that are due fire, and watches hand on what they have
                await asyncio.sleep(0)
            while not is_idle():
                end_pauses()
                await asyncio.sleep(self._cluster.poll_seconds)
            if self._cluster.log.denials:
                raise s.CaseFailure(self._cluster.log.denials[0])
            if await self._caches.are_current(self._cluster.client) and is_idle():
                return
