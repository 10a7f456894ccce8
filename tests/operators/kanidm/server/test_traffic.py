"""A server gets no traffic until it has the domain's data."""

import asyncio
from contextlib import asynccontextmanager

from kubewright.kinds import Pod, Secret, Service
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.server import names
from tests.operators.kanidm.server.node import certificate
from tests.operators.kanidm.server.site import claim, groups
from tests.operators.kanidm.server.test_replication import FIRST, PAIR, SECOND, lose_volume
from tests.support import eventually


async def serves(site, *pods):
    async def selected():
        assert await site.node.served() == list(pods)
        return True

    await eventually(selected, 60)


@asynccontextmanager
async def serving_only(site, domain):
    """Fails if the Service is at any time seen to select a server that holds another domain."""

    async def watch():
        while True:
            for pod in await site.node.served():
                database = site.node.databases.get(pod)
                assert database and database.domain == domain, pod
            await asyncio.sleep(0.05)

    async with asyncio.TaskGroup() as group:
        watching = group.create_task(watch())
        yield
        watching.cancel()


async def test_an_added_or_emptied_server_is_kept_out_until_it_has_copied_the_domain(site):
    await site.start(storage=claim())
    node = site.node
    domain, node.can_replicate = node.databases[FIRST].domain, False
    async with serving_only(site, domain):
        await site.edit(Kanidm, "idm", spec=PAIR)
        await eventually(lambda: SECOND in node.databases and node.trusts(FIRST, SECOND), 60)
        it = await site.comes_to("Replicating", SECOND)
        await serves(site, FIRST)
        assert it.status.available_replicas <= 1 and it.status.domain_uuid == domain
        node.can_replicate = True
        await serves(site, FIRST, SECOND)
        await site.comes_to()
        await lose_volume(site, FIRST)
        await site.comes_to("PrimaryReplaced")
        await serves(site, SECOND)

        # Taking primaryNode away and giving it back does not make the empty database the model.
        await site.change("DatabasesDiffer", FIRST, replicaGroups=groups(2, primaryNode=False))
        await site.change("PrimaryReplaced", f"which {SECOND} has", **PAIR)
        await serves(site, SECOND)
    assert node.databases[SECOND].domain == domain


async def test_a_volume_that_is_emptied_under_its_claim_is_noticed(site):
    await site.start(**PAIR)
    node, domain = site.node, site.node.databases[FIRST].domain

    async def restart_emptied(pod):
        node.can_replicate = False
        await node.empty(pod)
        status = {"containerStatuses": [{"name": "kanidm", "restartCount": 1}]}
        await site.edit(Pod, pod, status=status)
        await serves(site, *{FIRST, SECOND} - {pod})
        node.can_replicate = True

    await restart_emptied(SECOND)
    await serves(site, FIRST, SECOND)
    await site.comes_to()
    await restart_emptied(FIRST)
    await site.comes_to("PrimaryReplaced", f"delete Secret {FIRST}-cert")
    assert node.databases[SECOND].domain == domain

    await site.remove(Secret, f"{FIRST}-cert")
    await eventually(lambda: node.databases[SECOND].domain != domain, 60)
    await serves(site, FIRST, SECOND)


async def test_a_new_primary_does_not_overwrite_the_server_that_has_the_data(site):
    old, new = {"name": "main", "replicas": 1}, {"name": "added", "replicas": 1}
    await site.create(Secret("idm-admin-passwords"))  # so that no login is tried
    await site.start(storage=claim(), replicaGroups=[old])
    async with serving_only(site, site.node.databases[FIRST].domain):
        await site.change("PrimaryReplaced", FIRST, replicaGroups=[*groups(**new), old])
        await site.change(replicaGroups=[new, *groups()])
        await site.change(replicaGroups=[*groups(**new), old])
        await serves(site, "idm-added-0", FIRST)


async def test_a_server_waits_for_the_external_node_that_it_is_to_copy(site):
    node = {"name": "far", "hostname": "far.example.com", "port": 8444, "automaticRefresh": True}
    node["certificate"] = {"name": "far", "key": "cert"}
    await site.create(Secret("far", stringData={"cert": certificate("far.example.com")}))
    await site.add_tls()
    await site.add_kanidm(
        storage=claim(), replicaGroups=groups(primaryNode=False), externalReplicationNodes=[node]
    )
    await site.comes_to("Replicating", "to show the domain's data")
    assert await site.node.served() == []
    site.node.databases[FIRST].domain = theirs = "00000000-0000-4000-8000-000000000000"
    assert (await site.comes_to()).status.domain_uuid == theirs
    await serves(site, FIRST)


async def test_an_upgrade_of_the_operator_restarts_no_server_and_takes_none_out(idle_site):
    site = idle_site
    async with site.running():
        await site.start(**PAIR)
    # As the first release left them.
    await site.edit(Service, "idm", spec={"selector": {names.SERVING: None}})
    await site.edit(Kanidm, "idm", status={"domainUuid": None, "domainSource": None})
    for pod in (FIRST, SECOND):
        marks = {"labels": {names.SERVING: None}, "annotations": {names.CHECKED: None}}
        await site.edit(Pod, pod, metadata=marks)
        await site.edit(Secret, f"{pod}-cert", metadata={"annotations": {names.DOMAIN: None}})
    pods, before = await site.pod_uids(), len(site.writes())
    async with site.running():
        await site.until(Service, "idm", lambda each: names.SERVING in each["spec"]["selector"])
        await site.check_settled()
    written = [each.resource for each in site.writes()[before:]]
    order = [each for each in written if each in ("pods", "services", "statefulsets")]
    assert order == ["pods", "pods", "services"]
    assert (await site.pod_uids(), await site.node.served()) == (pods, [FIRST, SECOND])


async def test_a_read_only_replica_is_reached_only_through_a_service_of_its_own(site):
    reader = {"name": "edge", "replicas": 1, "role": "read_only_replica"}
    await site.start(storage=claim(), replicaGroups=[*groups(), reader])
    await serves(site, FIRST)
    assert await site.node.served("idm-read-only") == ["idm-edge-0"]
    assert (await site.comes_to()).status.available_replicas == 2
    await site.check_settled()

    await site.change(replicaGroups=[*groups(), reader | {"role": "write_replica"}])
    await serves(site, "idm-edge-0", FIRST)
    assert await site.names(Service) == ["idm"]


async def test_a_lone_servers_role_is_in_its_file_unless_it_is_the_default(site):
    await site.start(storage=claim())
    assert site.node.configs[FIRST] == {}
    await site.change(replicaGroups=groups(role="write_replica_no_ui"))
    assert site.node.configs[FIRST] == {"version": "2", "role": "WriteReplicaNoUI"}
