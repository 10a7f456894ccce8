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
    """Of KANIDMD_NEXT. Without that, the same server under the next minor release's tag."""
    previous_release: str
    """Only a name."""


def pack(kanidmd, next_kanidmd, relay_authority, folder):
    """Builds and loads them. The mail senders' images trust `relay_authority` and no other."""
    server = _pack_release(kanidmd, relay_authority, folder / "first")
    major, minor, _ = map(int, server.rpartition(":")[2].split("."))
    later, earlier = (f"{_REPOSITORY}/server:{major}.{minor + step}.0" for step in (1, -1))
    if next_kanidmd:
        later = _pack_release(next_kanidmd, relay_authority, folder / "next")
    else:
        images.alias(server, later)
        targets.loader()(later)
    return Images(server, later, earlier)


def _pack_release(kanidmd, relay_authority, folder):
    sender, assets = kanidmd.with_name("kanidm-mail-sender"), kanidmd.parents[2] / "server/core"
    for needed in (kanidmd, sender, assets / "static"):
        if not needed.exists():
            raise HarnessError(f"there is no {needed}; see KANIDMD in development.md")
    release = re.search(r"\d+\.\d+\.\d+", run(kanidmd, "version").stdout)[0]
    server, tools = (f"{_REPOSITORY}/{name}:{release}" for name in ("server", "tools"))
    root = _root_with(kanidmd, folder / "server/root")
    shutil.copytree(assets / "static", root / "hpkg")
    images.pack(server, root, "ENV PATH=/sbin\nWORKDIR /data")
    root = _root_with(sender, folder / "tools/root")
    _copy(relay_authority, root / "etc/ssl/certs/ca-certificates.crt")
    images.pack(tools, root)
    for image in (server, tools):
        targets.loader()(image)
    return server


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
