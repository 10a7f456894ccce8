import gc
import json
import random
from typing import is_typeddict

from kubewright.kube.decoding import decode_objects
from kubewright.model.fields import Fields
from kubewright.model.values.patches import same

KEYS = ["a", "b", "metadata", "name", "x.y/z", "", 'q"\\', "<é>", "__class__", "class", "\n"]
SCALARS = [None, True, False, 0, 1, -(2**63), 2**70, 1.0, 2.5, "", "text", "é<\n"]


def value(rng, depth, nested_lists):
    roll = rng.random()
    if depth == 0 or roll < 0.2:
        return rng.choice(SCALARS)
    if roll < 0.4:
        make = value if nested_lists else mapping
        return [make(rng, depth - 1, nested_lists) for _ in range(rng.randrange(3))]
    return mapping(rng, depth, nested_lists)


def mapping(rng, depth, nested_lists):
    keys = rng.sample(KEYS, rng.randrange(7) if depth else 0)
    return {key: value(rng, depth - 1, nested_lists) for key in keys}


def tree(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice([None, {}])
    return {key: tree(rng, depth - 1) for key in rng.sample(KEYS, rng.randrange(1, 5))}


def test_decoding_some_fields_equals_projecting_the_whole():
    rng = random.Random(1)
    for _ in range(400):
        fields = Fields(tree(rng, 3))
        objects = [mapping(rng, 4, rng.random() < 0.3) for _ in range(8)]
        for obj in objects:
            text = json.dumps(obj, ensure_ascii=rng.random() < 0.5).encode()
            assert same(decode_objects(text, fields), fields.project(obj)), (fields, obj)
        together = decode_objects(json.dumps(objects).encode(), fields)
        assert same(together, [fields.project(obj) for obj in objects])


def test_the_longest_path_that_a_query_can_name_is_decoded():
    obj = "end"
    for _ in range(500):
        obj = {"a": obj, "b": 1}
    fields = Fields.of(["a"] * 200)
    assert decode_objects(json.dumps(obj).encode(), fields) == fields.project(obj)


def test_fields_that_were_read_long_ago_leave_no_types_behind():
    def types_after(reads):
        for n in reads:
            decode_objects(b"{}", Fields.of(f"metadata.labels.once{n}"))
        gc.collect()
        return sum(map(is_typeddict, dict.__subclasses__()))

    left = [types_after(range(start, start + 20)) for start in range(0, 100, 20)]
    assert max(left) <= left[0]
