"""StatefulSets: what they hold, when they roll, and which changes are refused."""

from datetime import timedelta

import pytest

from kubewright.kinds import Pod, Secret, Service, StatefulSet
from kubewright.operators.kanidm.api.server import RESTORE_IN_PROGRESS, Kanidm
from kubewright.operators.kanidm.server import status
from tests.operators.kanidm.server.site import DOMAIN, IMAGE, LABELS, claim, groups
from tests.support import eventually

IN_GROUP = LABELS | {"kanidm.kaniop.rs/replica-group": "main"}
BACKUP = {"storage": claim(), "backup": {"schedule": "0 2 * * Sun"}}


def conditions(kanidm):
    return {each.type: each.status for each in kanidm.status.conditions}


async def test_one_server_has_the_names_that_kaniop_gives(site):
    it = await site.start(ldapPortName="ldaps", env=[{"name": "KANIDM_DOMAIN", "value": "loses"}])
    assert it.metadata.finalizers == ["kanidms.kaniop.rs/finalizer"]
    assert (it.status.replica_column, it.status.secret_name) == ("1/1", "idm-admin-passwords")
    assert conditions(it) == {
        **dict.fromkeys(("Ready", "Available", "Initialized"), "True"),
        **dict.fromkeys(("Progressing", "ReplicaFailure"), "False"),
    }
    made = await site.get(StatefulSet, "idm-main")
    assert made.is_owned_by(it) and made.get("spec.serviceName") == "idm"
    assert made.metadata.labels == made.get("spec.selector.matchLabels") == IN_GROUP
    [server] = made.get("spec.template.spec.containers")
    assert (server["image"], server["command"]) == (IMAGE, ["kanidmd", "server"])
    assert {each["name"].removeprefix("KANIDM_"): each["value"] for each in server["env"]} == {
        "DOMAIN": DOMAIN,
        "ORIGIN": f"https://{DOMAIN}",
        "DB_PATH": "/data/kanidm.db",
        "TLS_CHAIN": "/etc/kanidm/tls/tls.crt",
        "TLS_KEY": "/etc/kanidm/tls/tls.key",
        "BINDADDRESS": "0.0.0.0:8443",
        "LDAPBINDADDRESS": "0.0.0.0:3636",
        "ROLE": "write_replica",
        "LOG_LEVEL": "info",
    }
    service = await site.get(Service, "idm")
    assert service.get("spec.selector") == LABELS and service.get("spec.clusterIP") != "None"
    assert {p["name"]: p["port"] for p in service.get("spec.ports")} == {
        "https": 8443,
        "ldaps": 3636,
    }
    await site.check_settled()


async def test_what_is_passed_through_reaches_the_pod_and_settles(site):
    sidecar = {"name": "sidecar", "image": "sidecar"}
    passed = {
        "securityContext": {"runAsUser": 389, "fsGroup": 389},
        "hostNetwork": True,
        "hostAliases": [{"ip": "192.0.2.1", "hostnames": ["peer"]}],
        "dnsConfig": {"options": [{"name": "ndots", "value": "2"}]},
        "automountServiceAccountToken": False,
    }
    placed = {"nodeSelector": {"disk": "ssd"}, "tolerations": [{"operator": "Exists"}]}
    await site.start(
        **passed,
        ipFamily="ipv6",
        storage=claim("1024Mi"),
        replicaGroups=groups(**placed, resources={"requests": {"cpu": "0.5"}}),
        containers=[sidecar, {"name": "kanidm", "livenessProbe": {"periodSeconds": 99}}],
        initContainers=[{"name": "kanidm-generate-replication-config", "securityContext": {}}],
        volumes=[{"name": "extra", "emptyDir": {}}],
        volumeMounts=[{"name": "extra", "mountPath": "/extra"}],
    )
    pod = (await site.template())["spec"]
    assert pod | passed | placed == pod and pod["dnsPolicy"] == "ClusterFirstWithHostNet"
    server, other = pod["containers"]
    assert other | sidecar == other and "initContainers" not in pod
    assert server["resources"] == {"requests": {"cpu": "500m"}}
    assert server["livenessProbe"]["periodSeconds"] == 99
    assert server["livenessProbe"]["httpGet"]["path"] == "/status"
    assert {"name": "KANIDM_BINDADDRESS", "value": "[::]:8443"} in server["env"]
    assert {"name": "extra", "mountPath": "/extra"} in server["volumeMounts"]
    await site.check_settled()


async def test_a_restarted_operator_writes_nothing(idle_site):
    site = idle_site
    async with site.running():
        await site.start(replicaGroups=groups(2), ingress={}, **BACKUP)
        await site.run_again()
    writes, commands = site.writes(), list(site.node.commands)
    async with site.running():
        await site.run_again()
    assert (site.writes(), site.node.commands) == (writes, commands)


async def test_drift_is_repaired(site):
    await site.start(storage=claim())
    await site.edit(StatefulSet, "idm-main", spec={"replicas": 3})
    await site.until(StatefulSet, "idm-main", lambda each: each.get("spec.replicas") == 1)
    gone = await site.get(Service, "idm")
    await site.remove(Service, "idm")
    await site.until(Service, "idm", lambda each: each.metadata.uid != gone.metadata.uid)


async def test_pods_roll_when_the_certificate_changes_and_only_then(site):
    await site.add_kanidm(storage=claim(), ingress={"tlsSecretName": "shared"})
    await site.comes_to("TlsSecretNotFound", "shared")
    await site.add_tls("shared")
    await site.comes_to()
    first = await site.pod_uids()
    await site.edit(Secret, "shared", metadata={"labels": {"only": "metadata"}})
    await site.edit(Secret, "shared", data={"tls.key": None})
    await site.comes_to("TlsSecretInvalid")
    assert await site.pod_uids() == first

    await site.edit(Secret, "shared", stringData={"tls.key": "renewed"})

    async def rolled():
        return await site.pod_uids() not in ([], first)

    await eventually(rolled)
    await site.comes_to()


async def test_only_the_primary_takes_backups(site):
    others = [{"name": "edge", "replicas": 1, "role": "read_only_replica"}]
    await site.start(replicaGroups=others + groups(2), **BACKUP)
    assert {pod: each.get("online_backup") for pod, each in site.node.configs.items()} == {
        "idm-main-0": {"path": "/data/backups", "schedule": "0 2 * * Sun", "versions": 7},
        "idm-main-1": None,
        "idm-edge-0": None,
    }


async def test_settings_that_would_stop_the_server_are_not_rolled_out(site):
    await site.start(**BACKUP)
    before = await site.template()
    await site.change("InvalidSchedule", "1 is Sunday", backup={"schedule": "0 2 * * 0"})
    await site.change("InvalidOrigin", DOMAIN, origin=f"https://not{DOMAIN}", **BACKUP)
    it = await site.change("Invalid", "containers[1]", origin=None, containers=[{"name": "NO"}])
    assert await site.template() == before and conditions(it)["Available"] == "True"


@pytest.mark.parametrize(
    ("first", "then", "reason"),
    [
        (claim(), claim("2Gi"), "StorageChanged"),
        (claim(), {"emptyDir": {}}, "StorageChanged"),
        ({"emptyDir": {}}, claim(), "DatabaseNotOnClaim"),
    ],
)
async def test_storage_that_cannot_change_is_kept(site, first, then, reason):
    await site.start(storage=first)
    before = await site.get(StatefulSet, "idm-main")
    await site.change(reason, storage=dict.fromkeys(first) | then)
    after = await site.get(StatefulSet, "idm-main")
    assert (after.metadata.uid, after["spec"]) == (before.metadata.uid, before["spec"])


async def test_a_pod_that_cannot_start_is_reported(site):
    site.node.broken_images.add(IMAGE)
    await site.add_tls()
    await site.add_kanidm()
    it = await site.comes_to("ReplicaFailure", "idm-main-0 is in ImagePullBackOff")
    assert (conditions(it)["ReplicaFailure"], conditions(it)["Available"]) == ("True", "False")
    await site.change(image="kanidm/server:1.9.0")


async def test_a_pod_with_no_node_is_reported_after_a_while(site, monkeypatch):
    await site.start(storage=claim())
    said = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "full"}
    await site.edit(Pod, "idm-main-0", status={"conditions": [said]})
    await site.comes_to("RollingOut")
    monkeypatch.setattr(status, "_TIME_TO_SCHEDULE", timedelta(0))
    await site.run_again()
    await site.comes_to("ReplicaFailure", "cannot be scheduled: full")


async def test_nothing_is_touched_while_a_restore_holds_it(site):
    await site.start(storage=claim())
    await site.edit(Kanidm, "idm", metadata={"annotations": {RESTORE_IN_PROGRESS: "some-uid"}})
    assert conditions(await site.comes_to("Restoring"))["Progressing"] == "True"
    writes, commands = len(site.writes()), list(site.node.commands)
    await site.edit(StatefulSet, "idm-main", spec={"replicas": 0})
    await site.remove(Secret, "idm-admin-passwords")
    await site.gone(Pod, "idm-main-0")
    await site.change("Restoring", ingress={})
    made = {(each.resource, each.subresource) for each in site.writes()[writes:]}
    assert made <= {("kanidms", "status"), ("events", "")} and site.node.commands == commands

    await site.edit(Kanidm, "idm", metadata={"annotations": {RESTORE_IN_PROGRESS: None}})
    assert conditions(await site.comes_to())["Progressing"] == "False"


async def test_it_scales_to_zero_and_is_deleted_with_its_children(site):
    await site.start(**BACKUP)
    await site.change("ScaledToZero", replicaGroups=groups(0))
    await site.check_settled()
    await site.remove(Kanidm, "idm")
    for kind, name in ((Kanidm, "idm"), (StatefulSet, "idm-main"), (Secret, "idm-admin-passwords")):
        await site.gone(kind, name)
    assert await site.get(Secret, "idm-tls")


async def test_someone_elses_objects_are_left_alone(site):
    theirs = await site.create(Service("idm", labels=LABELS, spec={"ports": [{"port": 80}]}))
    await site.add_tls()
    await site.add_kanidm()
    await site.comes_to("NameTaken")
    assert (await site.get(Service, "idm")).to_dict() == theirs.to_dict()
