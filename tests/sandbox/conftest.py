import tempfile

import pytest

from kubewright.sandbox.binaries import PROGRAMS, find_binaries


@pytest.fixture
def scratch(servers, tmp_path, monkeypatch):
    """The temporary folder of every sandbox that the test starts, here or in a subprocess."""
    find_binaries()  # so that no test waits on, or interrupts, the first download
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def broken_binaries(servers, tmp_path):
    """The real programs, but for an API server that exits at once."""
    folder = tmp_path / "my programs"
    folder.mkdir()
    for program in set(PROGRAMS) - {"kube-apiserver"}:
        (folder / program).symlink_to(find_binaries() / program)
    (folder / "kube-apiserver").write_text("#!/bin/sh\necho 'unknown flag' >&2\nexit 3\n")
    (folder / "kube-apiserver").chmod(0o755)
    return folder
