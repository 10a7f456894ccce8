"""Builds the Dockerfile with Docker where an engine runs, and otherwise with buildah."""

import ast
import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

from kubewright.sandbox.binaries import download_lock
from tests.e2e.harness.programs import CHECKOUT, installed, run

E2E_IMAGE = "localhost/kubewright:e2e"
PAUSE_IMAGE = "localhost/kubewright-pause:e2e"
LOCAL_BASE = "local"
PLATFORMS = "linux/amd64,linux/arm64"

_DEBIAN = (
    "--variant=essential",
    "--hook-dir=/usr/share/mmdebstrap/hooks/merged-usr",  # or usrmerge would bring in Perl
    "--include=python3,python3-venv,ca-certificates,libstdc++6",
    *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "info", "locale", "man")),
    "--dpkgopt=path-include=/usr/share/doc/*/copyright",
    "--dpkgopt=path-exclude=/usr/lib/*/gconv/*",
    # mmdebstrap copies these two from the machine.
    '--customize-hook=rm -f "$1/etc/hostname" "$1/etc/resolv.conf"',
    "bookworm",
)
_INDEX_SETTINGS = ("index-url", "extra-index-url", "trusted-host", "proxy", "default-timeout")


def family(name):
    """The Dockerfile's two images by stage: `name`, and the CRD installer's, with `-crds` added."""
    folder, slash, last = name.rpartition("/")
    repository, colon, tag = last.partition(":")
    return {"operator": name, "crds": f"{folder}{slash}{repository}-crds{colon}{tag}"}


def build(name, base=None):
    """Builds Kubewright's images for this machine's architecture, into the engine's own store."""
    with _turn() as scratch:
        base = _local_base(scratch) if base == LOCAL_BASE else base
        arguments = [*_arguments(base, scratch), CHECKOUT]
        for stage, tag in family(name).items():
            print(f"Building {tag}...", file=sys.stderr)
            _build("--target", stage, "--tag", tag, *arguments)


def push(name, base=None):
    """Builds each image for every platform, and pushes those under one name."""
    with _turn() as scratch:
        common = ["--platform", PLATFORMS, *_arguments(base, scratch), CHECKOUT]
        for stage, tag in family(name).items():
            arguments = ["--target", stage, *common]
            if _has_docker():
                _engine("buildx", "build", "--push", "--tag", tag, *arguments)
                continue
            # A list that was left from an earlier push would keep its old images.
            manifest = "localhost/kubewright-manifest"
            _engine("manifest", "rm", manifest, check=False)
            _build("--manifest", manifest, *arguments)
            _engine("manifest", "push", "--all", "--rm", manifest, f"docker://{tag}")


def build_pause():
    """Builds the image whose only process holds a pod's namespaces."""
    with _turn() as scratch:
        shutil.copy(installed("busybox", "busybox-static"), scratch)
        steps = 'COPY busybox /\nENTRYPOINT ["/busybox", "sleep", "2147483647"]'
        _build_from_scratch(PAUSE_IMAGE, steps, scratch)


def build_with(name, programs, steps):
    """Builds the local base with these files in /usr/local/bin, and then Dockerfile `steps`."""
    with _turn() as scratch:
        lines = [f"FROM {_local_base(scratch)}"]
        for program in programs:
            shutil.copy2(program, scratch)
            lines.append(f"COPY {program.name} /usr/local/bin/")
        (scratch / "Dockerfile").write_text("\n".join([*lines, steps, ""]))
        _build("--tag", name, scratch)


def pack(name, root, steps=""):
    """Builds an image that holds the folder `root` and nothing else."""
    with _turn():
        _build_from_scratch(name, f"COPY {root.name}/ /\n{steps}", root.parent)


def alias(name, other):
    """Gives a built image one more name."""
    with _turn():
        _engine("tag", name, other)


@contextmanager
def archive(name):
    """A built image as a tar file, for the length of a `with` block."""
    with _turn() as scratch:
        path = scratch / "image.tar"
        if _has_docker():
            _engine("save", "--output", path, name)
        else:
            _engine("push", name, f"docker-archive:{path}:{name}")
        yield path


def _local_base(scratch):
    """Debian with Python, made from packages, for machines that reach no container registry."""
    name = f"localhost/kubewright-base:{sha256(repr(_DEBIAN).encode()).hexdigest()[:12]}"
    if _engine("inspect", "--type=image", name, check=False).returncode:
        print("Making a Debian base image (first use only)...", file=sys.stderr)
        mmdebstrap = installed("mmdebstrap", "mmdebstrap")
        run(*_own_mounts(), mmdebstrap, *_DEBIAN, scratch / "root.tar", input=None)
        _build_from_scratch(name, "ADD root.tar /", scratch)
    return name


def _build_from_scratch(name, steps, context):
    (context / "Dockerfile").write_text(f"FROM scratch\n{steps}\n")
    _build("--tag", name, context)


def _arguments(base, scratch):
    """The base image, and this machine's pip settings as the Dockerfile's two secrets."""
    arguments = ["--build-arg", f"BASE_IMAGE={base}"] if base else []
    pip = _pip_settings()
    lines = [f"{key} = {' '.join(pip[key].split())}" for key in _INDEX_SETTINGS if key in pip]
    if certificates := pip.get("cert") or os.environ.get("SSL_CERT_FILE"):
        lines.append("cert = /run/secrets/ca")
        arguments += ["--secret", f"id=ca,src={certificates}"]
    (scratch / "pip.conf").write_text("\n".join(["[global]", *lines, ""]))
    return [*arguments, "--secret", f"id=pip,src={scratch / 'pip.conf'}"]


def _pip_settings():
    listed = run(sys.executable, "-m", "pip", "config", "list").stdout.splitlines()
    values = dict(line.split("=", 1) for line in listed)
    return {
        key.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")  # the later overrides the earlier
        for key, value in values.items()
        if key.startswith(section)
    }


def _build(*arguments):
    # chroot isolation needs no container runtime, and makes no cgroups or network links.
    flags = [] if _has_docker() else ["--layers", "--force-rm", "--isolation=chroot"]
    _engine("build", *flags, *arguments)


def _engine(*arguments, check=True):
    engine = ["docker"] if _has_docker() else [*_own_mounts(), installed("buildah", "buildah")]
    return run(*engine, *arguments, check=check)


@cache
def _has_docker():
    return bool(shutil.which("docker")) and not run("docker", "info", check=False).returncode


def _own_mounts():
    """A prefix under which root's mounts end with the command, even an interrupted one."""
    return ["unshare", "--mount"] if os.geteuid() == 0 else []


@contextmanager
def _turn():
    """A private scratch folder. Builds take turns, since none can see another's mounts."""
    with download_lock(user_cache_path("kubewright") / "e2e"), tempfile.TemporaryDirectory() as own:
        yield Path(own)
