"""A real process that is told the chart's memory limit. tests/e2e has the kernel enforce it."""

import re
import sys
from pathlib import Path

import pytest

from tests.operators.dynamic.greedy import GREEDY, check_greedy_rules_fail_alone
from tests.operators.dynamic.lab import Lab
from tests.replicas import Replica

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the budget is for containers")


async def test_a_rule_that_outgrows_a_small_limit_fails_alone(
    installed, sandbox, client, namespace, tmp_path
):
    lab = Lab(sandbox, client, namespace)
    env = {"KUBEWRIGHT_MEMORY_LIMIT": "128Mi"}  # as in Cyphernetes' chart
    with Replica(sandbox, tmp_path, f"--shard={namespace}", env=env) as operator:
        await operator.said("ready")
        try:
            await check_greedy_rules_fail_alone(lab, {"kubewright.dev/shard": namespace})
            status = Path(f"/proc/{operator.process.pid}/status").read_text()
        finally:
            for name in ("neighbour", *GREEDY):
                await lab.delete("dynamicoperator", name)
                await lab.gone("dynamicoperator", name)
    kibibytes = {name: int(size) for name, size in re.findall(r"(\w+):\s+(\d+) kB", status)}
    assert kibibytes["VmHWM"] - kibibytes["RssFile"] < 128 * 1024
