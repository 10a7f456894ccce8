"""Counts what an edit of a rule would prune, before the edited rule is allowed to run.

The ledger holds a digest of the last spec whose prunes were accepted. Any other spec is tried
first, with the operator's own code and no write. So it makes no difference when the edit was
made, or how many came before it, and an edit that is undone needs no check.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from kubewright.model.changes import Change, Delete, Written
from kubewright.model.errors import Forbidden, Stale
from kubewright.model.fields import IDENTITY
from kubewright.model.objects import Obj, Ref, is_terminating, key_of
from kubewright.model.overlay import Overlay
from kubewright.model.preview import Preview
from kubewright.model.reader import Reader, Selection, Table
from kubewright.model.values.patches import digest
from kubewright.operators.dynamic.api import RULES
from kubewright.operators.dynamic.controller.context import RunContext
from kubewright.operators.dynamic.controller.run import Run
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.rule import CompiledRule
from kubewright.operators.dynamic.state.kept_fields import KEEPS
from kubewright.operators.dynamic.state.owned_objects import OWNS
from kubewright.operators.dynamic.state.ownership import groups_for, trial_records
from kubewright.operators.dynamic.state.records import Key, Records
from kubewright.operators.dynamic.triggers.reconcile import Reconcile
from kubewright.runtime.ownership.mass_prunes import (
    UNCONFIRMED,
    ask_to_confirm,
    is_mass_prune,
    token_for,
)

_ACCEPTED = "acceptedSpec"
_PENDING = "pendingSpec"
"""The digest of an edit that runs but is not yet accepted, and how much the rule owned before."""
_COUNTED = "pendingPrunes"
"""Group (_COUNTED, resource): a watched object's namespace and name -> what that edit prunes.

Zero where a real run was about to prune, and the next count has to find out how much.
"""
_MADE_IN_LOOP = ("madeInLoop",)
"""The uids of what a loop made. The edit that ends the loop may prune those freely."""
_DECIDES_PRUNES = ("namespace", "selector", "reconcile", "timeZone")
_TRIED_AT_ONCE = 16
_TOO_COSTLY = ("Timeout", "LimitExceeded")


class EditCheck:
    """The prunes of one version of a spec. `count` them, then `accept` them or stall the rule.

    If the trial run for a watched object fails or waits, it shows nothing, and a real one may prune
    later. Such objects are `undecided`. While they could still add up to a mass prune, the ledger
    keeps the edit as pending.
    """

    def __init__(self, rules: Sequence[CompiledRule], records: Records) -> None:
        spec = rules[0].target.spec.to_dict()
        self._rules = {each.kind: each for each in rules}
        self._resource = rules[0].target.resource
        self._reconciles = rules[0].reconciles
        self._records = records
        self._spec = digest([spec.get(field) or None for field in _DECIDES_PRUNES])
        self._owned = 0
        self._pruned: dict[Ref, int] = {}
        self.undecided: dict[Ref, int] = {}
        """By watched object: how much is owned for it."""

    @property
    def token(self) -> str:
        metadata = self._resource.metadata
        return token_for(metadata.uid, metadata.generation)

    @property
    def is_mass_prune(self) -> bool:
        return is_mass_prune(sum(self._pruned.values()), self._owned)

    @property
    def tally(self) -> str:
        return f"{sum(self._pruned.values())} of the {self._owned} objects that it owns"

    def stall(self) -> Problem:
        resource, pruned = self._resource, sum(self._pruned.values())
        ref = Ref(RULES, resource.namespace, resource.name)
        message = ask_to_confirm("this edit of the rule", pruned, self._owned, ref, self.token)
        return Problem(UNCONFIRMED, message, lasting=True)

    async def count(self, cached: Reader, live: Callable[[], Reader], max_rows: int) -> None:
        """Makes a trial run for each watched object that has anything owned for it."""
        records = self._records
        if records.fact(_ACCEPTED) == self._spec or not self._reconciles:
            return
        owners = {kind: records.watched(kind.resource, OWNS, KEEPS) for kind in self._rules}
        refs = (Ref(kind, *key) for kind, keys in owners.items() for key in keys)
        owned = {ref: len(self._owned_for(ref, records)) for ref in refs}
        spec, before = records.fact(_PENDING) or (None, 0)
        counted = {
            Ref(kind, *key): pruned
            for kind in (self._rules if spec == self._spec else ())
            for key, pruned in records.group((_COUNTED, kind.resource)).items()
        }
        self._pruned = {key: pruned for key, pruned in counted.items() if pruned}
        if not is_mass_prune(sum(owned.values()) + sum(counted.values()), 0):
            return
        watched: dict[Ref, Obj | None] = {}
        for kind in filter(owners.get, self._rules):
            watched |= await _watched(self._rules[kind], owners[kind], cached, live())
        self.undecided = {key: owned[key] for key in watched if key not in self._pruned}
        self._owned = sum(self.undecided.values())
        if spec:  # what a pending edit has made must not dilute the count
            self._owned = before if spec == self._spec else min(before, self._owned)
        waiting = iter(list(self.undecided))

        async def work() -> None:
            for key in waiting:
                try:
                    pruned = await self._try(key, watched[key], cached, live, max_rows)
                except (Stale, Problem) as error:
                    # Or a query that never ends would keep the next edit waiting for hours.
                    if isinstance(error, Problem) and error.reason in _TOO_COSTLY:
                        list(waiting)
                    continue
                if pruned is not None:
                    del self.undecided[key]
                    self._pruned[key] = pruned
                await asyncio.sleep(0)

        await asyncio.gather(*(work() for _ in range(_TRIED_AT_ONCE)))
        for key in counted.keys() & self.undecided.keys():
            self._pruned[key] = self.undecided.pop(key)  # no try can tell, so it may be all

    async def _try(
        self, ref: Ref, obj: Obj | None, cached: Reader, live: Callable[[], Reader], max_rows: int
    ) -> int | None:
        """How much a run would prune for one watched object; None if it waits."""
        rule, preview = self._rules[ref.kind], _NotingPreview(live, None)
        records = trial_records(self._records, ref)
        before = self._owned_for(ref, records)
        context = RunContext.previewing(preview, cached, records)._replace(
            live=lambda: preview.over(_CachedWherePossible(cached, live())),
            max_rows=max_rows,
            before_prune=preview.begin_pruning,
        )
        if obj is None:
            preview.begin_pruning()
            await Run.for_departed(rule, ref, context).abandon()
        else:
            run = Run(rule, Reconcile, obj, context)
            await run.run()
            if run.is_waiting:
                return None
        after = self._owned_for(ref, records)
        # A record is also dropped for an object that is gone, or of a kind that is never pruned.
        return sum(
            each in preview.touched and not paths <= after.get(each, set())
            for each, paths in before.items()
        )

    def _owned_for(self, watched: Ref, records: Records) -> dict[Key, set[Key]]:
        """Each object, with the paths that are kept in it; the empty path for all of it."""
        owns, keeps, *_ = groups_for(watched)
        owned: dict[Key, set[Key]] = {
            (OWNS, *key): {()}
            for key, (uid, *_) in records.group(owns).items()
            if not self._records.get(_MADE_IN_LOOP, (uid,))
        }
        for key, (_, *fields) in records.group(keeps).items():
            owned[KEEPS, *key] = {tuple(each[0]) for each in fields}
        return owned

    def exempt(self, is_from_loop: Callable[[str], bool]) -> None:
        """Leaves what a loop has made out of the next edit's count."""
        for group in self._records.groups(OWNS):
            for uid, *_ in self._records.group(group).values():
                if not uid or is_from_loop(uid):  # with no uid, its creation was refused
                    self._records.put(_MADE_IN_LOOP, (uid,), True)

    def may_prune(self, ref: Ref) -> bool:
        """Whether a real run may prune for this object. If not, stop the rule and `count` again."""
        if ref in self.undecided:
            self._records.put((_COUNTED, ref.kind.resource), ref[1:], 0)
        return ref not in self.undecided

    def prunes_nothing(self, ref: Ref) -> None:
        """A real run has shown that nothing is pruned for this object, which its trial run could
        not.
        """
        if self.undecided.pop(ref, None) is not None and not self._may_be_mass_prune():
            self.accept()

    def _may_be_mass_prune(self) -> bool:
        return is_mass_prune(sum(self._pruned.values()) + sum(self.undecided.values()), self._owned)

    def accept(self, *, confirmed: bool = False) -> None:
        """Notes the outcome in the ledger, which must be stored before anything is pruned."""
        records = self._records
        if not self._reconciles:
            return
        if confirmed or not self._may_be_mass_prune():
            self.undecided.clear()
            self._drop_counts()
            records.drop(_MADE_IN_LOOP)
            records.note(_PENDING, None)
            records.note(_ACCEPTED, self._spec)
            return
        if records.fact(_PENDING) != [self._spec, self._owned]:
            self._drop_counts()
            records.note(_PENDING, [self._spec, self._owned])
        for ref, pruned in self._pruned.items():
            records.put((_COUNTED, ref.kind.resource), ref[1:], pruned or None)

    def _drop_counts(self) -> None:
        for group in self._records.groups(_COUNTED):
            self._records.drop(group)


async def stall_warning(
    rules: Sequence[CompiledRule],
    records: Records,
    fresh_reader: Callable[[], Reader],
    max_rows: int,
) -> str | None:
    """For `plan`: what to say if the operator would not run this spec unconfirmed."""
    check = EditCheck(rules, records)
    await check.count(fresh_reader(), fresh_reader, max_rows)
    if not check.is_mass_prune:
        return None
    return (
        f"this edit would prune {check.tally}, so the rule would be Stalled and change nothing "
        "until the edit is undone, or confirmed with the command in its status"
    )


class _CachedWherePossible(Overlay):
    """A count need not be confirmed by the server. Only what no cache holds is asked of it."""

    def __init__(self, cached: Reader, live: Reader) -> None:
        super().__init__(cached, {})
        self._live = live

    async def open(self, selection: Selection) -> Table:
        if selection.fields.reaches("metadata", "managedFields"):
            return await self._live.open(selection)
        return await super().open(selection)


class _NotingPreview(Preview):
    """Also notes each object written to: with no server, a withdrawal looks like no change."""

    def __init__(self, fresh_reader: Callable[[], Reader], server: None) -> None:
        super().__init__(fresh_reader, server)
        self.touched: set[Key] = set()
        self.pruning = False

    def begin_pruning(self) -> None:
        self.pruning = True

    async def write(self, change: Change) -> Written:
        ref = change.ref
        part = OWNS if isinstance(change, Delete) else KEEPS
        self.touched.add((part, ref.kind.resource, ref.namespace, ref.name))
        if isinstance(change, Delete) and self.pruning:  # nothing reads after that
            return Written(change, "deleted", None)
        return await super().write(change)


async def _watched(
    rule: CompiledRule, owners: Sequence[Key], cached: Reader, live: Reader
) -> dict[Ref, Obj | None]:
    """The object for each key: None if it is no longer selected, left out if deleted."""
    target = rule.target
    found = {key_of(obj): obj for obj in (await cached.open(rule.selection)).all()}
    existing: set[Key] = set(found)
    if outside := {namespace for namespace, _ in owners if not target.covers(namespace)}:
        existing |= await _existing(rule, outside, owners, live)
    watched: dict[Ref, Obj | None] = {}
    for namespace, name in owners:
        obj = found.get((namespace, name))
        if (namespace, name) in existing and not (obj and is_terminating(obj)):
            watched[Ref(rule.kind, namespace, name)] = obj if obj and target.selects(obj) else None
    return watched


async def _existing(
    rule: CompiledRule, namespaces: set[str], owners: Sequence[Key], live: Reader
) -> set[Key]:
    """Those `owners` that still exist in `namespaces`, which the rule no longer watches.

    Where the rule may no longer list, all are taken to exist.
    """
    existing = {key for key in owners if key[0] in namespaces}
    for namespace in namespaces:
        with suppress(Forbidden):
            table = await live.open(Selection(rule.kind, namespace, fields=IDENTITY))
            here = {key_of(obj) for obj in table.all() if not is_terminating(obj)}
            existing -= {key for key in existing if key[0] == namespace and key not in here}
    return existing
