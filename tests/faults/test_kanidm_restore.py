"""Kanidm's restores under faults. docs/internals/faults.md gives the method."""

import pytest

from kubewright.operators.kanidm.definitions import RESOURCES
from kubewright.operators.kanidm.restore.target import Target
from tests.faults import faults
from tests.faults.kanidm_restore import Deleted, FromStore, LostJob, RestoreScenario, Whole
from tests.faults.trials import Case, Trial
from tests.harness.minio import running_minio
from tests.operators.kanidm.restore import volume
from tests.support import install

pytestmark = pytest.mark.timeout(600)

SCENARIOS = (Whole, Deleted, LostJob, FromStore)
new_volume = volume.new_volume
slow = pytest.mark.skipif("not config.getoption('--all-faults')", reason="needs --all-faults")


@pytest.fixture(scope="module", autouse=True)
def prepared(sandbox, new_volume):
    install(sandbox, *RESOURCES)
    RestoreScenario.new_volume = new_volume
    with running_minio() as minio:
        RestoreScenario.minio, RestoreScenario.bucket = minio, minio.new_bucket()
        yield


async def test_a_restore_survives_failed_writes_and_crashes(bench):
    await bench.survive(SCENARIOS, faults.OF_THE_WRITE, sample=6)


async def test_a_restore_survives_throttling_failed_reads_and_broken_watches(bench):
    await bench.survive(SCENARIOS, faults.AROUND_IT, sample=5)


async def test_it_catches_a_restore_that_does_not_wait_for_the_servers(bench, monkeypatch):
    async def at_once(target):
        pass

    await bench.cases([Whole], [], sample=0)
    monkeypatch.setattr(Target, "stop_servers", at_once)
    [hasty] = await bench.run([Case(Whole)])
    assert "under a server" in hasty.failure


async def test_a_story_fails_by_an_assertion_that_has_no_words(bench):
    class Wordless(Whole):
        async def story(self):
            raise AssertionError

    trial = Trial(bench, Case(Wordless))
    await trial.run()
    assert trial.failure


@slow
async def test_a_restore_survives_connections_that_fall_silent(bench, short_deadlines):
    await bench.survive([Whole, FromStore], [faults.silence], sample=1)


@slow
async def test_a_restore_survives_a_restart_of_the_api_server(bench):
    await bench.survive_restarts([Whole, FromStore], sample=1)
