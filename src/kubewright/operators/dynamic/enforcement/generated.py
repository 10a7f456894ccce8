"""One shard's generated policies, and each rule's move between one of them and the webhook.

A move leaves no gap: what is given up stays until every API server has had time to take in what
replaces it.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kubewright.engine.compile.cel.text import FALSE, Untranslatable, any_of
from kubewright.model.changes import Apply, Delete
from kubewright.model.clock import Timer, clock
from kubewright.model.errors import ApiError, Forbidden, Invalid
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, labels_of, name_of, uid_and_generation, uid_of
from kubewright.model.reader import Selection
from kubewright.operators.dynamic.api import RULES
from kubewright.operators.dynamic.enforcement.cached_policy import CachedPolicy
from kubewright.operators.dynamic.enforcement.webhooks import metadata_for
from kubewright.operators.dynamic.installation import GENERATED_KINDS, WEBHOOK_KINDS, WEBHOOKS_LABEL
from kubewright.operators.dynamic.policies.generated.manifests import Translation, manifests_of
from kubewright.operators.dynamic.policies.policy import Policy
from kubewright.operators.dynamic.policies.rows import clipped
from kubewright.operators.dynamic.settings import Settings
from kubewright.operators.dynamic.state.ledger import RULE_LABEL
from kubewright.runtime.cache.caches import Caches, Subscription
from kubewright.runtime.controller.batching import Batcher

_OVERLAP_SECONDS = 5
_SWEEP_SECONDS = 1
_MARKS = Fields.of("metadata.generation", "metadata.labels")
_MUTATING = WEBHOOK_KINDS["mutate"]
_WATCHED = dict.fromkeys(GENERATED_KINDS, _MARKS) | {
    _MUTATING: _MARKS | Fields.of("webhooks.rules")
}


class AdmissionPlace(NamedTuple):
    """Where a rule's `validate` runs, as `status.admission` tells it."""

    place: Literal["APIServer", "Webhook"]
    reason: str
    pods_left: str = FALSE
    """Beside a generated policy: in CEL, which pods the webhook must still see."""


@dataclass
class _Placed:
    placement: AdmissionPlace
    overlap: Timer | None = None
    """Since it moved here. It is None until all that the place needs is written."""
    applied: tuple[object, ...] = ()
    """The manifests, and the uids and generations that came of them."""

    @property
    def is_settled(self) -> bool:
        return bool(self.overlap and not self.overlap.is_pending)


class GeneratedPolicies:
    """For the leader. `wake` asks for `place` to be called for the rule with that uid."""

    def __init__(self, caches: Caches, settings: Settings, wake: Callable[[str], None]) -> None:
        self._caches = caches
        self._settings = settings
        self._wake = wake
        self._placed: dict[str, _Placed] = {}
        self._watches: dict[Kind, Subscription] = {}
        self._sweeper = Batcher(self._sweep, _SWEEP_SECONDS, "generated policies")

    def sweep(self) -> None:
        """Removes those of the rules that went without their finalizer."""
        self._sweeper.soon()

    async def close(self) -> None:
        await self._sweeper.close()
        for watch in self._watches.values():
            watch.close()

    def forget(self, uid: str) -> None:
        if (placed := self._placed.pop(uid, None)) and placed.overlap:
            placed.overlap.cancel()

    def placement(self, uid: str) -> AdmissionPlace | None:
        """None while the rule's webhook entry must stay as it is, or absent if it is."""
        placed = self._placed.get(uid)
        is_final = placed and (placed.placement.place == "Webhook" or placed.is_settled)
        return placed.placement if placed and is_final else None

    async def place(
        self,
        cached: Sequence[CachedPolicy],
        pod_mutators: Sequence[Policy],
        conditions: Sequence[Obj],
    ) -> AdmissionPlace:
        """Writes the rule's generated policy, if it can have one. Call `registered` next."""
        uid = cached[0].policy.target.resource.metadata.uid
        applied = self._placed[uid].applied if uid in self._placed else ()
        try:
            translations = [await self._translated(each, pod_mutators) for each in cached]
            manifests = manifests_of(translations, self._settings.spared_namespaces, conditions)
            applied = await self._apply(uid, manifests, applied)
            injected = translations if await self._may_inject() else ()
            left = any_of(*(each.left_to_the_webhook() for each in injected))
            placement = AdmissionPlace("APIServer", "it compiles to CEL", left)
        except (Untranslatable, Forbidden, Invalid) as error:
            placement = AdmissionPlace("Webhook", clipped(str(error)))
        if uid not in self._placed or self._placed[uid].placement.place != placement.place:
            self.forget(uid)
            self._placed[uid] = _Placed(placement)
        self._placed[uid].placement, self._placed[uid].applied = placement, applied
        return placement

    async def registered(self, uid: str) -> None:
        """Once the webhook configurations are as `placement` says."""
        placed = self._placed[uid]
        if not placed.overlap:
            placed.overlap = clock.call_later(_OVERLAP_SECONDS, lambda: self._wake(uid))
        elif placed.is_settled and placed.placement.place == "Webhook":
            await self._delete(uid)

    async def remove(self, uid: str) -> None:
        self.forget(uid)
        await self._delete(uid)

    async def _translated(self, cached: CachedPolicy, mutators: Sequence[Policy]) -> Translation:
        if not self._settings.generate_policies:
            raise Untranslatable("the operator runs with --generate-policies=false")
        translation = await Translation.of(cached.policy, self._caches.reader(), mutators)
        if cached.lacks_reads:
            raise Untranslatable("the rule may not list all that it reads")
        return translation

    async def _apply(
        self, uid: str, manifests: list[Obj], applied: tuple[object, ...]
    ) -> tuple[object, ...]:
        name = name_of(manifests[0])
        stored = [(await self._watch(kind)).get("", name) for kind in GENERATED_KINDS]
        if applied == (manifests, *map(uid_and_generation, stored)):
            return applied
        metadata = await metadata_for(self._caches.live, self._settings)
        metadata["labels"] |= {RULE_LABEL: uid}
        written = []
        for kind, manifest, before in zip(GENERATED_KINDS, manifests, stored, strict=True):
            body = {"metadata": metadata, "spec": manifest["spec"]}
            change = Apply(ref=Ref(kind, "", name), body=body, before=before, manager="kubewright")
            written.append((await self._caches.writer().write(change)).after)
        return manifests, *map(uid_and_generation, written)

    async def _delete(self, uid: str) -> None:
        for ref, stored in await self._ours():
            if labels_of(stored).get(RULE_LABEL) == uid:
                await self._caches.writer().write(Delete(ref=ref, before=stored))

    async def _ours(self) -> list[tuple[Ref, Obj]]:
        """Those of every shard, since a rule may have moved. Bindings come first."""
        found: list[tuple[Ref, Obj]] = []
        for kind in reversed(GENERATED_KINDS):
            with suppress(Forbidden):
                stored = (await self._watch(kind)).all()
                found += ((Ref.to(kind, e), e) for e in stored if RULE_LABEL in labels_of(e))
        return found

    async def _sweep(self) -> None:
        ours = await self._ours()
        unknown = {labels_of(each)[RULE_LABEL] for _, each in ours}.difference(self._placed)
        if unknown:
            rules = await self._caches.live().open(Selection(RULES, fields=IDENTITY))
            for uid in unknown.difference(map(uid_of, rules.all())):
                await self._delete(uid)

    async def _may_inject(self) -> bool:
        """Whether another tool's webhook could make a pod differ from its workload's template."""
        if not self._settings.webhook:
            return False
        return any(
            {"", "*"}.intersection(rule["apiGroups"])
            and {"pods", "pods/*", "*", "*/*"}.intersection(rule["resources"])
            for each in (await self._watch(_MUTATING)).all()
            if WEBHOOKS_LABEL not in labels_of(each)
            for entry in each.get("webhooks") or ()
            for rule in entry.get("rules") or ()
        )

    async def _watch(self, kind: Kind) -> Subscription:
        def saw(old: Obj | None, new: Obj | None, listed: bool) -> None:
            uid = labels_of(old or new or {}).get(RULE_LABEL)
            if uid_and_generation(old) != uid_and_generation(new):
                for each in list(self._placed) if kind == _MUTATING else filter(None, [uid]):
                    self._wake(each)

        def lost(error: ApiError) -> None:
            del self._watches[kind]
            for uid in list(self._placed):
                self._wake(uid)

        if kind not in self._watches:
            opened = await self._caches.subscribe(Selection(kind, fields=_WATCHED[kind]), saw, lost)
            if self._watches.setdefault(kind, opened) is not opened:
                opened.close()  # another rule was quicker
            self.sweep()
        return self._watches[kind]
