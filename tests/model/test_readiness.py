import pytest

from kubewright.model.readiness import READINESS_FIELDS, readiness
from tests.harness.offline import obj

SEEN = {"observedGeneration": 2}
ROLLED_OUT = SEEN | {"replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}


def says(*conditions):
    return {
        "conditions": [
            dict(zip(("type", "status", "reason"), c.split(), strict=False)) for c in conditions
        ]
    }


@pytest.mark.parametrize(
    ("kind", "status", "why_not", "has_failed"),
    [
        ("ConfigMap", None, "", False),
        ("Deployment", ROLLED_OUT, "", False),
        ("Deployment", {}, "has not been seen", False),
        ("Deployment", ROLLED_OUT | {"observedGeneration": 1}, "has not been seen", False),
        ("Deployment", ROLLED_OUT | {"updatedReplicas": 1}, "has 1 of 2 replicas updated", False),
        ("Deployment", ROLLED_OUT | {"replicas": 3}, "has old replicas", False),
        ("Deployment", SEEN | says("Progressing False ProgressDeadlineExceeded"), "has stop", True),
        ("StatefulSet", ROLLED_OUT, "has 0 of 2 replicas ready", False),
        ("DaemonSet", SEEN | {"desiredNumberScheduled": 1}, "has 0 of 1", False),
        ("Job", says("Complete True"), "", False),
        ("Job", says("SuccessCriteriaMet True"), "has not finished", False),
        ("Job", says("Failed True DeadlineExceeded"), "has failed (DeadlineExceeded)", True),
        ("Pod", {"phase": "Running"}, "is not ready", False),
        ("Pod", {"phase": "Succeeded"}, "", False),
        ("PersistentVolumeClaim", {"phase": "Pending"}, "is not bound", False),
        ("Widget", says("Ready True"), "", False),
        ("Widget", says("Ready Unknown Busy"), "is not ready (Busy)", False),
        ("Widget", says("Stalled True Typo"), "is stalled (Typo)", True),
        ("Widget", {"conditions": ["odd", 1], "observedGeneration": "x"}, "", False),
        ("Widget", "odd", "", False),
    ],
)
def test_each_kind_is_judged_by_its_own_status(kind, status, why_not, has_failed):
    whole = obj(kind, "a", metadata={"generation": 2}, spec={"replicas": 2}, status=status)
    found = readiness(READINESS_FIELDS.project(whole))
    assert found == readiness(whole)
    assert (found.is_ready, found.has_failed) == (not why_not, has_failed)
    assert found.why_not.startswith(why_not)
