from kubewright.kube.openapi import pack, shape_of_schema, unpack


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def test_references_lists_and_combinations_are_resolved():
    definitions = {"Port": {"properties": {"port": {"type": "integer"}}}}
    schema = {
        "properties": {
            "ports": {"type": "array", "items": {"allOf": [ref("Port")]}},
            "labels": {"additionalProperties": {"type": "string"}},
            "lost": ref("Missing"),
        },
        "allOf": [{"properties": {"ports": {"items": {"properties": {"name": True}}}}}],
    }
    shape = shape_of_schema(schema, definitions)
    assert shape == {"ports": {"port": {}, "name": {}}, "labels": {}, "lost": {}}


def test_a_schema_that_contains_itself_is_cut():
    definitions = {"Node": {"properties": {"value": {}, "children": {"items": ref("Node")}}}}
    assert shape_of_schema(ref("Node"), definitions) == {"value": {}, "children": {}}


def test_a_subtree_is_kept_once_however_often_it_is_used():
    definitions = {
        str(level): {"properties": {side: {"allOf": [ref(level + 1)]} for side in "lr"}}
        for level in range(60)
    }
    packed = pack(shape_of_schema(ref(0), definitions))
    assert len(packed) == 61
    shape = unpack(packed)
    assert list(shape) == ["l", "r"]
    assert shape["l"] is shape["r"]
