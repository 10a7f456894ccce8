"""Rewrites the built-in kinds and their schemas from a new sandbox's API server.

Run it after changing the default Kubernetes version: `python scripts/builtin_kinds.py`.
"""

import asyncio
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from kubewright import Sandbox
from kubewright.kube.api.client import Client
from kubewright.kube.auth.config import load_config
from kubewright.kube.manifests.builtin import (
    DATA_FILE,
    DESCRIPTIONS_FILE,
    Saved,
    builtin,
    schema_key,
)
from kubewright.model.kinds import Kind
from kubewright.model.reader import Selection
from kubewright.model.schema.types import PackedSchemas, Schema

CRDS = Kind("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions")


async def render(kubeconfig: Path) -> bytes:
    """The data file's content, with one kind or one subtree on each line."""
    async with Client(load_config(kubeconfig)) as client:
        custom = {crd["spec"]["group"] for crd in (await client.list(Selection(CRDS))).items}
        served = [kind for kind in await client.catalog() if kind.group not in custom]
        kinds = sorted(served, key=lambda kind: (kind.group, kind.plural))
        groups = (await client.request("GET", "/apis"))["groups"]
        versions = {"": ["v1"]} | {g["name"]: [v["version"] for v in g["versions"]] for g in groups}
        schemas = {
            schema_key(kind.at(version)): schema
            for kind in kinds
            for version in versions[kind.group]
            if (schema := await client.schema(kind.at(version)))
        }
    data = Saved(kinds, PackedSchemas.of(schemas))
    return msgspec.json.encode(data).replace(b"},{", b"},\n{") + b"\n"


async def descriptions(kubeconfig: Path) -> bytes:
    """Of each definition, under "", and of its fields."""
    used, found = {schema.name for schema in _all_schemas(builtin().schemas.values())}, {}
    async with Client(load_config(kubeconfig)) as client:
        for path in (await client.request("GET", "/openapi/v3"))["paths"]:
            document = await client.request("GET", f"/openapi/v3/{path}")
            for name, definition in document.get("components", {}).get("schemas", {}).items():
                if (short := ".".join(name.split(".")[-3:])) in used:
                    parts = {"": definition} | definition.get("properties", {})
                    found[short] = {key: each.get("description", "") for key, each in parts.items()}
    return msgspec.json.encode(found, order="sorted").replace(b'"},"', b'"},\n"') + b"\n"


def _all_schemas(schemas: Iterable[Schema]) -> Iterator[Schema]:
    for each in schemas:
        yield each
        yield from _all_schemas(filter(None, (*each.fields.values(), each.rest)))


if __name__ == "__main__":
    with Sandbox() as sandbox:
        DATA_FILE.write_bytes(asyncio.run(render(sandbox.kubeconfig)))
        DESCRIPTIONS_FILE.write_bytes(asyncio.run(descriptions(sandbox.kubeconfig)))
