"""docs/tasks/testing.md, and the pre-commit hooks."""

import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from tests.examples.shipped import EXAMPLES
from tests.manual.pages import blocks

HOOKS = yaml.safe_load((EXAMPLES.parent / ".pre-commit-hooks.yaml").read_text())
CASE, CONFIG = blocks("testing.md", "yaml")
POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}


def save_pod(**spec):
    spec["containers"] = [{"name": "main", "image": "app:1"}]
    Path("manifests/pod.yaml").write_text(yaml.safe_dump(POD | {"spec": spec}))


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("rules", "manifests"):
        Path(folder).mkdir()
    shutil.copy(EXAMPLES / "ttl.yaml", "rules")
    Path("rules/ttl.test.yaml").write_text(CASE)
    save_pod()


def test_each_command_passes(cli):
    for line in "".join(blocks("testing.md", "sh")).splitlines():
        ran = cli(*shlex.split(line)[1:])
        assert ran.code == 0, ran
    assert 'failures="0"' in Path("results.xml").read_text()


@pytest.mark.parametrize("settings", [HOOKS, yaml.safe_load(CONFIG)["repos"][0]["hooks"]])
def test_each_hook_passes_and_can_fail(cli, settings):
    entries = {each["id"]: each["entry"].split()[1:] for each in HOOKS}
    commands = [[*entries[each["id"]], *each["args"]] for each in settings]
    assert [cli(*each).code for each in commands] == [0, 0]
    save_pod(hostPID=True)
    rule = Path("rules/ttl.yaml")
    rule.write_text(rule.read_text().replace("creationTimestamp", "created"))
    assert [cli(*each).code for each in commands] == [1, 1]
