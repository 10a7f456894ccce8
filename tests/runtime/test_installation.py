"""The variable in which a Deployment names its operator's installation."""

import pytest

from kubewright.model.errors import KubewrightError
from kubewright.runtime.process.installation import Installation


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        ("Deployment/mirror", "KIND/NAMESPACE/NAME.*not 'Deployment/mirror'"),
        ("Deployment/ops/mirror,ClusterRole/ops/mirror", "not 'ClusterRole/ops/mirror'"),
        ("Deployment/ops/mirror,Rolle/ops/mirror", "the kinds are Deployment, Namespace"),
        ("Deployment//mirror", "not 'Deployment//mirror'"),
        ("ServiceAccount/ops/mirror", "one Deployment"),
        ("Deployment/ops/a,Deployment/ops/b", "one Deployment"),
    ],
)
def test_a_mistake_is_refused(monkeypatch, value, complaint):
    monkeypatch.setenv("KUBEWRIGHT_INSTALLATION", value)
    with pytest.raises(KubewrightError, match=complaint):
        Installation.from_environment()
