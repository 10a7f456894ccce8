"""Remembers how a reconciler's run-once Jobs ended, in an annotation on their owner.

Each such Job carries the reconciler's finalizer until that is stored. So one that is deleted while
no operator runs is still seen to have ended.
"""

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from kubewright.model.changes import Patch, Writer
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, annotations_of, finalizers_of, is_terminating
from kubewright.model.readiness import job_result
from kubewright.runtime.controller.finalizers import remove_finalizers
from kubewright.runtime.ownership.marks import APPLIED, OPERATOR_MANAGER


class JobResults:
    """For one run of one owner."""

    def __init__(self, kind: Kind, owner: Obj, writer: Writer, reconciler: str) -> None:
        self.finalizer = f"{reconciler}/finalizer"
        self._ref = Ref.to(kind, owner)
        self._owner = owner
        self._writer = writer
        self._annotation = f"{reconciler}/job-results"
        self._results: dict[str, tuple[str, str]] = {}
        """By `namespace/name`: the digest of what was stated, and the result."""
        if stored := annotations_of(owner).get(self._annotation):
            with suppress(msgspec.DecodeError):
                self._results = msgspec.json.decode(stored, type=dict[str, tuple[str, str]])

    def of(self, ref: Ref, body: Obj) -> str:
        stated, result = self._results.get(_key(ref), ("", ""))
        return result if stated == annotations_of(body)[APPLIED] else ""

    async def collect(self, jobs: Iterable[tuple[Ref, Obj]], *, release_all: bool = False) -> None:
        """Stores the results of those that have ended, and then lets them go."""
        for ref, job in jobs:
            result = job_result(job)
            if result and (self.finalizer in finalizers_of(job) or _key(ref) in self._results):
                ended = annotations_of(job).get(APPLIED, ""), result
                await self._store(self._results | {_key(ref): ended})
            if result or release_all or is_terminating(job):
                await remove_finalizers(self._writer, ref.kind, job, [self.finalizer])

    def has_surplus(self, stated: Iterable[Ref]) -> bool:
        return bool(self._results) and not self._results.keys() <= set(map(_key, stated))

    async def keep_only(self, stated: Iterable[Ref]) -> None:
        if self._results:
            keys = set(map(_key, stated))
            await self._store({key: each for key, each in self._results.items() if key in keys})

    async def _store(self, results: dict[str, tuple[str, str]]) -> None:
        if results != self._results:
            text = msgspec.json.encode(results).decode() if results else None
            patch = {"metadata": {"annotations": {self._annotation: text}}}
            change = Patch(
                ref=self._ref,
                patch=patch,
                before=self._owner,
                any_version=True,
                manager=OPERATOR_MANAGER,
            )
            self._owner = (await self._writer.write(change)).after or self._owner
            self._results = results


def _key(ref: Ref) -> str:
    return f"{ref.namespace}/{ref.name}"
