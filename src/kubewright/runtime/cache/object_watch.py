"""Follows one object by its name, apart from the shared caches.

Those would list its whole namespace if they may, and keep its fields of every other object too.
"""

import asyncio
from collections.abc import Callable
from itertools import count

from kubewright.kube.api.client import Client
from kubewright.model.changes import Apply, Delete, Writer
from kubewright.model.errors import ApiError, Forbidden, KubewrightError
from kubewright.model.fields import EVERYTHING
from kubewright.model.objects import Obj, Ref, uid_of
from kubewright.runtime.cache.reflector import Reflector, Scope
from kubewright.runtime.cache.store import version_number
from kubewright.runtime.rate_limits import backoff


class ObjectWatch:
    """Calls `changed` after each change to `current`, also one that was written through it."""

    def __init__(self, client: Client, ref: Ref, changed: Callable[[], None]) -> None:
        self.ref = ref
        self.current: Obj | None = None
        self.failure: KubewrightError | None = None
        """Why `current` is not known."""
        self._changed = changed
        self._tried = asyncio.Event()
        self._reflector = Reflector(
            self, client, ref.kind, Scope(ref.namespace, ref.name), EVERYTHING, brief=False
        )

    async def follow(self) -> None:
        """Until it is cancelled. Nothing ends it, not even a refusal."""
        for failures in count(1):
            try:
                await self._reflector.sync()
            except KubewrightError as error:
                self.failure = error
                if isinstance(error, Forbidden):
                    self._tried.set()
            else:
                await self._reflector.start()
            await asyncio.sleep(backoff(failures, 0.1, 10))

    async def tried(self) -> None:
        """Returns once the first list has succeeded or been forbidden."""
        await self._tried.wait()

    async def write(self, writer: Writer, body: Obj | None) -> None:
        """Applies it, or with None deletes the object. Raises Stale unless it is as `current`."""
        if self.failure:
            raise self.failure.with_traceback(None)
        if body:
            change = Apply(ref=self.ref, body=body, before=self.current, manager="kubewright")
            if after := (await writer.write(change)).after:
                self.watched(after, deleted=False)
        elif before := self.current:
            await writer.write(Delete(ref=self.ref, before=before))
            self.watched(before, deleted=True)

    def listed(self, reflector: Reflector, items: list[Obj]) -> None:
        self.failure, self.current = None, items[0] if items else None
        self._tried.set()
        self._changed()

    def watched(self, obj: Obj, *, deleted: bool) -> None:
        known = self.current
        if deleted and known and uid_of(known) == uid_of(obj):
            self.current = None
        elif not deleted and not (known and version_number(known) >= version_number(obj)):
            self.current = obj
        else:
            return
        self._changed()

    def recovered(self, reflector: Reflector) -> None:
        pass

    def drop(self, reflector: Reflector, error: ApiError) -> None:
        self.failure = error
