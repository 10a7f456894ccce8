"""The least that a client could do: no cache, no retries, and nothing that outlives a crash."""

import asyncio
import os
import ssl
import sys
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
import uvloop

AT_ONCE = 16
NAMESPACE = os.environ["NAMESPACE"]
HERE = f"/api/v1/namespaces/{NAMESPACE}"
JSON = {"Content-Type": "application/json"}
MERGE = {"Content-Type": "application/merge-patch+json"}
APPLY = {
    "Content-Type": "application/apply-patch+yaml",
    "Impersonate-User": f"system:serviceaccount:{NAMESPACE}:pull-secret",
}
SELECTED = "/api/v1/namespaces?labelSelector=example.com/pull-secret"


def connect() -> aiohttp.ClientSession:
    tls = ssl.create_default_context(cafile=Path.home() / "ca.pem")
    tls.load_cert_chain(Path.home() / "client.pem")
    return aiohttp.ClientSession(
        os.environ["SERVER"],
        connector=aiohttp.TCPConnector(ssl=tls),
        headers={"Accept-Encoding": "identity"},
        raise_for_status=True,
    )


async def send(
    http: aiohttp.ClientSession,
    method: str,
    path: str,
    body: object = None,
    headers: Mapping[str, str] = JSON,
) -> bytes:
    data = msgspec.json.encode(body) if body else None
    async with http.request(method, path, data=data, headers=headers) as answer:
        return await answer.read()


async def watch(http: aiohttp.ClientSession, path: str) -> AsyncIterator[Any]:
    """The objects that exist, and then each change."""
    listed = msgspec.json.decode(await send(http, "GET", path))
    for obj in listed["items"]:
        yield obj
    params = {"watch": "true", "resourceVersion": listed["metadata"]["resourceVersion"]}
    async with http.get(path, params=params, timeout=aiohttp.ClientTimeout()) as answer:
        async for line in answer.content:
            yield msgspec.json.decode(line)["object"]


async def note_secrets(http: aiohttp.ClientSession, writes: asyncio.Queue[Any]) -> None:
    async for secret in watch(http, f"{HERE}/secrets"):
        name, uid = secret["metadata"]["name"], secret["metadata"]["uid"]
        owner = {"apiVersion": "v1", "kind": "Secret", "name": name, "uid": uid}
        body = {"metadata": {"name": name, "ownerReferences": [owner]}, "data": {"secret": name}}
        writes.put_nowait(("POST", f"{HERE}/configmaps", body))


async def spread_secret(http: aiohttp.ClientSession, writes: asyncio.Queue[Any]) -> None:
    namespaces = msgspec.json.decode(await send(http, "GET", SELECTED))["items"]
    async for source in watch(http, f"{HERE}/secrets?fieldSelector=metadata.name=plain"):
        for each in namespaces:
            path = f"/api/v1/namespaces/{each['metadata']['name']}/secrets/plain"
            writes.put_nowait(("PATCH", path, {"data": source["data"]}, MERGE))


async def apply_secret(http: aiohttp.ClientSession, writes: asyncio.Queue[Any]) -> None:
    """As a MERGE does it: an owned object, applied with the rights of a ServiceAccount."""
    namespaces = msgspec.json.decode(await send(http, "GET", SELECTED))["items"]
    how = "fieldManager=plain&fieldValidation=Strict&force=true"
    async for source in watch(http, f"{HERE}/secrets?fieldSelector=metadata.name=applied"):
        for each in namespaces:
            name, uid = each["metadata"]["name"], each["metadata"]["uid"]
            owner = {"apiVersion": "v1", "kind": "Namespace", "name": name, "uid": uid}
            metadata = {"name": "applied", "annotations": {"for": name}, "ownerReferences": [owner]}
            body = source | {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
            path = f"/api/v1/namespaces/{name}/secrets/applied?{how}"
            writes.put_nowait(("PATCH", path, body, APPLY))


async def main() -> None:
    job = {"note": note_secrets, "spread": spread_secret, "apply": apply_secret}[os.environ["JOB"]]
    writes: asyncio.Queue[Any] = asyncio.Queue()
    async with connect() as http:

        async def write() -> None:
            while True:
                await send(http, *await writes.get())

        print("loaded", flush=True)
        sys.stdin.readline()
        await asyncio.gather(job(http, writes), *(write() for _ in range(AT_ONCE)))


if __name__ == "__main__":
    uvloop.run(main())
