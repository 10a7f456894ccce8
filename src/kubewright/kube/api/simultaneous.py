"""Patches of which each may take away a right that the others need."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

import msgspec

from kubewright.kube.api.paths import object_path
from kubewright.kube.api.transport import EXPECT_CONTINUE, ApiRequest, LateBody, Transport
from kubewright.kube.auth.config import Config
from kubewright.kube.auth.credentials import impersonation
from kubewright.model.errors import NotFound
from kubewright.model.objects import Obj, Ref

_TYPE = ("Content-Type", "application/strategic-merge-patch+json")


async def patch_simultaneously(config: Config, refs: Collection[Ref], patch: Obj) -> None:
    """Sends one strategic merge patch to built-in objects. One that is gone is skipped.

    The API server authenticates and authorizes a request before it asks for the body with
    `100 Continue`. No body is sent until it has asked for all, so no patch can undo the rights
    of another.
    """
    transport = Transport(config, None)
    headers = [*impersonation(config.user), _TYPE, EXPECT_CONTINUE]
    group, data = [asyncio.Event() for _ in refs], msgspec.json.encode(patch)

    async def send(ref: Ref, authorized: asyncio.Event) -> None:
        async def once_all_are_authorized() -> bytes:
            authorized.set()
            for each in group:
                await each.wait()
            return data

        body = LateBody(len(data), once_all_are_authorized)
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
