"""The rules that docs/tasks/lifecycle.md shows are valid, and it warns of none of them."""

import re

import pytest
import yaml

from kubewright.operators.dynamic.api import DynamicOperator
from kubewright.operators.dynamic.rule import RuleTarget, prepare
from tests.examples.shipped import EXAMPLES, documents
from tests.harness.offline import checked_files

PAGE = (EXAMPLES.parent / "docs/tasks/lifecycle.md").read_text()
CRDS = [
    documents(f"crds/{each}", "CustomResourceDefinition")[0] for each in ("tenants", "application")
]


@pytest.mark.parametrize("spec", re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
async def test_it_compiles(spec):
    rule = {"metadata": {"name": "a", "namespace": "default"}, "spec": yaml.safe_load(spec)}
    (compiled,) = await prepare(
        RuleTarget(DynamicOperator.from_dict(rule)), checked_files(CRDS), ()
    )
    assert compiled.programs
    assert not compiled.warnings
