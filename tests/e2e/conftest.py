"""Fixtures for tests of the built image, on a cluster with real pods."""

import os
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import pytest

from kubewright.model.errors import KubewrightError
from tests.e2e.harness import images, targets
from tests.e2e.harness.programs import setting
from tests.e2e.store import PARTS
from tests.harness.minio import minio_binaries
from tests.operators.eevee.nats_server import nats_binaries

_CLUSTER = pytest.StashKey()
# Taken before HOME is hidden: the cluster's folder and the engine's store are found through it.
ENVIRONMENT = dict(os.environ)


def pytest_ignore_collect(config):
    """These tests run only when they are asked for, so a plain `pytest` needs no cluster."""
    named = [config.invocation_params.dir / each.partition("::")[0] for each in config.args]
    here = Path(__file__).parent.resolve()
    return None if any(path.resolve().is_relative_to(here) for path in named) else True


def pytest_sessionstart(session):
    """Finds the cluster before HOME and KUBECONFIG are hidden.

    pytest calls this only if the command line names something in this folder.
    """
    if session.config.option.collectonly:
        return
    stack = ExitStack()
    session.config.add_cleanup(stack.close)
    try:
        session.config.stash[_CLUSTER] = stack.enter_context(targets.connect())
    except KubewrightError as error:
        raise pytest.UsageError(str(error)) from error


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        try:
            stories = item.config.stash[_CLUSTER].logs()
        except KubewrightError as error:
            stories = {"logs are not available": str(error)}
        report.sections += [(f"Pod {pod}", story) for pod, story in stories.items()]
    return report


@pytest.fixture(scope="session", autouse=True)
def cluster(servers, pytestconfig):
    return pytestconfig.stash[_CLUSTER]


@pytest.fixture(scope="session")
def kubectl(cluster):
    return cluster.kubectl


@pytest.fixture(scope="session")
def image(cluster):
    return cluster.image


@pytest.fixture
def namespace(cluster):
    name = cluster.new_namespace()
    yield name
    cluster.kubectl("delete", "namespace", name, "--wait=false", "--ignore-not-found")


@pytest.fixture(scope="session")
def parts(tmp_path_factory):
    """One image with NATS, MinIO and the bot, which runs as a real module's user does."""
    if setting("E2E_IMAGE"):
        pytest.skip("it loads an image of its own, which takes the private cluster or Kind")
    programs = [
        nats_binaries(tmp_path_factory.mktemp("nats")) / "nats-server",
        minio_binaries() / "minio",
    ]
    steps = 'USER 1000:1000\nCMD ["python3", "/usr/local/bin/bot.py"]'
    with patch.dict(os.environ, ENVIRONMENT, clear=True):
        images.build_with(PARTS, [*programs, Path(__file__).with_name("bot.py")], steps)
        targets.loader()(PARTS)
