"""Restores and bootstraps under faults. docs/internals/faults.md gives the method."""

from types import SimpleNamespace

import pytest

from kubewright.operators.eevee.api import RESOURCES
from kubewright.operators.eevee.botmodule import bootstrap
from kubewright.operators.eevee.storage import volumes
from tests.faults import faults
from tests.faults.eevee import Bootstrap, LostJob, Restore, VolumeScenario
from tests.faults.trials import Case, Point
from tests.harness.minio import running_minio
from tests.support import install

SCENARIOS = (Restore, Bootstrap, LostJob)
slow = pytest.mark.skipif("not config.getoption('--all-faults')", reason="needs --all-faults")


@pytest.fixture(scope="module", autouse=True)
def prepared(sandbox):
    install(sandbox, *RESOURCES)
    with running_minio() as minio:
        VolumeScenario.minio, VolumeScenario.bucket = minio, minio.new_bucket()
        yield


async def test_a_restore_whose_first_status_is_refused_still_runs(bench):
    first = Point("PATCH", "backuprestores/status", 1)
    await bench.check([Case(each, faults.error_500, first) for each in (Restore, LostJob)])


async def test_volumes_survive_failed_writes_and_crashes(bench):
    await bench.survive(SCENARIOS, faults.OF_THE_WRITE, sample=2)


async def test_volumes_survive_throttling_failed_reads_and_broken_watches(bench):
    await bench.survive(SCENARIOS, faults.AROUND_IT, sample=1)


async def test_it_catches_a_restore_under_a_pod_and_a_second_bootstrap(bench, monkeypatch):
    async def nobody(module, cluster):
        return []

    forgetful = SimpleNamespace(
        is_marked_used=lambda claim: False, is_unused=lambda claim: True, users_of=nobody
    )
    await bench.cases([Restore, Bootstrap], [], sample=0)
    monkeypatch.setattr(volumes, "users_of", nobody)
    monkeypatch.setattr(bootstrap, "volumes", forgetful)
    hasty, repeated = await bench.run([Case(Restore), Case(Bootstrap)])
    assert "under the module" in hasty.failure
    assert "a second time" in repeated.failure


@slow
async def test_volumes_survive_connections_that_fall_silent(bench, short_deadlines):
    await bench.survive(SCENARIOS, [faults.silence], sample=1)


@slow
async def test_volumes_survive_a_restart_of_the_api_server(bench):
    await bench.survive_restarts(SCENARIOS, sample=1)
