"""Many rules that write the same objects."""

import pytest

from tests.operators.dynamic.lab import WRITES
from tests.support import eventually

RULES, OBJECTS = 10, 6


@pytest.mark.parametrize(
    "query",
    [
        'KEEP self.metadata.labels.rule%d = "yes"',
        'KEEP self.metadata.labels["example.dev/rule%d"] = "yes"',
        'KEEP self.metadata.labels["rule" + %d] = "yes"',
        'SET self.metadata.labels.rule%d = "yes"',
    ],
    ids=["KEEP", "KEEP by subscript", "KEEP by a computed key", "SET"],
)
async def test_rules_that_each_write_their_own_label_need_one_request_for_each(lab, query):
    await lab.stop()
    names = [f"s{number}" for number in range(OBJECTS)]
    for name in names:
        await lab.create("secret", name)
    for number in range(RULES):
        spec = {"namespace": lab.namespace, "resourceKind": "secrets", "reconcile": query % number}
        await lab.create("dynamicoperator", f"rule{number}", spec=spec)
    await lab.start()

    async def written():
        found = [await lab.get("secret", name) for name in names]
        return all(len(each["metadata"].get("labels", ())) == RULES for each in found)

    await eventually(written, timeout=60)
    await lab.at_rest()
    assert len(lab.requests("get", *WRITES, resource="secrets")) == RULES * OBJECTS
    assert len(lab.requests("list", resource="secrets")) <= RULES
    for number in range(RULES):
        # The first run, one when the object gets its first label, and one after its own write.
        assert (await lab.runs(OBJECTS, f"rule{number}"))["runs"] <= 3 * OBJECTS
