"""Scheduled backups."""

import json

import pytest

pytestmark = pytest.mark.timeout(900)


def test_backups_follow_the_schedule_and_old_ones_go(single):
    with single.api() as api:
        api.add_person("backed-up")
    single.keep_backup_with("backed-up", "kept.json.gz")
    seen, left = json.loads(
        single.on_volume("""if True:
            import glob, json
            seen = set()
            while len(seen) < 3 or len(left) > 2:
                seen.update(left := sorted(glob.glob("backup-*")))
                time.sleep(0.2)
            print(json.dumps([sorted(seen), left]))
        """)
    )
    assert left == seen[-2:]


def test_a_schedule_that_would_stop_the_server_is_not_rolled_out(single):
    pods, schedule = single.pod_uids(), single.says()["spec"]["backup"]["schedule"]
    single.edit(backup={"schedule": "0 2 * * 0"})
    single.says("InvalidSchedule")
    single.edit(backup={"schedule": schedule})
    single.says()
    assert single.pod_uids() == pods
