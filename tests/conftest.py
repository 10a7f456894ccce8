"""Fixtures for every test, and a guard that keeps tests away from the developer's own cluster."""

import asyncio
import os
import signal
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from kubewright.kube.api.client import Client
from kubewright.kube.auth.config import load_config

pytest_plugins = ["tests.server_guard"]

FIRST_WORKER = ("operators/dynamic", "examples", "runtime", "sandbox", "faults", "web")


def pytest_configure():
    # A shell starts a background job with SIGINT ignored, and the programs under test inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests share their worker's cluster, so each gets the same neighbours on every run."""
    first = [Path(__file__).parent / folder for folder in FIRST_WORKER]
    for item in items:
        group = "a" if any(map(item.path.is_relative_to, first)) else "b"
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def away_from_home(tmp_path_factory):
    """Hides the developer's cluster and files, also from subprocesses and shared fixtures."""
    downloads = user_cache_path("kubewright") / "sandbox"
    downloads.mkdir(parents=True, exist_ok=True)
    home = tmp_path_factory.mktemp("home")
    kubeconfig = home / "empty-kubeconfig"
    kubeconfig.touch()
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("XDG_", "KUBERNETES_SERVICE_")) or name == "KUBECACHEDIR":
                patch.delenv(name)
        patch.setenv("HOME", str(home))
        patch.setenv("KUBECONFIG", str(kubeconfig))
        (user_cache_path("kubewright", ensure_exists=True) / "sandbox").symlink_to(downloads)
        yield


@pytest.fixture(scope="session")
def servers(away_from_home):
    """Whatever starts a server asks for this. `make unit` runs the tests that are without it."""


@pytest.fixture(scope="session")
def sandbox(servers, kubewright_sandbox):
    return kubewright_sandbox


@pytest.fixture(scope="session")
def kubectl(sandbox):
    return sandbox.kubectl


@pytest.fixture
def namespace(kubewright_namespace):
    return kubewright_namespace


@pytest.fixture
async def client(sandbox):
    async with Client(load_config(sandbox.kubeconfig)) as connected:
        yield connected


@pytest.fixture
def lag(monkeypatch):
    """`lag(plural)` holds back the real watch events of a kind until the result is `set()`."""
    gates, watch = {}, Client.watch

    async def held_back(self, selection, *arguments, **options):
        async for event in watch(self, selection, *arguments, **options):
            if gate := gates.get(selection.kind.plural):
                await gate.wait()
            yield event

    def hold(plural):
        gates[plural] = asyncio.Event()
        return gates[plural]

    monkeypatch.setattr(Client, "watch", held_back)
    return hold
