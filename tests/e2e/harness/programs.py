"""Finds and runs the programs that the harness is made of."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from kubewright.model.errors import KubewrightError
from kubewright.sandbox.binaries import cached_packages

CHECKOUT = Path(__file__).parents[3]


class HarnessError(KubewrightError):
    """The cluster or the image could not be made, found or used."""


def setting(name):
    """An environment variable, or None if it is unset or blank."""
    return os.environ.get(name, "").strip() or None


def installed(program, package, folders=()):
    """The path of a program that comes from the named Debian package."""
    search = os.pathsep.join([*folders, os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])
    if found := shutil.which(program, path=search):
        return Path(found)
    raise HarnessError(f"{program} is not installed; on Debian it is in the package {package}")


def downloaded(package, version):
    """The `bin` folder of a conda-forge package."""
    return cached_packages(f"{package}-{version}", f"{package} {version}", {package: version})


def run(*command, input="", check=True, **options):
    """Runs a command and captures its output. With `check`, a failure raises and quotes it."""
    command = [str(word) for word in command]
    result = subprocess.run(command, input=input, capture_output=True, text=True, **options)
    if check and result.returncode:
        raise HarnessError(f"{shlex.join(command)} failed:\n{result.stdout}{result.stderr}".strip())
    return result
