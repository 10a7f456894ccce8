import random

from kubewright.runtime.controller.latest import LatestByKey


def test_it_gives_the_last_value_of_each_recent_key_and_never_a_wrong_one():
    chance, table, expected = random.Random(0), LatestByKey(1024), {}
    for n in range(20_000):
        key = f"uid-{chance.randrange(4000)}"
        table.put(key, n)
        expected[key] = n
    for key, n in expected.items():
        assert table.get(key) in ((n,) if n > 19_500 else (n, None))
    assert sum(table.get(key) is not None for key in expected) == 1024
    assert table.get("never put") is None


def test_a_key_that_is_put_again_and_again_pushes_no_other_out():
    table = LatestByKey(128)
    table.put("rare", "kept")
    for n in range(1000):
        table.put("frequent", n)
    assert (table.get("rare"), table.get("frequent")) == ("kept", 999)
