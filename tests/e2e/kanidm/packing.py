"""Images laid out as Kanidm's own are, with no shell, from the programs that KANIDMD points to."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

from tests.e2e.harness import images, targets
from tests.e2e.harness.programs import HarnessError, installed, run

_REPOSITORY = "localhost/kubewright-kanidm"


class Images(NamedTuple):
    server: str
    next_release: str
    """The same server, under the tag of the next minor release."""
    previous_release: str
    """Only a name."""


def pack(kanidmd, relay_authority, folder):
    """Builds and loads them. The mail sender's image trusts `relay_authority` and no other."""
    sender, assets = kanidmd.with_name("kanidm-mail-sender"), kanidmd.parents[2] / "server/core"
    for needed in (kanidmd, sender, assets / "static"):
        if not needed.exists():
            raise HarnessError(f"there is no {needed}; see KANIDMD in docs/development.md")
    release = re.search(r"(\d+)\.(\d+)\.\d+", run(kanidmd, "version").stdout)
    major, minor = int(release[1]), int(release[2])
    tags = release[0], f"{major}.{minor + 1}.0", f"{major}.{minor - 1}.0"
    made = Images(*(f"{_REPOSITORY}/server:{tag}" for tag in tags))
    tools = f"{_REPOSITORY}/tools:{release[0]}"

    root = _root_with(kanidmd, folder / "server/root")
    shutil.copytree(assets / "static", root / "hpkg")
    images.pack(made.server, root, "ENV PATH=/sbin\nWORKDIR /data")
    images.alias(made.server, made.next_release)
    root = _root_with(sender, folder / "tools/root")
    _copy(relay_authority, root / "etc/ssl/certs/ca-certificates.crt")
    images.pack(tools, root)
    load = targets.loader()
    for image in (made.server, made.next_release, tools):
        load(image)
    return made


def _root_with(program, root):
    (root / "sbin").mkdir(parents=True)
    run(installed("strip", "binutils"), "-o", root / "sbin" / program.name, program)
    for library in re.findall(r"(/\S+) \(0x", run("ldd", program).stdout):
        _copy(Path(library), root / library.lstrip("/"))
    return root


def _copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o755)
