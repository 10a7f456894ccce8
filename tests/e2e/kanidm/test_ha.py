"""Servers that replicate."""

import pytest

from tests.e2e.kanidm.site import CLAIM, QUICKLY, Servers
from tests.support import wait_for

pytestmark = pytest.mark.timeout(900)


def test_a_person_made_on_one_replica_appears_on_the_other(site, pair):
    assert [each["state"] for each in pair.says()["status"]["replicaStatuses"]] == ["ready"] * 2
    files = site.secret("pair-default-server-config")
    for own, other in (pair.pods, pair.pods[::-1]):
        assert site.secret(f"{other}-cert")["tls.der.b64url"] in files[f"{own}.toml"]

    with pair.api(0) as first, pair.api(1) as second:
        first.add_person("made-on-first")
        second.add_person("made-on-second")
        wait_for(lambda: second.has_person("made-on-first"), 90)
        wait_for(lambda: first.has_person("made-on-second"), 90)


def test_a_server_gains_a_reader_and_then_another_host_name(site):
    servers = Servers(site, "grown", storage=CLAIM, ldapPortName="ldaps")
    [writer] = servers.says()["spec"]["replicaGroups"]
    with servers.api() as api:
        api.add_person("from-the-start")
    reader = {"name": "edge", "replicas": 1, "role": "read_only_replica"}
    servers.edit(replicaGroups=[reader, writer], env=QUICKLY)
    servers.says()
    servers.pods.append("grown-edge-0")
    certificate = site.secret("grown-default-0-cert")

    services = {"replicationHostnameTemplate": site.host("{pod_name}")}
    servers.edit(replicaGroups=[reader, writer | {"services": services}])
    servers.says()
    assert site.secret("grown-default-0-cert") != certificate
    with servers.api(0) as first, servers.api(1) as second:
        first.add_person("after-renewal")
        wait_for(lambda: second.has_person("after-renewal"), 90)
        assert second.has_person("from-the-start")
    site.kubectl("delete", "kanidm", "grown", "--timeout=1m")
