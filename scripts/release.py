"""Sets the version everywhere, and packages the chart: `make update-version` and `make release`."""

import re
import shutil
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

from tests.e2e.harness.cluster import helm_path
from tests.e2e.harness.programs import CHECKOUT, run

CHART = CHECKOUT / "charts/kubewright"
_VERSION = r"[0-9]+\.[0-9]+\.[0-9]+"
_BEFORE_THE_VERSION = {
    "pyproject.toml": r'^version = "',
    "charts/kubewright/Chart.yaml": r"^(?:version|appVersion): ",
    "deploy/crds-job.yaml": r"/kubewright-crds:",
    "scripts/samples.py": r"/kubewright:",
    "sdk/typescript/package.json": r'^  "version": "',
    "sdk/typescript/README.md": r"-(?=[0-9.]+tgz)",
    "docs/tasks/install.md": r"/kubewright(?:-crds)?:",
}


def current_version() -> str:
    return tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]


def with_version(version: str) -> Iterator[tuple[Path, str]]:
    """Each file that people edit and that names the version, as it should be."""
    for name, before in _BEFORE_THE_VERSION.items():
        path = CHECKOUT / name
        text, count = re.subn(f"(?m)({before}){_VERSION}", rf"\g<1>{version}", path.read_text())
        if not count:
            sys.exit(f"{name} no longer names the version; edit scripts/release.py")
        yield path, text


def main(arguments: list[str]) -> str | None:
    match arguments:
        case ["set-version", version] if re.fullmatch(_VERSION, version):
            for path, text in list(with_version(version)):
                path.write_text(text)
        case ["package"]:
            print(run(helm_path(), "package", CHART, "-d", CHECKOUT / "dist").stdout, end="")
            shutil.copy(CHECKOUT / "deploy/install.yaml", CHECKOUT / "dist")
        case _:
            return "usage: make update-version VERSION=1.2.3, or make release"
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
