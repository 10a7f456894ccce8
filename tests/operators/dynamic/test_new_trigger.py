"""Follows "Adding a trigger" in docs/internals/development.md, on a copy of the package."""

import re
import shutil

from kubewright.sandbox.control_plane import Sandbox
from tests.harness.server import connect
from tests.operators.dynamic.lab import Lab, workload
from tests.replicas import Replica
from tests.upgrade.programs import CHECKOUT, Version

COUNT = 'SET self.metadata.labels.runs = toInteger(coalesce(self.metadata.labels.runs, "0")) + 1'


def with_the_manuals_trigger(folder):
    page = (CHECKOUT / "docs/internals/development.md").read_text("utf-8")
    section = page.partition("## Adding a trigger")[2].partition("\n## ")[0]
    field, module = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    shutil.copytree(CHECKOUT / "src/kubewright", folder / "kubewright")
    dynamic = folder / "kubewright/operators/dynamic"
    (dynamic / "triggers/on_resize.py").write_text(module, "utf-8")
    api, after = (dynamic / "api.py").read_text("utf-8"), "    on_delete: Query"
    (dynamic / "api.py").write_text(api.replace(after, field + after), "utf-8")
    return Version(folder)


async def test_one_file_and_one_field_make_a_trigger(servers, tmp_path):
    extended = with_the_manuals_trigger(tmp_path / "src")
    with Sandbox() as sandbox:
        extended.install_crds(sandbox)
        async with connect(sandbox.kubeconfig) as client:
            lab = Lab(sandbox, client, "default")

            def has_run(name, times):
                runs = str(times)
                return lab.until("deploy", name, lambda d: d["metadata"]["labels"]["runs"] == runs)

            for name in "ab":
                await lab.create("deploy", workload(name))
            with Replica(sandbox, tmp_path, env=extended.env) as operator:
                await lab.rule(resourceKind="deployments", onResize=COUNT)
                await has_run("a", 1)
                await lab.patch("deploy", "a", spec={"replicas": 2})
                await has_run("a", 2)
                await has_run("b", 1)
                operator.process.terminate()
                assert operator.process.wait() == 0

            await lab.patch("deploy", "b", spec={"replicas": 3})
            rule = sandbox.kubectl("get", "dynamicoperator", "rule", "-o=yaml").stdout
            plan = extended.kubewright(
                "plan", "-f-", "--kubeconfig", sandbox.kubeconfig, input=rule
            )
            assert "watches 2 objects: 0 to create, 1 to change" in plan.stderr
            with Replica(sandbox, tmp_path, env=extended.env):
                await has_run("b", 2)
            await has_run("a", 2)
