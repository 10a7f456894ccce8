"""The requests and watches that a rule cannot do without, on Kubewright's client and nothing else.

It has no query, cache, ledger, guards, status or log. So it is the floor for a rule, where the
plain client is the floor for any program.
"""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Iterable

import uvloop

from kubewright.kube.api.client import Client
from kubewright.kube.api.paths import collection_path, object_path
from kubewright.kube.auth.config import load_config
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, name_of, owner_reference
from kubewright.model.reader import Selection
from kubewright.model.values.selectors import Selector

AT_ONCE = 16
NAMESPACE = os.environ["NAMESPACE"]
SECRETS = Kind("", "v1", "Secret", "secrets")
CONFIG_MAPS = Kind("", "v1", "ConfigMap", "configmaps")
NAMESPACES = Kind("", "v1", "Namespace", "namespaces", namespaced=False)
STRICT = {"fieldManager": "prototype", "fieldValidation": "Strict"}


async def for_each(objects: Iterable[Obj], write: Callable[[Obj], Awaitable[object]]) -> None:
    waiting = iter(objects)

    async def work() -> None:
        for each in waiting:
            await write(each)

    await asyncio.gather(*(work() for _ in range(AT_ONCE)))


async def follow(client: Client, selection: Selection) -> None:
    async for _ in client.watch(selection, (await client.list(selection)).version, seconds=3600):
        pass


async def note_secrets(client: Client) -> None:
    """A rule puts a finalizer on what it creates, and watches that to release it."""

    def note(secret: Obj) -> Awaitable[object]:
        name, owners = name_of(secret), [owner_reference(secret, NAMESPACE)]
        metadata = {"name": name, "ownerReferences": owners, "finalizers": ["example.com/noted"]}
        body = {"metadata": metadata, "data": {"secret": name}}
        return client.request(
            "POST", collection_path(CONFIG_MAPS, NAMESPACE), params=STRICT, body=body
        )

    secrets = await client.list(Selection(SECRETS, NAMESPACE, fields=IDENTITY))
    notes = Selection(CONFIG_MAPS, NAMESPACE, fields=IDENTITY)
    await asyncio.gather(follow(client, notes), for_each(secrets.items, note))


async def apply_secret(admin: Client) -> None:
    """A rule applies each copy with its ServiceAccount's rights, and watches it to repair it."""
    client = admin.impersonating(f"system:serviceaccount:{NAMESPACE}:pull-secret")
    labels = Selector.equal_to({"example.com/pull-secret": "true"})
    targets = (await client.list(Selection(NAMESPACES, labels=labels, fields=IDENTITY))).items
    copies = Selection(SECRETS, name="prototype", fields=Fields.of("data", "type"))

    async def spread(source: Obj) -> None:
        def apply(target: Obj) -> Awaitable[object]:
            name, owners = name_of(target), [owner_reference(target, "")]
            metadata = {
                "name": "prototype",
                "annotations": {"for": name},
                "ownerReferences": owners,
            }
            return client.request(
                "PATCH",
                object_path(Ref(SECRETS, name, "prototype")),
                params=STRICT | {"force": "true"},
                body=source | {"metadata": metadata},
                content_type="application/apply-patch+yaml",
            )

        await for_each(targets, apply)

    listed = await client.list(copies)
    spreading = [asyncio.create_task(spread(listed.items[0]))]
    async for event in client.watch(copies, listed.version, seconds=3600):
        if event.object["metadata"].get("namespace") == NAMESPACE:
            spreading.append(asyncio.create_task(spread(event.object)))


async def main() -> None:
    job = {"note": note_secrets, "apply": apply_secret}[os.environ["JOB"]]
    async with Client(load_config()) as client:
        print("loaded", flush=True)
        sys.stdin.readline()
        await job(client)


if __name__ == "__main__":
    uvloop.run(main())
