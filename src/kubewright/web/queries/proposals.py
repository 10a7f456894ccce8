"""A write in two steps: show its diff, then carry out those very changes or none."""

import secrets
from collections import defaultdict, deque
from collections.abc import Hashable
from typing import NamedTuple

from msgspec.structs import replace

from kubewright.model.changes import Change, Create, Patch, Writer, Written
from kubewright.model.errors import KubewrightError, Stale
from kubewright.model.objects import Obj, Ref, uid_of, version_of
from kubewright.model.values.patches import restrict, same
from kubewright.runtime.cache.caches import Caches
from kubewright.web.console import Console, context_of
from kubewright.web.messages import Refusal, describe
from kubewright.web.queries.script import ClusterAccess, ConsoleRun, Previews, Script
from kubewright.web.views.dependents import dependents_of
from kubewright.web.views.results import change_view, difference_view

MAX_CHANGES = 500
_KEPT = 20
_CHANGED = "the cluster has changed since the diff was made"


class Proposals:
    """The latest diffs that were shown. Each can be confirmed once, by its ticket."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._shown: dict[str, ConsoleRun] = {}

    async def propose(self, script: Script) -> tuple[ConsoleRun, list[Obj], str]:
        """The previewed run, its diffs and its ticket."""
        run, previews = await self._preview(script)
        ticket = secrets.token_urlsafe()
        self._shown[ticket] = run
        if len(self._shown) > _KEPT:
            del self._shown[next(iter(self._shown))]
        differences = []
        for cluster, preview in previews.items():
            dependents = await dependents_of(preview, cluster.live())
            run.notices += dependents.notices
            for each in preview.differences:
                view = difference_view(each, conceal=each.conceal and not script.reveal)
                differences.append(view | dependents.view(each) | self._where(cluster))
        return run, differences, ticket

    async def confirm(self, ticket: str) -> tuple[ConsoleRun, list[Obj]]:
        """The real run, and what it changed."""
        shown = self._shown.pop(ticket, None)
        if shown is None:
            raise Refusal(410, "this diff has expired or been applied; run the query again")
        if self._console.dry_run:
            raise Refusal(403, "dry run is on, so nothing is written")
        # A delete may rest on other objects than those that its guards cover.
        if _footprint((await self._preview(shown.script))[0]) != _footprint(shown):
            raise Refusal(409, f"{_CHANGED}, so nothing was written; run the query again")
        writers: dict[Caches, _AsShown] = {}
        for cluster, written in shown.written:
            writers.setdefault(cluster, _AsShown(cluster.writer())).expect(written)

        def access(cluster: Caches) -> ClusterAccess:
            return ClusterAccess(
                cluster.live, writers.setdefault(cluster, _AsShown(cluster.writer()))
            )

        run = ConsoleRun(self._console, shown.script, access, stores=True)
        try:
            await run.finish()
            if any(writer.has_more for writer in writers.values()):
                raise KubewrightError(f"{_CHANGED}, so not all of it was written")
        except KubewrightError as error:
            details = describe(error) | {"written": self._changes(run)}
            raise Refusal(500, str(error), **details) from None
        return run, self._changes(run)

    async def _preview(self, script: Script) -> tuple[ConsoleRun, Previews]:
        previews = Previews()

        def access(cluster: Caches) -> ClusterAccess:
            return previews.access(cluster)._replace(writer=_LimitedPreview(previews, cluster))

        return await ConsoleRun(self._console, script, access).finish(), previews

    def _changes(self, run: ConsoleRun) -> list[Obj]:
        return [
            change_view(written.change.ref, written.action) | self._where(cluster)
            for cluster, written in run.written
            if written.action != "unchanged"
        ]

    def _where(self, cluster: Caches) -> Obj:
        return {} if cluster is self._console.home else {"context": context_of(cluster)}


class _LimitedPreview(NamedTuple):
    """Writes to one cluster's preview, and stops at more changes than a person would read."""

    previews: Previews
    cluster: Caches

    async def write(self, change: Change) -> Written:
        written = await self.previews[self.cluster].write(change)
        if sum(len(preview.differences) for preview in self.previews.values()) > MAX_CHANGES:
            message = f"the console confirms at most {MAX_CHANGES} changes at once"
            raise Refusal(400, f"{message}; narrow the query, or run it with `kubewright query`")
        return written


def _footprint(run: ConsoleRun) -> list[Hashable]:
    """Which objects it changes, how, and from which stored version."""
    versions: dict[tuple[Caches, Ref], tuple[str, str] | None] = {}
    found: list[Hashable] = []
    for cluster, written in run.written:
        if written.action != "unchanged":
            change = written.change
            before = None if isinstance(change, Create) else change.before
            version = (uid_of(before), version_of(before)) if before else None
            place = cluster, change.ref
            found.append((place, written.action, versions.setdefault(place, version)))
    return found


class _AsShown:
    """Writes what the preview wrote, with its random tokens and times, and nothing else."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._expected: dict[tuple[Ref, type], deque[Written]] = defaultdict(deque)
        self._uids: dict[Ref, str | None] = {}
        """Of the objects that it has written."""

    def expect(self, previewed: Written) -> None:
        self._expected[previewed.change.ref, type(previewed.change)].append(previewed)

    @property
    def has_more(self) -> bool:
        return any(each.action != "unchanged" for left in self._expected.values() for each in left)

    async def write(self, change: Change) -> Written:
        expected = self._expected[change.ref, type(change)]
        if not expected:
            raise KubewrightError(f"{_CHANGED}: it did not show {change.ref}")
        if expected[0].action == "unchanged":
            return expected.popleft()
        shown, follows_own = expected[0].change, change.ref in self._uids
        if follows_own and not isinstance(shown, Create) and not isinstance(change, Create):
            # The preview could not know the version that the earlier write would make.
            if not self._still_fits(shown, change.before):
                raise KubewrightError(f"{_CHANGED}: {change.ref} changed between two writes")
            shown = replace(shown, before=change.before)
        try:
            written = await self._writer.write(shown)
        except Stale as error:
            if follows_own:
                raise  # a controller has answered the earlier write: the statement reads again
            raise KubewrightError(f"{_CHANGED}: {error}") from None
        expected.popleft()
        self._uids[change.ref] = uid_of(written.after) if written.after else None
        return written

    def _still_fits(self, shown: Change, current: Obj | None) -> bool:
        if (uid_of(current) if current else None) != self._uids[shown.ref]:
            return False
        return not isinstance(shown, Patch) or same(
            restrict(shown.before, shown.patch), restrict(current, shown.patch)
        )
