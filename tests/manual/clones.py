"""A contributor's shell, in a new clone of the last commit."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.e2e.harness.private import PrivateCluster
from tests.manual.pages import ROOT
from tests.manual.terminal import Terminal

# Taken before HOME is hidden. They say where pip and npm find packages.
_HOME = Path.home()
_SETTINGS = [path for name in (".npmrc", ".config/pip") if (path := _HOME / name).exists()]


@contextmanager
def in_a_clone(programs):
    """Its private cluster is its own, and has ended when the block has."""
    # Not under pytest's folder, since the path of a socket must be short.
    with (
        tempfile.TemporaryDirectory(prefix="e2e-") as name,
        Terminal(Path(name), programs=programs) as terminal,
    ):
        for path in _SETTINGS:
            link = terminal.folder / ".home" / path.relative_to(_HOME)
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(path)
        terminal.run(f"git clone --quiet --depth 1 {ROOT.as_uri()} clone && cd clone")
        terminal.run(f"export E2E_STATE={name}/e2e BASE_IMAGE=local")
        try:
            yield terminal
        finally:
            PrivateCluster(terminal.folder / "e2e").down()
