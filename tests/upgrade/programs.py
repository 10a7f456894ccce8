"""The last release's code, from git history, and today's, as programs to run."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

RELEASE = "6b5937b6498320b2e434ac73a6081e65b4ecdec8"
CHECKOUT = Path(__file__).parents[2]
HOUSEKEEPING = ("events", "leases", "selfsubjectaccessreviews")
"""The resources that any operator may write at any time."""


class Version:
    """The package under `source`, with this environment's libraries."""

    def __init__(self, source):
        self.source = source
        self.env = {"PYTHONPATH": str(source), "PYTHONDONTWRITEBYTECODE": ""}

    def python(self, *arguments, input=None, env=os.environ):
        command = [sys.executable, *map(str, arguments)]
        ran = subprocess.run(
            command, input=input, env={**env, **self.env}, capture_output=True, text=True
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran

    def kubewright(self, *arguments, **options):
        return self.python("-m", "kubewright", *arguments, **options)

    def install_crds(self, sandbox):
        apply = ["apply", "--server-side", "--force-conflicts", "--filename=-"]
        sandbox.kubectl(*apply, input=self.kubewright("crds").stdout)
        sandbox.kubectl("wait", "--for=condition=Established", "crd", "--all")

    def has_loaded(self, module):
        """Whether some process has imported this from `source`, and so left its bytecode."""
        folder, _, name = module.replace(".", "/").rpartition("/")
        return any((self.source / folder / "__pycache__").glob(f"{name}.*.pyc"))


TODAY = Version(CHECKOUT / "src")


def unpack_release(folder):
    ran = subprocess.run(["git", "archive", RELEASE, "src"], cwd=CHECKOUT, capture_output=True)
    if ran.returncode:
        pytest.fail(
            f"the upgrade tests need commit {RELEASE[:7]} from the repository's history; in a "
            f"shallow clone, run: git fetch --unshallow\n{ran.stderr.decode()}",
            pytrace=False,
        )
    with tarfile.open(fileobj=io.BytesIO(ran.stdout)) as archive:
        for member in archive:
            if member.isfile():
                path = folder / member.name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.extractfile(member).read())
    release = Version(folder / "src")
    release.env["PYTHONPYCACHEPREFIX"] = ""  # for `has_loaded`
    found = release.python("-c", "import kubewright; print(kubewright.__file__)").stdout.strip()
    assert Path(found).is_relative_to(folder), f"{found} hides the release's code"
    return release
