"""Fixtures for tests of the built image, on a cluster with real pods."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from kubewright.model.errors import KubewrightError
from tests.e2e.harness import targets

_CLUSTER = pytest.StashKey()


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
