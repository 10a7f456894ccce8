"""Rewrites the built-in kinds and their schemas from a new sandbox's API server.

Run it after changing the default Kubernetes version: `python scripts/builtin_kinds.py`.
"""

import asyncio
from pathlib import Path

import msgspec

from kubewright import Sandbox
from kubewright.kube.api.client import Client
from kubewright.kube.auth.config import load_config
from kubewright.kube.manifests.builtin import DATA_FILE, Saved, schema_key
from kubewright.model.kinds import Kind
from kubewright.model.reader import Selection
from kubewright.model.schema.types import PackedSchemas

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


if __name__ == "__main__":
    with Sandbox() as sandbox:
        DATA_FILE.write_bytes(asyncio.run(render(sandbox.kubeconfig)))
