"""The DynamicOperator under faults. docs/internals/faults.md gives the method."""

import pytest

from kubewright.operators.dynamic.enforcement.report_kinds import report_crds
from kubewright.operators.dynamic.installation import manifests
from kubewright.operators.dynamic.state.ledger import Ledger
from kubewright.operators.dynamic.triggers.on_create import OnCreate
from tests.examples.shipped import documents, rights
from tests.faults import faults
from tests.faults.policies import GeneratedPolicy, Policy
from tests.faults.rules import DeleteLimit, Handlers, KeptLabel, MySQL, PullSecret, TimeToLive
from tests.faults.trials import Case, Point
from tests.faults.whole_operators import Application, Override, PythonTenant, Tenant
from tests.support import apply

SCENARIOS = (Handlers, PullSecret, MySQL, DeleteLimit, KeptLabel)
slow = pytest.mark.skipif("not config.getoption('--all-faults')", reason="needs --all-faults")


@pytest.fixture(scope="module", autouse=True)
def prepared(sandbox):
    """The examples' rights and CRDs. Each trial installs a copy of its rule."""
    home = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "automation"}}
    with_crds = ("mysql", "tenants", "application")
    crds = [d for e in with_crds for d in documents(f"crds/{e}", "CustomResourceDefinition")]
    examples = ("pull-secret", "sleep-at-night", "ttl", *with_crds)
    crds += report_crds()  # or only the first trial would make them
    apply(sandbox, *manifests(), home, *crds, *map(rights, examples))
    sandbox.kubectl("wait", "--for=condition=Established", "crd", "--all")


async def test_what_is_written_just_before_a_fault_is_not_forgotten(bench):
    await bench.check(
        [
            Case(PullSecret, faults.crash_after, Point("PATCH", "secrets", 5)),
            Case(MySQL, faults.answer_lost, Point("POST", "secrets", 1)),
            Case(KeptLabel, faults.crash_after, Point("PATCH", "configmaps", 1)),
            Case(Handlers, faults.crash_after, Point("POST", "configmaps", 2)),
            Case(DeleteLimit, faults.answer_lost, Point("DELETE", "configmaps", 1)),
        ]
    )


async def test_rules_survive_failed_writes_and_crashes(bench):
    await bench.survive(SCENARIOS, faults.OF_THE_WRITE, sample=5)


async def test_rules_survive_throttling_failed_reads_and_broken_watches(bench):
    await bench.survive(SCENARIOS, faults.AROUND_IT, sample=5)


async def test_rules_survive_connections_that_fall_silent(bench, short_deadlines):
    await bench.survive(SCENARIOS[:3], [faults.silence], sample=3)


@pytest.mark.parametrize("scenario", [Tenant, PythonTenant, Application, Override])
async def test_whole_operators_survive_faults(bench, scenario):
    await bench.survive([scenario], (*faults.OF_THE_WRITE, *faults.AROUND_IT), sample=2)


@slow
@pytest.mark.parametrize("scenario", [Tenant, Application, Override])
async def test_whole_operators_survive_silence(bench, short_deadlines, scenario):
    await bench.survive([scenario], [faults.silence], sample=1)


async def test_a_rule_for_five_kinds_survives_faults(bench):
    await bench.survive([TimeToLive], (*faults.OF_THE_WRITE, *faults.AROUND_IT), sample=2)


@slow
async def test_a_rule_for_five_kinds_survives_silence(bench, short_deadlines):
    await bench.survive([TimeToLive], [faults.silence], sample=1)


@pytest.mark.parametrize("scenario", [Policy, GeneratedPolicy])
async def test_what_a_policy_writes_survives_faults(bench, scenario):
    await bench.survive([scenario], (*faults.OF_THE_WRITE, *faults.AROUND_IT), sample=3)


@slow
async def test_a_policy_survives_silence(bench, short_deadlines):
    await bench.survive([Policy], [faults.silence], sample=1)


async def test_a_migration_that_ends_unseen_does_not_run_again(bench):
    await bench.check([Case(Application, faults.crash_after, Point("PATCH", "jobs", 1))])


async def test_it_catches_an_earlier_value_that_is_saved_too_late(bench, monkeypatch):
    async def leave_it_to_the_next_batch(self):
        pass

    await bench.cases([Override], [], sample=0)
    monkeypatch.setattr(Ledger, "flush", leave_it_to_the_next_batch)
    monkeypatch.setattr(Override, "patience", 5)
    (trial,) = await bench.run(
        [Case(Override, faults.crash_after, Point("PATCH", "deployments", 1))]
    )
    assert "found 0" in trial.failure


async def test_it_catches_a_delete_budget_that_is_saved_too_late(bench, monkeypatch):
    async def leave_it_to_the_next_batch(self):
        pass

    monkeypatch.setattr(Ledger, "flush", leave_it_to_the_next_batch)
    points = [Point("DELETE", "configmaps", nth) for nth in (1, 2)]
    trials = await bench.run([Case(DeleteLimit, faults.crash_after, point) for point in points])
    assert "past the delete limit" in str([trial.failure for trial in trials])


async def test_it_catches_an_event_that_is_marked_as_handled_too_early(bench, monkeypatch):
    async def mark_first(self, obj, recorded):
        self.context.progress.note(obj, self.field, self.done(obj))
        return True

    monkeypatch.setattr(OnCreate, "confirm", mark_first)
    await bench.cases([Handlers], [], sample=0)
    monkeypatch.setattr(Handlers, "patience", 3)
    (trial,) = await bench.run([Case(Handlers, faults.error_500, Point("POST", "configmaps", 1))])
    assert trial.struck
    assert "found {}" in trial.failure


async def test_rules_survive_a_restart_of_the_api_server(bench):
    await bench.survive_restarts(SCENARIOS[:3], sample=3)


@slow
async def test_whole_operators_survive_a_restart_of_the_api_server(bench):
    await bench.survive_restarts([Tenant, Application, Override], sample=3)


@slow
async def test_a_rule_for_five_kinds_survives_a_restart_of_the_api_server(bench):
    await bench.survive_restarts([TimeToLive], sample=1)


@slow
async def test_a_policy_survives_a_restart_of_the_api_server(bench):
    await bench.survive_restarts([Policy], sample=1)
