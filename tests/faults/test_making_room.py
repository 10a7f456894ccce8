"""A restore onto a volume that is more than half full. faults.md gives the method."""

import subprocess
import sys

import pytest

from tests.examples.shipped import EXAMPLES
from tests.harness.minio import running_minio
from tests.operators.eevee.backup.helpers import fill, settings, with_mounts

DISPLACED_AT_LEAST = {"kill": 10, "refusal": 0, "outage": 1}


@pytest.fixture(scope="module")
def minio(servers):
    with running_minio() as server:
        yield server


@pytest.mark.parametrize("clean", ["false", "true"])
@pytest.mark.parametrize("fault", DISPLACED_AT_LEAST)
def test_nothing_is_lost_at_any_write_or_request(minio, tmp_path, fault, clean, pytestconfig):
    if fault != "kill" and not pytestconfig.getoption("--all-faults"):
        pytest.skip("needs --all-faults")
    small = fill(tmp_path / "small", {})
    prefix = with_mounts(["mount", "-t", "tmpfs", "-o", "size=256k,mode=755", "none", small])
    command = [*prefix, sys.executable, "-m", "tests.faults.making_room", fault]
    env = settings(minio, minio.new_bucket(), small, RESTORE_CLEAN=clean)
    ran = subprocess.run(command, env=env, capture_output=True, text=True, cwd=EXAMPLES.parent)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.count("it was displaced") >= DISPLACED_AT_LEAST[fault]
    print(fault, clean, cases := ran.stdout.splitlines()[-1])
    assert int(cases.split()[0]) > 10
