"""Finds the control plane's programs, and downloads them on first use."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from kubewright.sandbox.errors import SandboxError

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")
KUBERNETES_VERSION = "1.34.3"
ETCD_VERSION = "3.4.16"


def find_binaries(folder: Path | None = None) -> Path:
    """A folder with all of PROGRAMS: the one given, the environment's, or the cached download."""
    named = folder or os.environ.get("KUBEWRIGHT_SANDBOX_BINARIES")
    found = Path(named).expanduser().absolute() if named else _control_plane(_kubernetes_version())
    if missing := [name for name in PROGRAMS if not shutil.which(found / name)]:
        raise SandboxError(f"{found} has no executable {', '.join(missing)}")
    return found


def _kubernetes_version() -> str:
    asked = os.environ.get("KUBEWRIGHT_KUBERNETES_VERSION", "").strip() or KUBERNETES_VERSION
    if match := re.fullmatch(r"[vV]?([0-9]+\.[0-9]+\.[0-9]+)", asked):
        return match[1]
    raise SandboxError(
        f"KUBEWRIGHT_KUBERNETES_VERSION is {asked!r}; give a full version such as "
        f"{KUBERNETES_VERSION}"
    )


def _control_plane(version: str) -> Path:
    packages = {"kubernetes-server": version, "kubernetes-client": version, "etcd": ETCD_VERSION}
    try:
        return cached_packages(f"{version}-etcd-{ETCD_VERSION}", f"Kubernetes {version}", packages)
    except SandboxError as error:
        raise SandboxError(
            f"{error}\nTo use programs of your own, set KUBEWRIGHT_SANDBOX_BINARIES to a folder "
            f"with {', '.join(PROGRAMS)}."
        ) from error


def cached_packages(key: str, title: str, versions: Mapping[str, str]) -> Path:
    """The `bin` folder of these conda-forge packages, which are downloaded once for each `key`."""
    prefix = user_cache_path("kubewright").absolute() / "sandbox" / key
    packages = [f"{package} =={version}" for package, version in versions.items()]
    # Written last, so that what an interrupted download left is never used.
    complete = prefix / "complete"
    try:
        if not complete.exists():
            with download_lock(prefix.parent) as lock:
                if not complete.exists():
                    download_packages(title, prefix, lock, packages)
                    complete.touch()
    except OSError as error:
        raise SandboxError(f"cannot cache the control plane's programs: {error}") from error
    return prefix / "bin"


@contextmanager
def download_lock(folder: Path) -> Iterator[int]:
    """Makes processes that fill one folder take turns."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for another process's download...", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock.fileno()


def download_packages(title: str, prefix: Path, lock: int, packages: list[str]) -> None:
    print(f"Downloading {title} (first use only)...", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    # A process of its own can be stopped at once, and needs no event loop of the caller's.
    # It shares the lock, so nobody else starts on this folder while it lives.
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "kubewright.sandbox.download", prefix, *packages],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        pass_fds=[lock],
    ) as download:
        assert download.stdout
        reason = download.stdout.read().strip()
        status = download.wait()
    if status:
        shutil.rmtree(prefix, ignore_errors=True)
        raise SandboxError(f"could not download {title}: {reason or f'exit status {status}'}")
