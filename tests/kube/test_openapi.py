import json

from kubewright.kube.openapi import schema_in_crd, schemas_in_document
from kubewright.model.kinds import Kind
from kubewright.model.schema.types import ANY, PackedSchemas, Schema


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def root_of(definitions, root):
    served = {"x-kubernetes-group-version-kind": [{"group": "a.io", "version": "v1", "kind": "A"}]}
    document = {"components": {"schemas": definitions | {root: definitions[root] | served}}}
    return schemas_in_document(json.dumps(document).encode(), Kind("a.io", "v1", "A", "as"))["A"]


def test_references_lists_and_maps_are_resolved():
    fields = {
        "ports": {"type": "array", "items": {"allOf": [ref("Port")]}},
        "labels": {"type": "object", "additionalProperties": {"type": "string"}},
        "lost": ref("Missing"),
    }
    port = {"properties": {"port": {"type": "integer"}}}
    schema = root_of({"Port": port, "A": {"properties": fields}}, "A")
    assert schema.field("ports").element.field("port").type == "integer"
    assert schema.field("labels").field("any/key").type == "string"
    assert schema.field("lost") is ANY
    assert schema.field("other") is None


def test_a_schema_that_contains_itself_is_open_from_there():
    node = {"properties": {"value": {}, "children": {"type": "array", "items": ref("Node")}}}
    assert root_of({"Node": node}, "Node").field("children").element is ANY


def test_a_subtree_is_kept_once_however_often_it_is_used():
    definitions = {
        str(level): {"properties": {side: {"allOf": [ref(level + 1)]} for side in "lr"}}
        for level in range(60)
    }
    packed = PackedSchemas.of({"A": root_of(definitions, "0")})
    assert len(packed.parts) == 61
    fields = packed.unpack()["A"].fields
    assert list(fields) == ["l", "r"]
    assert fields["l"] is fields["r"]


def test_a_crd_is_open_only_where_the_server_keeps_unknown_fields():
    declared = {"type": "object", "properties": {"a": {"type": "string"}}}
    fields = {
        "closed": declared,
        "kept": declared | {"x-kubernetes-preserve-unknown-fields": True},
        "embedded": declared | {"x-kubernetes-embedded-resource": True},
    }
    metadata = Schema("object")
    schema = schema_in_crd({"type": "object", "properties": fields}, metadata)
    assert schema.field("closed").field("b") is None
    assert schema.field("kept").field("b") is ANY
    assert schema.field("embedded").field("metadata") is schema.field("metadata") is metadata
