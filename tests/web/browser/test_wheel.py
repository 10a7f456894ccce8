"""The console as a user gets it: from a wheel, with no checkout, no Node and no network."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from playwright.sync_api import expect

from tests.web.served import Served

ROOT = Path(__file__).parents[3]


def install_wheel(folder):
    """Gives the new environment's programs. It borrows only the libraries from this one."""

    def run(*command):
        return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True)

    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    venv.create(folder / "env")
    python = folder / "env/bin/python"
    (wheel,) = folder.glob("*.whl")
    run(
        sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--no-deps", wheel
    )
    (packages,) = folder.glob("env/lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    found = run(python, "-c", "import kubewright.web as web; print(web.__file__)").stdout
    assert Path(found).is_relative_to(packages)
    return python.parent


def test_the_console_works_from_an_installed_wheel(tab, sandbox, shop, tmp_path):
    programs = install_wheel(tmp_path)
    asked = []
    tab.page.on("request", lambda request: asked.append(request.url))
    with Served(
        sandbox.kubeconfig, program=[programs / "kubewright"], env={"PATH": str(programs)}
    ) as console:
        tab.open(console, shop).click("Deployments and their pods")
        expect(tab.nodes).to_have_count(4)
        expect(tab.page.locator(".top")).to_have_css("display", "flex")
        notices = console.ask("/licences.txt").text
    assert all(name in notices for name in ("preact", "@codemirror/view", "dagre", "d3-zoom"))
    assert [url for url in asked if not url.startswith(console.url)] == []
