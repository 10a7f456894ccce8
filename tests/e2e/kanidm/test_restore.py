"""A restore of two replicas."""

import pytest

from tests.support import wait_for

pytestmark = pytest.mark.timeout(1200)


def test_a_backup_is_restored_to_every_replica(site, pair):
    with pair.api(0) as first:
        first.add_person("before-backup")
    pair.keep_backup_with("before-backup", "chosen.json.gz")
    # The backup now has passwords that nobody knows.
    site.kubectl("delete", "secret", "pair-admin-passwords")
    with pair.api(0) as first, pair.api(1) as second:
        first.call("DELETE", "/v1/person/before-backup")
        second.add_person("after-backup")
        wait_for(lambda: first.has_person("after-backup"), 90)

    pair.restore("undo", "chosen.json.gz")
    site.says("kanidmrestore", "undo", "Completed")
    assert "kanidm.kaniop.rs/restore-in-progress" not in pair.says()["metadata"]["annotations"]
    with pair.api(0, "admin"), pair.api(0) as first, pair.api(1) as second:
        for api in (first, second):
            assert api.has_person("before-backup") and not api.has_person("after-backup")
        second.add_person("after-restore")
        wait_for(lambda: first.has_person("after-restore"), 90)
