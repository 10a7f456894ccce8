import asyncio
import os
from dataclasses import astuple, replace

import pytest

from kubewright.kube.api.discovery import AGGREGATED
from kubewright.model.errors import KubewrightError
from kubewright.model.kinds import Kind
from tests.harness.server import connect
from tests.kube.helpers import POD, SECRET, crd
from tests.support import apply, eventually


@pytest.fixture
def cached(sandbox, tmp_path, sent):
    """Reads as a new process would, and returns what it learned and how many requests it made."""

    async def cached(folder=tmp_path, refresh=False):
        sent.clear()
        options = {"cache_dir": folder, "on_request": lambda *call: sent.append(call)}
        async with connect(sandbox.kubeconfig, **options) as client:
            pod = (await client.catalog(refresh)).resolve("po")
            return (astuple(pod), list((await client.schema(pod)).fields)), len(sent)

    return cached


async def test_the_catalog_describes_each_resource(client, widgets):
    catalog = await client.catalog()
    assert astuple(catalog.resolve("wdg")) == astuple(
        replace(widgets, singular="widget", short_names=("wdg",))
    )
    assert not catalog.resolve("nodes").namespaced
    assert not catalog.resolve("configmaps").has_status
    assert not catalog.resolve("tokenreviews").listable
    assert catalog.resolve("hpa").version == "v2"
    assert catalog.unavailable == ()


async def test_each_resource_has_the_best_version_that_serves_it(sandbox, client, widgets):
    gadget = Kind(widgets.group, "v1alpha1", "Gadget", "gadgets")
    apply(sandbox, crd(gadget))

    async def with_gadgets():
        catalog = await client.catalog(refresh=True)
        return catalog.get(gadget.resource) and catalog

    found = await eventually(with_gadgets)
    assert (found.get(gadget.resource).version, found.resolve("wdg").version) == (
        "v1alpha1",
        "v1",
    )


async def test_a_server_without_aggregated_discovery_is_an_error_not_empty(client, monkeypatch):
    unknown = AGGREGATED.replace("v=v2", "v=v99")  # so the server answers as an old one does
    monkeypatch.setattr("kubewright.kube.api.discovery.AGGREGATED", unknown)
    with pytest.raises(KubewrightError, match=r"needs Kubernetes 1\.31"):
        await client.catalog(refresh=True)


async def test_concurrent_callers_share_one_fetch(client, sent):
    catalogs = await asyncio.gather(*(client.catalog(refresh=True) for _ in range(5)))
    assert all(catalog is catalogs[0] for catalog in [*catalogs, await client.catalog()])
    assert len(sent) == 2
    await asyncio.gather(client.schema(POD), client.schema(SECRET))
    assert len(sent) == 3


async def test_a_schema_holds_the_declared_fields(client, widgets):
    pod = (await client.schema(POD)).fields
    spec = pod["spec"].fields
    assert "name" in spec["volumes"].element.fields["configMap"].fields
    assert spec["containers"].element is spec["initContainers"].element
    assert pod["metadata"].fields["labels"].is_flat_map
    assert "Failed" in pod["status"].fields["phase"].enum
    widget = await eventually(lambda: client.schema(widgets))
    assert list(widget.fields["spec"].fields) == ["colour", "size"]
    assert await client.schema(Kind("nothing.test", "v1", "Nothing", "nothings")) is None
    definition = await client.schema((await client.catalog()).resolve("crd"))
    version = definition.fields["spec"].fields["versions"].element
    assert version.fields["schema"].fields["openAPIV3Schema"].fields["not"].type == "any"


async def test_a_warm_cache_needs_no_request_until_it_is_old_or_refreshed(cached, tmp_path):
    learned, requests = await cached()
    assert requests == 3
    assert await cached() == (learned, 0)
    assert await cached(refresh=True) == (learned, 3)
    for path in tmp_path.rglob("*.json"):
        assert path.stat().st_size < 100_000
        os.utime(path, (0, 0))
    assert await cached() == (learned, 3)
    assert await cached() == (learned, 0)


async def test_a_schema_is_sent_again_only_if_its_hash_has_changed(sandbox, tmp_path, sent):
    kind = Kind("hashed.test", "v1", "Fad", "fads")
    definition = crd(kind)
    apply(sandbox, definition)

    async def fields():
        sent.clear()
        options = {"cache_dir": tmp_path, "on_request": lambda *call: sent.append(call)}
        async with connect(sandbox.kubeconfig, **options) as client:
            schema = await client.schema(kind, refresh=True)
            return schema and list(schema.fields["spec"].fields)

    first = await eventually(fields)
    assert await fields() == first
    assert [status for _, _, status, _ in sent] == [304]
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"]["properties"] = {"other": {"type": "string"}}
    apply(sandbox, definition)

    async def has_changed():
        return await fields() == ["other"]

    await eventually(has_changed)


async def test_a_corrupt_or_unwritable_cache_is_only_slower(cached, tmp_path):
    cold = await cached()
    for junk in (
        b"",
        b"\xff{",
        b"{}",
        b'{"hash": "", "schemas": {"parts": [], "roots": {"Pod": 7}}}',
    ):
        for path in tmp_path.rglob("*.json"):
            path.write_bytes(junk)
        assert await cached() == cold
    (tmp_path / "file").touch()
    assert await cached(tmp_path / "file") == cold


async def test_a_kind_whose_group_has_just_gone_has_no_schema(sandbox, client):
    """For a while the server answers for that group's schemas with 200 and no body."""
    kind = Kind("fleeting.test", "v1", "Fad", "fads")
    apply(sandbox, crd(kind))
    await eventually(lambda: client.schema(kind))
    sandbox.kubectl("delete", "crd", kind.resource)

    async def has_none():
        async with connect(sandbox.kubeconfig) as fresh:
            return await fresh.schema(kind) is None

    await eventually(has_none)
