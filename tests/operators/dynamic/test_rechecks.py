"""A rule is checked again when a CRD that it uses changes."""

import pytest

from kubewright.kube.api.live import LiveReader
from kubewright.kube.api.schema_cache import SchemaCache
from kubewright.operators.dynamic.controller.published_schemas import publishes_dropped_fields
from tests.operators.dynamic.lab import ready_condition
from tests.support import eventually


def versions(*fields):
    spec = {"type": "object", "properties": {name: {"type": "string"} for name in fields}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    return [{"name": "v1", "served": True, "storage": True, "schema": schema}]


@pytest.fixture
async def gadgets(lab):
    group = f"{lab.namespace}.example"
    names = {"plural": "gadgets", "kind": "Gadget"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": versions("keep")}
    await lab.create("crd", f"gadgets.{group}", spec=spec)

    async def discovered():
        return (await lab.client.catalog(refresh=True)).find(f"{group}/v1", "Gadget")

    await eventually(discovered)
    yield f"gadgets.{group}"
    await lab.delete("crd", f"gadgets.{group}")


async def test_a_rule_stops_when_its_field_goes_and_starts_when_it_is_back(lab, gadgets):
    query = "MATCH (self) WHERE self.spec.keep IS NULL DELETE self"
    await lab.rule(reason="Watching", resourceKind=gadgets, reconcile=query)
    await lab.create(gadgets, "kept", spec={"keep": "yes"})
    await lab.runs(1)

    await lab.patch("crd", gadgets, spec={"versions": versions("retain")})
    assert "keep" in ready_condition(await lab.judged(reason="InvalidQuery"))["message"]
    await lab.create(gadgets, "retained", spec={"retain": "yes"})
    await lab.at_rest()
    assert await lab.names(gadgets) == {"kept", "retained"}

    await lab.patch("crd", gadgets, spec={"versions": versions("keep", "retain")})
    await lab.judged(reason="Watching")
    await lab.has(gadgets, ["kept"])


async def test_it_stays_stopped_while_the_old_schema_is_published(lab, gadgets, monkeypatch):
    query = "MATCH (self) WHERE self.spec.keep IS NULL DELETE self"
    await lab.rule(reason="Watching", resourceKind=gadgets, reconcile=query)
    await lab.create(gadgets, "kept", spec={"keep": "yes"})
    await lab.at_rest()
    asked = []

    async def unchanged(cache, path, kind):
        asked.append(kind.resource)

    with monkeypatch.context() as lagging:
        lagging.setattr(SchemaCache, "_confirm", unchanged)
        await lab.patch("crd", gadgets, spec={"versions": versions("retain")})
        await eventually(lambda: asked)
        await lab.create(gadgets, "retained", spec={"retain": "yes"})
        await eventually(lambda: asked.count(gadgets) > 1)
        await lab.at_rest()
        assert await lab.names(gadgets) == {"kept", "retained"}
    await lab.judged(reason="InvalidQuery")


async def test_what_the_server_adds_to_a_schema_is_no_dropped_field(lab, gadgets):
    [version] = versions("keep")
    open_part = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    named = {"type": "object", "properties": {"name": {"type": "string"}}}
    fields = version["schema"]["openAPIV3Schema"]["properties"]
    fields["metadata"] = named
    fields["spec"]["properties"] |= {
        "template": open_part | {"x-kubernetes-embedded-resource": True},
        "object": named | {"x-kubernetes-embedded-resource": True},
        "open": open_part | named,
        "list": {"type": "array", "items": named},
        "map": {"type": "object", "additionalProperties": named},
        "port": {"x-kubernetes-int-or-string": True},
    }
    await lab.patch("crd", gadgets, spec={"versions": [version]})
    live, kind = LiveReader(lab.client), (await lab.ref(gadgets)).kind

    async def is_published():
        schema = await live.schema(kind, refresh=True)
        return schema and "port" in schema.fields["spec"].fields

    await eventually(is_published)
    for name in ("dynamicoperators.cyphernetes-operator.cyphernet.es", gadgets):
        assert not await publishes_dropped_fields(live, name)


async def test_a_rule_sees_a_default_that_came_after_the_object_was_cached(lab, gadgets):
    await lab.rule("reader", "Watching", resourceKind=gadgets, reconcile="RETURN self.spec")
    await lab.create(gadgets, "kept", spec={})
    await lab.create(gadgets, "unwanted", spec={"keep": "no"})
    await lab.at_rest()
    query = "MATCH (self) WHERE self.spec.retain IS NULL OR self.spec.keep = 'no' DELETE self"
    await lab.rule(reason="InvalidQuery", resourceKind=gadgets, reconcile=query)

    [version] = versions("keep", "retain")
    spec = version["schema"]["openAPIV3Schema"]["properties"]["spec"]
    spec["properties"]["retain"]["default"] = "yes"
    await lab.patch("crd", gadgets, spec={"versions": [version]})
    await lab.gone(gadgets, "unwanted")
    await lab.at_rest()
    assert await lab.names(gadgets) == {"kept"}


@pytest.fixture
async def sweeper(lab):
    query = "MATCH (self) WHERE NOT (self)->() DELETE self"
    selector = {"matchLabels": {"sweep": "yes"}}
    await lab.rule(reason="Watching", resourceKind="secrets", selector=selector, reconcile=query)


async def test_a_rule_on_unused_objects_counts_a_crd_that_came_after_it(lab, sweeper, gadgets):
    await lab.create(gadgets, "user", spec={"keep": "used"})
    for name in ("used", "unused"):
        await lab.create("secret", name, labels={"sweep": "yes"})
    await lab.gone("secret", "unused")
    await lab.at_rest()
    assert await lab.names("secret") == {"used"}
    await lab.delete(gadgets, "user")
    await lab.gone("secret", "used")
