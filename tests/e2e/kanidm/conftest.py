import os
from pathlib import Path
from unittest.mock import patch

import pytest

from kubewright.sandbox.credentials import Authority
from tests.e2e.conftest import ENVIRONMENT
from tests.e2e.harness.programs import setting
from tests.e2e.kanidm import packing
from tests.e2e.kanidm.site import CLAIM, QUICKLY, Servers, Site
from tests.e2e.test_install import check_pods_are_well, helm_install

VALUES = {
    "dynamic": {"enabled": False},
    "kanidm": {"enabled": True, "idmReconcileIntervalSeconds": 10},
    "metrics": {"secure": False},
}
LOCKED_DOWN = {
    "securityContext": {"runAsUser": 389, "runAsGroup": 389, "fsGroup": 389},
    "containers": [{"name": "kanidm", "securityContext": {"readOnlyRootFilesystem": True}}],
}
BACKED_UP = {"storage": CLAIM, "backup": {"schedule": "*/10 * * * * * *", "versions": 2}}


@pytest.fixture(scope="package")
def relay_authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("relay") / "relay")


@pytest.fixture(scope="package")
def images(relay_authority, tmp_path_factory):
    if not setting("KANIDMD"):
        pytest.skip("KANIDMD does not name a kanidmd")
    if setting("E2E_IMAGE"):
        pytest.skip("it loads images of its own, which takes the private cluster or Kind")
    kanidmd, folder = Path(setting("KANIDMD")).resolve(), tmp_path_factory.mktemp("images")
    later = setting("KANIDMD_NEXT")
    with patch.dict(os.environ, ENVIRONMENT, clear=True):
        return packing.pack(
            kanidmd, later and Path(later).resolve(), relay_authority.certificate, folder
        )


@pytest.fixture(scope="package")
def operator(cluster, images):
    """Its namespace."""
    home = cluster.new_namespace()
    try:
        helm_install(cluster, home, VALUES)
        yield home
        check_pods_are_well(cluster, home, 1)
    finally:
        cluster.helm("uninstall", "kw", "-n", home, "--ignore-not-found")
        cluster.kubectl("delete", "namespace", home, "--wait=false")


def new_site(cluster, images, folder):
    made = Site(cluster, cluster.new_namespace(), images, Authority(folder / "site"))
    yield made
    # This also shows that no finalizer is left waiting for servers that have gone.
    cluster.kubectl("delete", "namespace", made.namespace, "--timeout=3m")


@pytest.fixture(scope="package")
def site(cluster, operator, images, tmp_path_factory):
    """Tests share it, so each needs names that no other uses."""
    yield from new_site(cluster, images, tmp_path_factory.mktemp("site"))


@pytest.fixture
def own_site(cluster, operator, images, tmp_path_factory):
    """For a test that cannot choose its names."""
    yield from new_site(cluster, images, tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="package")
def single(site):
    """One server with a claim and backups. Tests share it, and leave it working."""
    servers = Servers(site, "single", **LOCKED_DOWN, **BACKED_UP)
    servers.says()
    return servers


@pytest.fixture(scope="package")
def pair(site):
    """The same with two."""
    servers = Servers(site, "pair", 2, env=QUICKLY, **LOCKED_DOWN, **BACKED_UP)
    servers.says()
    return servers
