"""Cached objects share their equal parts, and are compared by the fields that were read."""

import json
import random

from kubewright.model.fields import Fields
from kubewright.model.values.patches import same
from kubewright.runtime.cache.sharing import sharing
from kubewright.runtime.cache.tracking import differ


def drawn(draw, depth=3):
    if not depth or draw.random() < 0.3:
        return draw.choice([None, True, 1, 1.0, "1", "a"])
    if draw.random() < 0.3:
        return [drawn(draw, depth - 1) for _ in range(draw.randrange(2))]
    return {key: drawn(draw, depth - 1) for key in draw.sample("ab", draw.randrange(3))}


def random_object(draw):
    metadata = {"name": "a", "resourceVersion": str(draw.random()), "labels": drawn(draw, 1)}
    return {"metadata": metadata, "spec": drawn(draw)}


def test_sharing_changes_no_value_type_or_order():
    draw = random.Random(1)
    for _ in range(3000):
        obj = random_object(draw)
        text = json.dumps(obj)
        assert json.dumps(sharing(obj)) == text == json.dumps(obj)


def test_a_large_value_is_held_once_beside_values_that_differ():
    large = json.dumps("x" * 10**6)

    def copy(number):
        data = {"large": json.loads(large), "own": str(number)}
        return sharing({"metadata": {"name": str(number)}, "data": data})

    assert len({id(each["data"]["large"]) for each in list(map(copy, range(20)))}) == 1


def test_two_versions_differ_exactly_if_their_projections_do():
    draw, answers = random.Random(2), []
    for _ in range(3000):
        old, new = random_object(draw), random_object(draw)
        fields = Fields.of(draw.choice(["spec", "spec.a", "spec.a.b", "metadata.labels.a"]))
        a, b = map(fields.project, (old, new))
        del a["metadata"]["resourceVersion"], b["metadata"]["resourceVersion"]
        answers.append(differ(old, new, fields))
        assert answers[-1] != same(a, b), (old, new, fields)
    assert 100 < sum(answers) < 2900
