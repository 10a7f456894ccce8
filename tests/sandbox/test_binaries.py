import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubewright.sandbox import binaries
from kubewright.sandbox.binaries import PROGRAMS, find_binaries
from kubewright.sandbox.errors import SandboxError
from tests.support import wait_for


def test_a_warm_cache_needs_no_download(servers):
    expected = find_binaries()
    script = (
        "import subprocess, sys; del subprocess.Popen; sys.modules['rattler'] = None\n"
        "from kubewright.sandbox.binaries import find_binaries; print(find_binaries())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{expected}\n"


def test_the_plugin_loads_nothing_until_a_fixture_is_used():
    script = "import sys, kubewright.sandbox.plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"cryptography", "rattler", "aiohttp", "pydantic"} & set(loaded)


def test_a_named_folder_comes_before_the_environments(broken_binaries, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBEWRIGHT_SANDBOX_BINARIES", str(tmp_path))
    assert find_binaries(broken_binaries) == broken_binaries
    with pytest.raises(SandboxError, match=f"{tmp_path} has no executable etcd, kube-apiserver"):
        find_binaries()


@pytest.fixture
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBEWRIGHT_SANDBOX_BINARIES", raising=False)


def install_empty_programs(prefix):
    (prefix / "bin").mkdir(parents=True, exist_ok=True)
    for program in PROGRAMS:
        (prefix / "bin" / program).touch(0o755)


@pytest.mark.parametrize("version", ["1.31", "latest", "../1.31.4", "1.31.4 curl"])
def test_anything_but_a_full_version_is_refused(cold_cache, monkeypatch, version):
    monkeypatch.setenv("KUBEWRIGHT_KUBERNETES_VERSION", version)
    with pytest.raises(SandboxError, match="give a full version"):
        find_binaries()


def test_what_an_interrupted_download_left_is_not_used(cold_cache, monkeypatch):
    asked = []

    def download(title, prefix, lock, packages):
        asked.append(packages[0])
        install_empty_programs(prefix)
        if len(asked) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(binaries, "download_packages", download)
    monkeypatch.setenv("KUBEWRIGHT_KUBERNETES_VERSION", " v1.31.4\r\n")
    with pytest.raises(KeyboardInterrupt):
        find_binaries()
    assert find_binaries() == find_binaries()
    assert asked == ["kubernetes-server ==1.31.4"] * 2


def test_two_first_uses_at_once_share_one_download(cold_cache, monkeypatch, capsys):
    downloads = []

    def download(title, prefix, lock, packages):
        downloads.append(prefix)
        wait_for(lambda: "Waiting for another" in capsys.readouterr().err)
        install_empty_programs(prefix)

    monkeypatch.setattr(binaries, "download_packages", download)
    with ThreadPoolExecutor() as pool:
        found = list(pool.map(find_binaries, [None, None]))
    assert len(downloads) == 1
    assert found == [downloads[0] / "bin"] * 2


def test_a_cache_that_cannot_be_written_is_a_clear_error(cold_cache, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "file"))
    with pytest.raises(SandboxError, match="cannot cache"):
        find_binaries()
