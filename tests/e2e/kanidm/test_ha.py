"""Servers that replicate."""

import re

import pytest

from tests.e2e.kanidm.site import PATIENCE, QUICKLY, Servers
from tests.support import wait_for

pytestmark = pytest.mark.timeout(900)

CLAIM_OF_1GI = {"volumeClaimTemplate": {"spec": {"resources": {"requests": {"storage": "1Gi"}}}}}


def endpoints_of(site, service):
    slices = site.get("endpointslices", f"--selector=kubernetes.io/service-name={service}")
    found = (each for one in slices["items"] for each in one["endpoints"] or ())
    return {each["targetRef"]["name"] for each in found if each["conditions"]["ready"]}


def check_it_is_kept_out_until_it_has_the_domain(site, name, pod, service=None):
    was_kept_out = False

    def is_an_endpoint():
        nonlocal was_kept_out
        states = site.kubectl("get", "pods", "--no-headers")
        found = pod in endpoints_of(site, service or name)
        was_kept_out |= not found and bool(re.search(rf"^{pod} +1/1 +Running", states, re.M))
        return found

    wait_for(is_an_endpoint, PATIENCE)
    domain = site.get("kanidm", name)["status"]["domainUuid"]
    assert domain in site.kubectl("exec", pod, "--", "kanidmd", "domain", "show")
    assert was_kept_out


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
    servers = Servers(site, "grown", ldapPortName="ldaps")
    [writer] = servers.says()["spec"]["replicaGroups"]
    with servers.api() as api:
        api.add_person("from-the-start")
    reader = {"name": "edge", "replicas": 1, "role": "read_only_replica"}
    servers.edit(replicaGroups=[reader, writer], env=QUICKLY, storage=CLAIM_OF_1GI)
    check_it_is_kept_out_until_it_has_the_domain(site, "grown", "grown-edge-0", "grown-read-only")
    servers.says()
    assert endpoints_of(site, "grown") == {"grown-default-0"}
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
        # Why it is kept out of the Service: it takes a write, and tells no writer.
        second.add_person("on-the-reader")
        first.add_person("later-still")
        wait_for(lambda: second.has_person("later-still"), 90)
        assert not first.has_person("on-the-reader")
    site.kubectl("delete", "kanidm", "grown", "--timeout=1m")


def test_a_server_that_comes_back_empty_is_kept_out_until_it_has_copied_the_domain(site, pair):
    with pair.api(0) as first:
        first.add_person("before-the-loss")
    site.kubectl("delete", "pvc", f"kanidm-data-{pair.pods[1]}", "--wait=false")
    site.kubectl("delete", "pod", pair.pods[1])
    check_it_is_kept_out_until_it_has_the_domain(site, "pair", pair.pods[1])
    pair.says()
    with pair.api(1) as second:
        assert second.has_person("before-the-loss")
