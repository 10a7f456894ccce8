"""What the operator takes for Kanidm's own account policies, beside a new server's."""

import pytest

from kubewright.operators.kanidm.api.identities import AccountPolicy
from kubewright.operators.kanidm.identities.groups import BUILT_IN_POLICIES, stated_rules
from tests.operators.kanidm.admin import admin_of
from tests.operators.kanidm.kanidmd import PROGRAM, running_kanidmd


@pytest.mark.skipif(not PROGRAM, reason="KANIDMD does not name a kanidmd")
async def test_they_are_those_of_every_built_in_group(servers, tmp_path):
    with running_kanidmd(tmp_path) as server:
        async with admin_of(server) as admin:
            groups = await admin.session.call("list groups", "GET", "/v1/group")
    rules = stated_rules(AccountPolicy())
    found = {
        group["attrs"]["name"][0]: policy
        for group in groups
        if (policy := {key: group["attrs"][key][0] for key in rules.keys() & group["attrs"].keys()})
    }
    assert found == BUILT_IN_POLICIES
