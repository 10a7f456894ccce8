"""pytest fixtures. pytest loads this in every run where Kubewright is installed: keep it light."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from kubewright.sandbox.control_plane import Sandbox


@pytest.fixture(scope="session")
def kubewright_sandbox() -> Iterator["Sandbox"]:
    """A real control plane that records requests, shared by the whole test run."""
    from kubewright.sandbox.control_plane import Sandbox

    with Sandbox(audit=True) as sandbox:
        yield sandbox


@pytest.fixture
def kubewright_namespace(kubewright_sandbox: "Sandbox") -> str:
    """The name of a new namespace that is ready for pods. It stays until the run ends."""
    return kubewright_sandbox.new_namespace()
