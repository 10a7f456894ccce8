"""docs/policies.md: its walk-through runs as typed, and its other policies compile."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from kubewright.sandbox.control_plane import Sandbox
from tests.examples.shipped import EXAMPLES
from tests.policies.lab import policy
from tests.replicas import Replica
from tests.support import eventually, free_port

PAGE = (EXAMPLES.parent / "docs/policies.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


async def test_the_way_from_a_scan_to_deny(servers, tmp_path):
    for name, text in zip(("policy.yaml", "sites.yaml"), blocks("yaml"), strict=False):
        (tmp_path / name).write_text(text)
    steps = [each.partition("\n") for block in blocks("console") for each in block.split("$ ")[1:]]
    assert len(steps) == 9

    with Sandbox() as sandbox:
        path = f"{Path(sys.executable).parent}:{sandbox.kubectl_path.parent}:{os.environ['PATH']}"
        env = os.environ | {"PATH": path, "KUBECONFIG": str(sandbox.kubeconfig)}

        def shell(command):
            options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            return subprocess.run(command, shell=True, cwd=tmp_path, env=env, **options)

        async def shows(command, expected):
            assert (await asyncio.to_thread(shell, command)).stdout.strip() == expected.strip()
            return True

        _, install, run = blocks("sh")[0].splitlines()
        assert shell(install).returncode == 0
        flags = run.replace("9443", str(free_port())).split()[2:-1]
        with Replica(sandbox, tmp_path, *flags):
            for command, _, expected in steps:
                if expected:
                    await eventually(lambda c=command, e=expected: shows(c, e), 40)
                else:
                    assert (ran := shell(command)).returncode == 0, ran.stdout


@pytest.mark.parametrize("spec", blocks("yaml")[2:])
def test_a_policy_compiles(cli, spec):
    ran = cli("check", "-", stdin=json.dumps(policy(**yaml.safe_load(spec))))
    assert ran.code == 0 and "warning" not in ran.err, ran.err
