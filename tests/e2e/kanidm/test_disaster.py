"""Backups in S3, and coming back from them."""

from contextlib import contextmanager
from secrets import token_hex

import pytest
import yaml

from tests.e2e.kanidm.conftest import LOCKED_DOWN, new_site
from tests.e2e.kanidm.site import CLAIM, PATIENCE, Servers
from tests.e2e.store import Store
from tests.manual.pages import blocks
from tests.support import wait_for

pytestmark = pytest.mark.timeout(1200)

DOMAIN = {"domain": "idm.example.com", "origin": "https://idm.example.com"}
PASSWORD = token_hex(16)


def backed_up(site, store, **spec):
    names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    site.add("Secret", "s3", "v1", stringData=dict(zip(names, store.keys.values(), strict=True)))
    [shown] = map(yaml.safe_load, blocks("kanidm-s3.md", "yaml"))
    s3 = shown["backup"]["s3"] | {"endpoint": store.endpoint, "pathStyle": True}
    backup = {"schedule": "*/15 * * * * *", "versions": 2, "s3": s3}
    servers = Servers(site, "my-idm", storage=CLAIM, backup=backup, **DOMAIN, **spec)
    servers.says()
    return servers


def next_copy(servers):
    """The name of a backup that is begun after this call, once the bucket has it."""
    seen = []

    def third():
        latest = servers.site.get("kanidm", "my-idm")["status"]["backup"].get("latest")
        seen.extend({latest} - set(seen))
        return len(seen) >= 3 and latest

    return wait_for(third, PATIENCE)


def test_a_kanidm_comes_back_after_its_namespace_and_volume_were_deleted(
    cluster, operator, images, namespace, parts, tmp_path_factory
):
    def another_site():
        return contextmanager(new_site)(cluster, images, tmp_path_factory.mktemp("site"))

    store = Store(cluster, namespace)
    with another_site() as site:
        servers = backed_up(site, store)
        with servers.api() as api:
            api.add_person("survivor")
            api.set_password("survivor", PASSWORD)
        file = next_copy(servers)
        [volume] = (each["spec"]["volumeName"] for each in site.get("pvc")["items"])
    cluster.kubectl("wait", "--for=delete", f"pv/{volume}", "--timeout=2m")

    with another_site() as site:
        servers = backed_up(site, store, **LOCKED_DOWN)
        with servers.api(user=None) as api:
            assert not api.log_in("survivor", PASSWORD)
        next_copy(servers)  # of the new and empty database, which must displace none
        servers.restore("typo", "backup.json.gz", "s3")
        assert "its newest are" in site.says("kanidmrestore", "typo", "Failed")["status"]["message"]
        [restore] = blocks("kanidm-s3.md", "sh")
        cluster.shell(restore, site.namespace, tmp_path_factory.mktemp("shell"), FILE=file)
        servers.says()
        with servers.api() as api:
            assert api.log_in("survivor", PASSWORD)

        pods = servers.pod_uids()
        cluster.kubectl("delete", "service", "minio", "--namespace", namespace)
        assert "cannot reach" in servers.says("BackupCopyFailed")["status"]["backup"]["failure"]
        with servers.api() as api:
            assert api.has_person("survivor") and servers.pod_uids() == pods
