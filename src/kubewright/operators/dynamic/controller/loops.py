"""One version of a rule at work: a control loop for each of its kinds, and what those share."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from kubewright.model.errors import KubewrightError
from kubewright.model.kinds import Kind
from kubewright.operators.dynamic.controller.edits import EditCheck
from kubewright.operators.dynamic.controller.limits import note_loop
from kubewright.operators.dynamic.controller.loop import LoopContext, RuleLoop
from kubewright.operators.dynamic.controller.outbox import OUTBOX, Outbox
from kubewright.operators.dynamic.controller.report import Report
from kubewright.operators.dynamic.rule import CompiledRule
from kubewright.operators.dynamic.settings import Settings
from kubewright.operators.dynamic.state.finalizers import Finalizers
from kubewright.operators.dynamic.state.records import Records
from kubewright.runtime.cache.tracking import Transition
from kubewright.runtime.controller.lineage import LoopError, Maker, lineages_in
from kubewright.runtime.process.manager import OperatorContext


class RuleLoops:
    """`restart` asks for these to be stopped, and the rule to be compiled and checked again."""

    def __init__(
        self,
        rules: Sequence[CompiledRule],
        edit: EditCheck,
        records: Records,
        finalizers: Finalizers,
        report: Report,
        operator: OperatorContext,
        settings: Settings,
        restart: Callable[[], None],
    ) -> None:
        target, metadata = rules[0].target, rules[0].target.resource.metadata
        outbox = None
        if not target.spec.notify:
            records.drop(OUTBOX)
        elif not target.spec.dry_run:
            outbox = Outbox(
                target, target.spec.notify.secret_name, records, report, operator, settings
            )
        maker = Maker(target.name, metadata.uid, metadata.generation)
        self.rules = rules
        self.running: dict[Kind, RuleLoop] = {}
        self._lineages = lineages_in(operator.caches)
        self._context = LoopContext(
            maker, edit, records, finalizers, report, operator, settings, restart, outbox, []
        )

    async def start(self, missed: Iterable[Transition]) -> list[KubewrightError]:
        """Starts those that are not running. One that cannot start holds up no other.

        `missed` is what this process saw, as a standby, of the time when nobody led.
        """
        context, missed, failures = self._context, list(missed), []
        self._lineages.on_loop[context.maker] = self._found_looping
        for rule in (each for each in self.rules if each.kind not in self.running):
            loop = self.running[rule.kind] = RuleLoop(rule, context)
            try:
                await loop.start(missed)
            except KubewrightError as error:
                await self.running.pop(rule.kind).stop()
                failures.append(error)
        if context.outbox and self.running:
            context.outbox.start()
        return failures

    async def stop(self) -> None:
        context = self._context
        await asyncio.gather(*(loop.stop() for loop in self.running.values()))
        if context.outbox:
            await context.outbox.stop()
        self._lineages.on_loop.pop(context.maker, None)
        if context.looping:
            context.edit.exempt(partial(self._lineages.is_from_loop, makers=context.looping))

    def _found_looping(self, error: LoopError) -> None:
        self._context.looping[:] = error.makers
        note_loop(self._context.records, error)
        self._context.restart()
