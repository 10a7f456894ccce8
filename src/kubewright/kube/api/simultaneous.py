"""Patches of which each may take away a right that the others need."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import suppress

import msgspec

from kubewright.kube.api.paths import object_path
from kubewright.kube.api.transport import ApiRequest, Transport
from kubewright.kube.auth.config import Config
from kubewright.kube.auth.credentials import impersonation
from kubewright.model.errors import NotFound
from kubewright.model.objects import Obj, Ref

_HEADERS = [("Content-Type", "application/strategic-merge-patch+json"), ("Expect", "100-continue")]


class _Body:
    """A request body that is sent only once every request of the group has been authorized."""

    def __init__(self, data: bytes, authorized: asyncio.Event, group: list[asyncio.Event]) -> None:
        self._data = data
        self._authorized = authorized
        self._group = group

    async def __aiter__(self) -> AsyncIterator[bytes]:
        self._authorized.set()
        for each in self._group:
            await each.wait()
        yield self._data


async def patch_simultaneously(config: Config, refs: Collection[Ref], patch: Obj) -> None:
    """Sends one strategic merge patch to built-in objects. One that is gone is skipped.

    The API server authenticates and authorizes a request before it asks for the body with
    `100 Continue`. No body is sent until it has asked for all, so no patch can undo the rights
    of another.
    """
    transport = Transport(config, None)
    headers = [*impersonation(config.user), *_HEADERS]
    group = [asyncio.Event() for _ in refs]

    async def send(ref: Ref, authorized: asyncio.Event) -> None:
        body = _Body(msgspec.json.encode(patch), authorized, group)
        try:
            with suppress(NotFound):
                await transport.fetch(
                    ApiRequest("PATCH", object_path(ref), headers=headers, body=body)
                )
        finally:
            authorized.set()  # a refusal must not keep the others waiting

    try:
        outcomes = await asyncio.gather(*map(send, refs, group), return_exceptions=True)
    finally:
        await transport.close()
    for failure in filter(None, outcomes):
        raise failure
