"""From the release of KANIDMD to that of KANIDMD_NEXT."""

from secrets import token_hex

import pytest

from tests.e2e.harness.programs import setting
from tests.e2e.kanidm.conftest import LOCKED_DOWN
from tests.e2e.kanidm.site import CLAIM, QUICKLY, Servers
from tests.support import wait_for

pytestmark = [
    pytest.mark.timeout(1200),
    pytest.mark.skipif(not setting("KANIDMD_NEXT"), reason="KANIDMD_NEXT does not name a kanidmd"),
]


def level_of(servers, pod):
    shown = servers.site.kubectl("exec", pod, "--", "kanidmd", "domain", "show")
    return int(shown.partition("domain_level")[2].split(":")[1].split()[0])


def test_replicas_are_migrated_with_their_data_and_go_on_replicating(site):
    servers, password = Servers(site, "ageing", 2, storage=CLAIM, env=QUICKLY), token_hex(16)
    servers.says()
    with servers.api() as api:
        api.add_person("veteran")
        api.set_password("veteran", password)
    admin, level = servers.password("admin"), level_of(servers, servers.pods[0])

    servers.edit(image=site.images.next_release)
    wait_for(
        lambda: site.images.next_release.endswith(servers.says()["status"]["version"]["imageTag"])
    )
    assert [level_of(servers, pod) for pod in servers.pods] == [level + 1] * 2
    assert servers.password("admin") == admin
    with servers.api(0) as first, servers.api(1) as second:
        second.add_person("newcomer")
        wait_for(lambda: first.has_person("newcomer"), 90)
        assert first.log_in("veteran", password)
        wait_for(lambda: second.log_in("veteran", password), 90)
    site.kubectl("delete", "kanidm", "ageing", "--timeout=1m")


def test_a_check_that_fails_blocks_the_next_release(site):
    servers = Servers(site, "unchecked", storage=CLAIM, **LOCKED_DOWN)
    servers.says()
    # Neither 1.10 nor 1.11 has a finding that it could report, so the check is kept from running.
    site.kubectl("exec", servers.pods[0], "--", "kanidmd", "domain", "upgrade-check")
    servers.on_volume("os.rename('/data/kanidmd.sock', '/data/hidden')", folder="/data")
    pods = servers.pod_uids()
    servers.edit(image=site.images.next_release)
    [ready] = (
        c for c in servers.says("UpgradeBlocked")["status"]["conditions"] if c["type"] == "Ready"
    )
    assert "upgrade-check` has not passed" in ready["message"] and servers.pod_uids() == pods

    servers.on_volume("os.rename('/data/hidden', '/data/kanidmd.sock')", folder="/data")
    servers.says()
    assert servers.pod_uids() != pods
    site.kubectl("delete", "kanidm", "unchecked", "--timeout=1m")
