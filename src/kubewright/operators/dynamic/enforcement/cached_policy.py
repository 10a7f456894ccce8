"""A policy with the watches that let it judge without a request. Every replica keeps them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Self

from msgspec.structs import replace

from kubewright.model.errors import ApiError, Forbidden, KubewrightError
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref
from kubewright.model.overlay import Overlay
from kubewright.model.reader import Reader, Selection
from kubewright.operators.dynamic.enforcement.admitted import Admitted
from kubewright.operators.dynamic.policies.evaluation import Evaluation
from kubewright.operators.dynamic.policies.matching import replicas_path
from kubewright.operators.dynamic.policies.policy import Policy, template_kinds
from kubewright.operators.dynamic.rule import CompiledRule
from kubewright.runtime.cache.caches import Caches, Subscription

_REHEARSAL_SECONDS = 0.5


class CachedPolicy:
    """All its reads have the rule's rights. `lost` is called when one of those rights goes."""

    def __init__(self, policy: Policy, caches: Caches, lost: Callable[[], None]) -> None:
        self.policy = policy
        self.generation = policy.target.resource.metadata.generation
        self.admitted = Admitted()
        self.replicas_path: tuple[str, ...] = ()
        self.unjudged: list[Kind] = []
        """The workloads that it may not list."""
        self._caches = caches
        self._lost = lost
        self._watches: dict[Selection, Subscription] = {}
        self._sees_admitted = set[Kind]()
        """The kinds that a review may look up."""

    @classmethod
    async def open(cls, rule: CompiledRule, caches: Caches, lost: Callable[[], None]) -> Self:
        """Raises unless it may list the rule's own kind."""
        identity = rule.target.identity
        templates = template_kinds(rule.kind, await caches.reader(identity).catalog())
        widest, allowed = Policy(rule, templates), []
        await caches.open(widest.selection_of(rule.kind), identity)
        for kind in templates:
            with suppress(Forbidden):
                await caches.open(widest.selection_of(kind), identity)
                allowed.append(kind)
        cached = cls(Policy(rule, allowed), caches, lost)
        cached.unjudged = [kind for kind in templates if kind not in allowed]
        try:
            await cached._watch_all()
        except BaseException:
            cached.close()
            raise
        return cached

    def close(self) -> None:
        for each in self._watches.values():
            each.close()

    @property
    def lacks_watches(self) -> bool:
        return bool(self.unjudged) or self.lacks_reads

    @property
    def lacks_reads(self) -> bool:
        return any(each not in self._watches for each in self._reads())

    async def may_judge_more(self) -> bool:
        """Tries again to open what it lacks. True if it must be opened anew, for a workload."""
        await self._watch_reads()
        widest = Policy(self.policy.rule, self.unjudged)
        for kind in self.unjudged:
            with suppress(ApiError):
                await self._caches.open(widest.selection_of(kind), self.policy.target.identity)
                return True
        return False

    def reader(self) -> Reader:
        """For admission."""
        cached, admitted = self._caches.reader(self.policy.target.identity), self.admitted.objects()
        return Overlay(cached, admitted) if admitted else cached

    def admit(self, ref: Ref, obj: Obj, old: Obj | None) -> None:
        if ref.kind not in self._sees_admitted:
            return
        for selection, watch in self._watches.items():
            if selection.kind == ref.kind and selection.matches(obj):
                with suppress(ApiError):
                    # A creation under a name that is taken is admitted too, and then fails.
                    if old or not watch.get(ref.namespace, ref.name):
                        self.admitted.add(ref, selection.fields.project(obj), old)
                return

    def withdraw(self, ref: Ref, obj: Obj) -> None:
        """A policy has refused a write that another may have admitted."""
        admitted = self.admitted.objects().get(ref)
        if admitted and admitted == self.policy.fields[ref.kind].project(obj):
            self.admitted.drop(ref)

    async def _watch_all(self) -> None:
        policy = self.policy
        if policy.webhooks:
            self.replicas_path = await replicas_path(policy, self._caches.reader())
            joins = any(each.reads_other_objects for each in policy.programs)
            self._sees_admitted = set(policy.fields if joins else policy.templates)
            self._sees_admitted |= {policy.kind} if self.replicas_path else set()
        for kind in policy.kinds:
            await self._watch(policy.selection_of(kind))
        await self._watch_reads()
        if policy.webhooks and any(each.reads_other_objects for each in policy.programs):
            await self._rehearse()

    async def _watch_reads(self) -> None:
        for selection in self._reads():
            with suppress(ApiError):  # the verdicts that need it will say why
                await self._watch(selection)

    async def _watch(self, selection: Selection) -> None:
        def saw(old: Obj | None, new: Obj | None, listed: bool) -> None:
            if self.admitted.objects() and (obj := new or old):
                self.admitted.watched(Ref.to(selection.kind, obj), obj, deleted=new is None)

        if selection not in self._watches:
            watch = self._watches[selection] = await self._caches.subscribe(
                selection, saw, lambda _: self._lost(), self.policy.target.identity
            )
            watch.keeps_indexes = bool(self.policy.webhooks)

    def _reads(self) -> Iterator[Selection]:
        policy = self.policy
        for program in policy.programs:
            for read in program.reads:
                selection = policy.selection_of(read.kind, read.namespace)
                named = replace(selection, name=read.name)
                yield named if named.ref else selection
            passed = program.fields.keys() - {each.kind for each in program.reads}
            yield from map(policy.selection_of, passed)

    async def _rehearse(self) -> None:
        """Builds the indexes that it joins by, or the first review would have to."""
        policy = self.policy
        evaluation = Evaluation(lambda _: self.reader(), _REHEARSAL_SECONDS)
        for obj in self._watches[policy.selection_of(policy.kind)].all()[:1]:
            with suppress(KubewrightError):
                await evaluation.verdict(policy, policy.kind, obj)
