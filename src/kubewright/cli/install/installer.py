"""Changing a cluster step by step, and saying each step."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from kubewright.cli.options import GlobalFlags
from kubewright.kube.api.client import Client
from kubewright.kube.api.live import LiveReader
from kubewright.kube.auth.config import load_config
from kubewright.model.changes import Apply, Change, Delete, Writer, Written
from kubewright.model.errors import KubewrightError, Stale
from kubewright.model.objects import Obj, Ref, name_of, namespace_of
from kubewright.model.reader import Reader
from kubewright.model.values.text import printable

_PATIENCE_SECONDS = 80
_POLL_SECONDS = 0.2


class Installer:
    def __init__(self, client: Client, *, dry_run: bool) -> None:
        self.client = client
        self.dry_run = dry_run
        self._previewed: set[tuple[Ref, str]] = set()

    def live(self, identity: str = "") -> Reader:
        return LiveReader(self._client_for(identity))

    def writer(self, identity: str = "", manager: str = "kubewright") -> Writer:
        client = self._client_for(identity)
        return _Announced(client.writer(dry_run=self.dry_run, manager=manager), self)

    def _client_for(self, identity: str) -> Client:
        return self.client.impersonating(identity) if identity else self.client

    def announce(self, ref: Ref, action: str) -> None:
        """Two steps of a dry run can find the same thing to do, since the first left it undone."""
        if self.dry_run:
            if (ref, action) in self._previewed:
                return
            self._previewed.add((ref, action))
        print(printable(f"{ref} {action}" + " (dry run)" * self.dry_run), flush=True)

    async def ref(self, obj: Obj) -> Ref:
        kind = (await self.client.catalog()).find(obj["apiVersion"], obj["kind"])
        if kind is None:
            raise KubewrightError(
                f"this cluster does not serve {obj['kind']}; Kubewright needs Kubernetes 1.31"
                " or later"
            )
        return Ref(kind, namespace_of(obj), name_of(obj))

    async def apply(self, obj: Obj) -> None:
        """Takes over the stated fields from whoever installed the object before."""
        ref = await self.ref(obj)
        while True:
            before = await self.client.get(ref)
            with suppress(Stale):
                change = Apply(ref=ref, body=obj, before=before, manager="kubewright")
                await self.writer().write(change)
                return

    async def delete(self, ref: Ref, listed: Obj) -> None:
        """Whatever its version, since a controller may be changing its status."""
        before: Obj | None = listed
        while before:
            with suppress(Stale):
                await self.writer().write(Delete(ref=ref, before=before))
                return
            before = await self.client.get(ref)

    async def wait(self, obstacle: Callable[[], Awaitable[str]]) -> None:
        """Returns once `obstacle` names none. A dry run has nothing to wait for."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _PATIENCE_SECONDS
        while not self.dry_run and (found := await obstacle()):
            if loop.time() > deadline:
                raise KubewrightError(f"after {_PATIENCE_SECONDS} s, {found}")
            await asyncio.sleep(_POLL_SECONDS)


class _Announced:
    def __init__(self, writer: Writer, installer: Installer) -> None:
        self._writer = writer
        self._installer = installer

    async def write(self, change: Change) -> Written:
        written = await self._writer.write(change)
        if written.action != "unchanged" or isinstance(change, Apply):
            self._installer.announce(change.ref, written.action)
        return written


def run_installer(options: GlobalFlags, work: Callable[[Installer], Awaitable[None]]) -> None:
    async def connected() -> None:
        async with Client(load_config(options.kubeconfig, options.context)) as client:
            await work(Installer(client, dry_run=options.dry_run))

    asyncio.run(connected())
