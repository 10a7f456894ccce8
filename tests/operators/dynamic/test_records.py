import random

from kubewright.model.kinds import Kind
from kubewright.model.objects import Ref
from kubewright.operators.dynamic.state.jobs import note_cached, note_job, result_of, store_result
from kubewright.operators.dynamic.state.records import Records


def contents(records):
    return {group: records.group(group) for group in records.groups("g")}


def test_groups_of_any_size_act_as_maps_and_copies_stay_apart():
    rng, records, expected = random.Random(1), Records(), {}
    for _ in range(2000):
        group, key = ("g", str(rng.randrange(5))), (rng.choice(["a", "é", "\ud800"]),)
        value = rng.choice([None, None, False, 0, "", ["x", True, [rng.random()]], {}, {"a": 1}])
        copied, before = records.copy(), contents(records)
        records.put(group, key, value)
        expected[group] = {
            k: v for k, v in (expected.get(group, {}) | {key: value}).items() if v is not None
        }
        assert repr(records.get(group, key)) == repr(value)
        assert contents(records) == {group: found for group, found in expected.items() if found}
        assert contents(copied) == before


async def test_a_lagging_cache_does_not_take_back_a_jobs_result():
    records, running = Records(), {"metadata": {"namespace": "a", "name": "j"}}
    ref = Ref.to(Kind("batch", "v1", "Job", "jobs"), running)
    note_job(records, ref, "digest", running)
    ended = running | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
    await store_result(records, ended)
    note_cached(records, ref, "digest", running)
    assert (result_of(records, ref, "digest"), result_of(records, ref, "other")) == ("Complete", "")
