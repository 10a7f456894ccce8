"""Writes the files that follow from the types, grammar, functions, chart and version.

`make crdgen` runs it. With `--check` it writes nothing, and fails if a file is stale.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import yaml

from kubewright.cli.install.definitions import definitions
from kubewright.cli.install.names import NAMESPACE
from kubewright.cli.install.workload import MANAGED_BY, MANAGER, WORKLOAD_FILE
from kubewright.language.functions.declaration import FUNCTIONS
from kubewright.language.syntax.lalr import TABLES_FILE
from kubewright.language.values.basic import TYPE_NAMES
from kubewright.model.documents.yaml_text import to_yaml
from kubewright.model.objects import Obj
from kubewright.operators.eevee.operator import RBAC as EEVEE_RBAC
from kubewright.operators.kanidm.rbac import RBAC as KANIDM_RBAC
from scripts.grammar import tables_text
from scripts.release import CHART, current_version, with_version
from tests.e2e.harness.cluster import helm_path
from tests.e2e.harness.programs import CHECKOUT, run

_NOTICE = "# Written by `make crdgen`.\n"
MANUAL = CHECKOUT / "docs/reference/functions.md"
_FUNCTION_SECTIONS = {
    "objects": "Kubernetes",
    "access": "Kubernetes",
    "formats": "Text that objects hold",
    "graph": "Nodes, edges and paths",
    "strings": "Strings",
    "collections": "Lists and maps",
    "scalars": "Conversions and times",
    "numbers": "Mathematics",
    "aggregates": "Aggregates",
}
"""The manual's heading for the functions of each module."""
_TABLE = re.compile(r"(?<=<!-- Written by `make crdgen`. -->\n).*?(?=<!-- End)", re.DOTALL)
_WARNING = """\
# Apply it with `kubectl apply -f`, and undo that with `kubewright operator remove`, which keeps
# the rules. `kubectl delete -f` also deletes the CRDs, and with them every rule.
"""


def files() -> Iterator[tuple[Path, str]]:
    """In order: the later ones are rendered from the chart, which holds the earlier ones."""
    yield from with_version(current_version())
    yield TABLES_FILE, tables_text()
    yield MANUAL, with_function_table(MANUAL.read_text())
    for name, content in {
        "dynamic/definitions": definitions(["dynamic"]),
        "eevee/definitions": definitions(["eevee"]),
        "eevee/definitions-pascal-case": definitions(["eevee"], pascal_case=True),
        "eevee/rules": EEVEE_RBAC,
        "kanidm/definitions": definitions(["kanidm"]),
        "kanidm/rules": KANIDM_RBAC,
    }.items():
        yield CHART / f"files/{name}.yaml", _NOTICE + to_yaml(content)

    home = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}
    everything = [home, *definitions(["dynamic"]), *_render()]
    yield (
        CHECKOUT / "deploy/install.yaml",
        _NOTICE + _WARNING + "---\n".join(map(to_yaml, everything)),
    )
    one_kind = _render("--set-json=extraPermissions=[]")
    yield WORKLOAD_FILE, json.dumps(one_kind, indent=1) + "\n"


def with_function_table(page: str) -> str:
    sections: dict[str, list[str]] = {title: [] for title in _FUNCTION_SECTIONS.values()}
    for each in sorted(FUNCTIONS.values(), key=lambda function: function.name.lower()):
        result = (
            TYPE_NAMES.get(each.result, "any") if isinstance(each.result, type) else each.result
        )
        module = each.body.__module__ or ""
        title = _FUNCTION_SECTIONS.get(module.rpartition(".")[2], "Other")
        sections.setdefault(title, []).append(f"| `{each.signature}` | {result} | {each.help} |")
    tables = (
        "\n".join([f"## {title}", "", "| Function | Type | Gives |", "|---|---|---|", *rows])
        for title, rows in sections.items()
    )
    return _TABLE.sub(lambda _: "\n" + "\n\n".join(tables) + "\n\n", page)


def _render(*flags: str) -> list[Obj]:
    """The chart's objects, less its CRDs and hooks, and marked as not Helm's."""
    fixed = ["--namespace", NAMESPACE, "--no-hooks", "--set=installCRDs=false"]
    text = run(helm_path(), "template", "kubewright", CHART, *fixed, *flags).stdout
    text = text.replace(f"{MANAGED_BY}: Helm", f"{MANAGED_BY}: {MANAGER}")
    text = text.replace(" --helm-release kubewright", "")  # from the command in a warning
    return [obj for obj in yaml.safe_load_all(text) if obj]


def main(arguments: list[str]) -> str | None:
    if arguments not in ([], ["--check"]):
        return "usage: python -m scripts.generate [--check]"
    stale = []
    for path, text in files():
        if path.exists() and path.read_text() == text:
            continue
        if arguments:
            stale.append(f"{path.relative_to(CHECKOUT)} is stale")
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    return "\n".join([*stale, "Run `make crdgen`."]) if stale else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
