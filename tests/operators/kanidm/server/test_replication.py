"""Who is told to trust whom, and what happens when a certificate no longer fits."""

from kubewright.kinds import PersistentVolumeClaim, Pod, Secret, Service, StatefulSet
from tests.operators.kanidm.server.node import certificate
from tests.operators.kanidm.server.site import DOMAIN, claim, groups
from tests.support import eventually

FIRST, SECOND, READER = "idm-main-0", "idm-main-1", "idm-edge-0"
PAIR = {"storage": claim(), "replicaGroups": groups(2)}
OUTSIDE = {"replicationHostnameTemplate": "R{replica_index}.{domain}"}


def ran(site, command):
    return sorted(pod for pod, each in site.node.commands if each == command)


async def test_writers_and_readers_are_introduced(site):
    readers = [{"name": "edge", "replicas": 2, "role": "read_only_replica"}]
    it = await site.start(storage=claim(), replicaGroups=readers + groups(2))
    node = site.node
    assert [each.state for each in it.status.replica_statuses] == ["ready"] * 4

    def link(pod, other, key):
        table = dict(node.trusts(pod, other))
        assert table.pop(key) == node.databases[other].certificate
        return tuple(table.values())

    assert link(FIRST, SECOND, "partner_cert") == ("mutual-pull", False)
    assert link(SECOND, FIRST, "partner_cert") == ("mutual-pull", True)
    assert link(FIRST, READER, "consumer_cert") == ("allow-pull",)
    assert link(READER, FIRST, "supplier_cert") == ("pull", True)
    assert link(READER, SECOND, "supplier_cert") == ("pull", False)
    assert list(node.peers(READER)) == [
        f"repl://{pod}.idm.{site.namespace}.svc.cluster.local:8444" for pod in (FIRST, SECOND)
    ]
    assert node.configs[READER]["role"] == "ReadOnlyReplica"
    assert ran(site, "recover-account admin") == [FIRST]
    await site.check_settled()

    await site.change(replicaGroups=groups(2))
    await site.gone(StatefulSet, "idm-edge")
    for name in (f"{READER}-cert", "idm-edge-server-config"):
        await site.gone(Secret, name)
    assert len(node.peers(FIRST)) == 1


async def test_the_service_is_headless_only_under_replication(site):
    await site.start(storage=claim())
    await site.change(**PAIR)
    assert (await site.get(Service, "idm")).get("spec.clusterIP") == "None"
    await site.change(replicaGroups=groups(1))
    assert (await site.get(Service, "idm")).get("spec.clusterIP") != "None"
    await site.gone(Secret, f"{FIRST}-cert")
    assert ran(site, "recover-account admin") == [FIRST]
    await site.change("PeersUnreachable", service={"type": "NodePort"}, **PAIR)


async def test_a_certificate_near_its_end_is_renewed(site):
    site.node.certificate_days = 29
    await site.start(**PAIR)
    assert ran(site, "renew-replication-certificate") == [FIRST, SECOND]
    assert site.node.trusts(FIRST, SECOND) and site.node.trusts(SECOND, FIRST)


async def test_new_host_names_get_services_and_new_certificates(site):
    await site.start(**PAIR)
    services = OUTSIDE | {"annotationsTemplate": {"dns": "{pod_name}.{domain}"}}
    await site.change(replicaGroups=groups(2, services=services))
    assert ran(site, "renew-replication-certificate") == [FIRST, SECOND]
    assert site.node.peers(FIRST) == {f"repl://r1.{DOMAIN}:8444": site.node.trusts(FIRST, SECOND)}
    service = await site.get(Service, SECOND)
    assert service.metadata.annotations["dns"] == f"{SECOND}.{DOMAIN}"
    assert service.get("spec.type") == "LoadBalancer"
    selected = await site.list(Pod, labels=service.get("spec.selector"))
    assert [each.name for each in selected] == [SECOND]
    await site.check_settled()


async def test_a_host_may_be_an_address_but_not_that_of_two_servers(site):
    def named(template):
        return groups(2, services={"replicationHostnameTemplate": template})

    await site.start(storage=claim(), replicaGroups=named("192.0.2.{replica_index}"))
    assert ran(site, "renew-replication-certificate") == []
    await site.change("InvalidHostnames", replicaGroups=named("192.0.2.1"))


async def test_an_external_node_is_trusted_once_its_certificate_is_there(site):
    node = {"name": "far", "hostname": "far.example.com", "port": 9444, "type": "pull"}
    node["certificate"] = {"name": "far", "key": "cert"}
    await site.add_tls()
    await site.add_kanidm(storage=claim(), externalReplicationNodes=[node])
    await site.comes_to("PeerCertificateMissing", "Secret far")
    theirs = certificate("far.example.com")
    await site.create(Secret("far", stringData={"cert": f"\ufeff{theirs}==\r\n"}))
    await site.comes_to()
    table = {"type": "pull", "supplier_cert": theirs, "automatic_refresh": False}
    assert site.node.peers(FIRST) == {"repl://far.example.com:9444": table}


async def test_servers_with_no_primary_say_that_they_differ(site):
    await site.add_tls()
    await site.add_kanidm(storage=claim(), replicaGroups=groups(2, primaryNode=False))
    await site.comes_to("DatabasesDiffer", "set primaryNode")
    await site.change(**PAIR)


async def lose_volume(site, pod):
    old = site.node.databases[pod]
    await site.remove(PersistentVolumeClaim, f"kanidm-data-{pod}")
    await site.gone(PersistentVolumeClaim, f"kanidm-data-{pod}")
    await site.run_again()  # with the server still up, and no claim to name its database by
    await site.remove(Pod, pod)
    await eventually(lambda: site.node.databases[pod] is not old)


async def test_an_emptied_replica_joins_again_but_an_emptied_primary_waits(site):
    await site.start(**PAIR)
    databases = site.node.databases
    domain = databases[FIRST].domain
    await lose_volume(site, SECOND)
    await eventually(lambda: databases[SECOND].domain == domain, 60)
    await site.comes_to()

    await lose_volume(site, FIRST)
    await site.comes_to("PrimaryReplaced", f"{FIRST}-cert")
    assert not site.node.trusts(SECOND, FIRST) and databases[SECOND].domain == domain
