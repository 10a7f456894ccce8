"""A server's life: its first passwords, a new certificate and a new release."""

import re
import ssl
from contextlib import suppress
from secrets import token_hex

import pytest

from kubewright.sandbox.credentials import Authority
from tests.e2e.kanidm.conftest import LOCKED_DOWN
from tests.e2e.kanidm.site import PATIENCE, Servers
from tests.e2e.pods import settled_pods
from tests.manual.pages import blocks
from tests.support import wait_for

pytestmark = pytest.mark.timeout(900)


def check_passwords_work(servers):
    with servers.api(user=None) as api:
        for user in ("admin", "idm_admin"):
            assert api.log_in(user, servers.password(user))


def test_it_becomes_available_with_working_passwords(single):
    status = single.says()["status"]
    assert {each["type"]: each["status"] for each in status["conditions"]} == {
        "Ready": "True",
        "Available": "True",
        "Initialized": "True",
        "Progressing": "False",
        "ReplicaFailure": "False",
    }
    assert (status["replicaColumn"], status["secretName"]) == ("1/1", "single-admin-passwords")
    assert status["version"] == {
        "imageTag": single.site.images.server.rpartition(":")[2],
        "compatibilityResult": "compatible",
        "upgradeCheckResult": "passed",
    }
    check_passwords_work(single)


def test_a_settled_pass_changes_nothing(cluster, operator, single):
    [pod] = settled_pods(cluster, operator, 1)
    path = f"/api/v1/namespaces/{operator}/pods/{pod['metadata']['name']}:8080/proxy/metrics"

    def runs():
        """How many have ended, and how many of those wrote, ran a program or called for change."""
        text = cluster.kubectl("get", "--raw", path).stdout
        series = r'kubewright_reconciles{}_total{{.*reconciler="kanidms.kaniop.rs".*}} (\S+)'
        return [sum(map(float, re.findall(series.format(k), text))) for k in ("", "_changing")]

    def run_again():
        ended, _ = runs()
        single.site.kubectl("annotate", "kanidm", "--all", "--overwrite", f"poke={token_hex(4)}")
        return wait_for(lambda: (now := runs())[0] > ended and now, 60)

    _, changing = run_again()
    assert changing > 0
    assert [run_again()[1] for _ in range(3)] == [changing] * 3


def test_lost_passwords_are_recovered(single):
    before = single.password("admin")
    single.site.kubectl("delete", "secret", "single-admin-passwords")
    check_passwords_work(single)
    with single.api(user=None) as api:
        assert not api.log_in("admin", before)


def test_a_renewed_certificate_is_served(single, tmp_path):
    pods, password = single.pod_uids(), single.password("admin")
    single.renew_certificate(Authority(tmp_path / "renewed"))
    single.says("RollingOut")
    single.says()
    assert single.pod_uids() != pods and single.password("admin") == password
    check_passwords_work(single)


def test_only_the_next_release_follows_and_an_empty_database_gets_new_passwords(site):
    servers = Servers(site, "scratch", storage={"emptyDir": {}})
    servers.says()
    pods, password = servers.pod_uids(), servers.password("admin")
    servers.edit(image=site.images.previous_release)
    servers.says("UpgradeBlocked")
    assert servers.pod_uids() == pods
    if ":1.12." in site.images.next_release:
        site.kubectl("delete", "kanidm", "scratch", "--timeout=1m")
        pytest.skip("no supported release follows this one")

    servers.edit(image=site.images.next_release)
    wait_for(lambda: servers.password("admin") != password, PATIENCE)
    assert site.images.next_release.endswith(servers.says()["status"]["version"]["imageTag"])
    check_passwords_work(servers)
    site.kubectl("delete", "kanidm", "scratch", "--timeout=1m")


def test_a_server_with_no_claim_keeps_running_and_is_moved_to_one_whole(site, tmp_path):
    # With emptyDir, the StatefulSet is the one that 0.1.0 made for a Kanidm with no storage.
    servers = Servers(site, "my-idm", storage={"emptyDir": {}}, **LOCKED_DOWN)
    servers.says()
    servers.edit(storage=None)
    servers.says("DatabaseNotOnClaim")
    pods, password = servers.pod_uids(), servers.password("admin")
    with servers.api() as api:
        api.add_person("kept")
    reload, move = (each for each in blocks("kanidm.md", "sh") if "kanidmd scripting" in each)
    servers.renew_certificate(Authority(tmp_path / "renewed"))

    def serves_the_new_certificate():
        site.cluster.shell(reload, site.namespace, tmp_path)
        with servers.api(user=None) as api, suppress(ssl.SSLError):
            return api.call("GET", "/status")

    wait_for(serves_the_new_certificate, PATIENCE)
    assert servers.pod_uids() == pods

    site.cluster.shell(move, site.namespace, tmp_path)
    servers.says()
    assert servers.pod_uids() != pods
    assert site.get("pvc", "kanidm-data-my-idm-default-0")["status"]["phase"] == "Bound"
    assert servers.password("admin") == password
    with servers.api() as api:
        assert api.has_person("kept")
    site.kubectl("delete", "kanidm", "my-idm", "--timeout=1m")


def test_a_lone_server_with_no_ui_serves_none(site):
    group = {"name": "default", "replicas": 1, "role": "write_replica_no_ui"}
    servers = Servers(site, "bare", storage={"emptyDir": {}}, replicaGroups=[group])
    servers.says()
    with servers.api() as api:
        assert api.send("GET", "/ui/login").status == 404
    site.kubectl("delete", "kanidm", "bare", "--timeout=1m")
