"""The tutorial as a new user meets it. It installs every dependency twice: `make try-manual`."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.manual.pages import ROOT, page
from tests.manual.terminal import Terminal

pytestmark = pytest.mark.timeout(900)


def wheel(folder):
    command = [sys.executable, "-m", "build", "--no-isolation", "--wheel", "-o", folder, ROOT]
    subprocess.run(command, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_tutorial_works_in_a_new_environment(servers, tmp_path, source):
    given = str(source(tmp_path / "dist"))
    with Terminal(tmp_path, programs=[Path(sys.base_prefix) / "bin"]) as terminal:
        terminal.follow_page(page("tutorial.md"), lambda line: line.replace("SOURCE", given))
        assert terminal.run("command -v kubewright").strip() == f"{tmp_path}/venv/bin/kubewright"
