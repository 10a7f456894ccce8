"""A bot's life with real pods: NATS, a backup to MinIO, restores and a bootstrap."""

import json

import pytest

from tests.e2e.pods import settled_pods
from tests.e2e.store import PARTS, Store
from tests.e2e.test_install import check_pods_are_well, helm_install
from tests.operators.eevee.world import NEVER, NIGHTLY, STORE, credential
from tests.support import apply, wait_for

PATIENCE = 180


@pytest.fixture
def bot(cluster, namespace, parts):
    helm_install(cluster, namespace, {"dynamic": {"enabled": False}, "eevee": {"enabled": True}})
    yield Bot(cluster, namespace)
    cluster.helm("uninstall", "kw", "-n", namespace)


class Bot:
    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace

    def kubectl(self, *arguments):
        return self.cluster.kubectl("--namespace", self.namespace, *arguments).stdout

    def get(self, *arguments):
        return self.cluster.get("--namespace", self.namespace, *arguments)

    def add(self, kind, name, spec, api="eevee.bot/v1"):
        manifest = {"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec}
        apply(self.cluster, manifest, namespace=self.namespace)

    def says(self, kind, name, reason, type="Ready"):
        """The condition's message, once it gives this reason for the present spec."""

        def said():
            obj = self.get(kind, name)
            conditions = obj.get("status", {}).get("conditions", [])
            found = next((each for each in conditions if each["type"] == type), {})
            assert found.get("reason") == reason, conditions
            assert found["observedGeneration"] == obj["metadata"]["generation"]
            return found

        return wait_for(said, PATIENCE).get("message")

    def add_store(self):
        store = Store(self.cluster, self.namespace)
        self.with_s3 = store.with_s3
        place = {"endpoint": store.endpoint, "bucket": "backups", "prefix": "prod"}
        access_id, access_key = map(credential, store.keys)
        keys = {"accessId": access_id, "accessKey": access_key}
        self.add("s3store", "store", place | keys | {"pathStyle": True})

    def add_module(self, name, spec):
        common = {"image": PARTS, "pullPolicy": "Never", "ipcConfig": "bus", "moduleName": "echo"}
        probe = {"httpGet": {"path": "/health", "port": 9000}, "periodSeconds": 1}
        common |= {"persistentVolumeClaim": {}, "readinessProbe": probe}
        self.add("botmodule", name, common | spec)

    def add_restore(self, name, **spec):
        common = {"botModule": {"name": "echo"}, "image": self.cluster.image, "cleanRestore": True}
        self.add("backuprestore", name, STORE | common | spec)

    def pod_of(self, module="echo"):
        """The name of its only pod, once that is ready, and so has reached NATS."""
        self.says("botmodule", module, "AvailableReplicas")
        selector = f"--selector=eevee.bot/module={module}"
        (only,) = settled_pods(self.cluster, self.namespace, 1, selector)
        assert only["status"]["containerStatuses"][0]["restartCount"] == 0
        return only["metadata"]["name"]

    def ask(self, name, *arguments):
        script = ["python3", "/usr/local/bin/bot.py"]
        return json.loads(self.kubectl("exec", name, "--", *script, *arguments))

    def found_at_start(self, name):
        return json.loads(self.kubectl("logs", name).partition("\n")[0])

    def back_up(self):
        """Lets the CronJob fire, and then no more. Returns the key of the latest backup."""
        schedule = STORE | {"image": self.cluster.image}
        self.add("backupschedule", "nightly", schedule | {"schedule": "* * * * *"})
        self.says("backupschedule", "nightly", "BackupSucceeded", "BackedUp")
        self.add("backupschedule", "nightly", schedule | {"schedule": NEVER})
        self.says("backupschedule", "nightly", "CronJobsCreated")
        wait_for(lambda: all(j["status"].get("succeeded") for j in self.get("jobs")["items"]), 90)
        return self.with_s3(
            'stored = s3.list_objects_v2(Bucket="backups")["Contents"]',
            'print(max(stored, key=lambda each: each["LastModified"])["Key"])',
        )

    def check_it_started_on(self, name, files):
        assert self.found_at_start(name) == files
        databases = self.ask(name, "databases")
        assert databases["quotes"] == ["ok", 100, 4950]
        soundness, rows, total = databases["busy"]
        assert (soundness, total) == ("ok", 0) and rows > 0


@pytest.mark.timeout(900)
def test_a_modules_data_survives_damage_and_starts_a_new_module(bot):
    managed = {"enabled": True, "image": PARTS}
    bot.add("ipcconfig", "bus", {"nats": {"managed": managed, "token": {"generate": True}}})
    bot.add_module("echo", NIGHTLY)
    bot.add_store()
    first = bot.pod_of()
    assert bot.ask(first, "greet", "wrong") == "-ERR 'Authorization Violation'"

    bot.ask(first, "write")
    written = bot.ask(first, "files")
    assert {"quotes.db", "quotes.db-wal", ".hidden", "latest", "notes/empty"} < set(written)
    key = bot.back_up()
    folder, _, archive = key.rpartition("/")
    assert folder == f"prod/{bot.namespace}/echo"
    assert bot.pod_of() == first

    bot.ask(first, "damage")
    damaged = bot.ask(first, "files")
    assert damaged != written
    bot.add_module("twin", {"bootstrapFromBackup": STORE})
    bot.says("botmodule", "twin", "Bootstrapped", "Bootstrapped")
    bot.check_it_started_on(bot.pod_of("twin"), written)

    bot.with_s3(
        f'whole = s3.get_object(Bucket="backups", Key="{key}")["Body"].read()',
        f's3.put_object(Bucket="backups", Key="{folder}/cut.tar.gz", Body=whole[:-20])',
    )
    bot.add_restore("broken", backupId="cut")
    assert "cut short" in bot.says("backuprestore", "broken", "Failed")
    second = bot.pod_of()
    assert second != first and bot.found_at_start(second) == damaged

    bot.add_restore("undo", backupId=archive.removesuffix(".tar.gz"))
    bot.says("backuprestore", "undo", "Succeeded")
    bot.check_it_started_on(bot.pod_of(), written)
    check_pods_are_well(bot.cluster, bot.namespace, 1)
