"""Restores that must not begin."""

import pytest

pytestmark = pytest.mark.timeout(900)


@pytest.mark.parametrize("fault", ["missing", "damaged"])
def test_a_bad_backup_leaves_the_server_running(site, single, fault):
    pods, file = single.pod_uids(), f"{fault}.json.gz"
    if fault == "damaged":
        single.on_volume(f"open({file!r}, 'wb').write(gzip.compress(b'[' * 1000)[:-9])")
    single.restore(fault, file)
    status = site.says("kanidmrestore", fault, "Failed")["status"]
    assert f"the backup is {fault}" in status["message"]
    assert not status["databaseMutationStarted"]
    single.says()
    assert single.pod_uids() == pods
