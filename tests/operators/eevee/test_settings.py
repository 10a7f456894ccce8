import os

import pytest

from kubewright import KubewrightError
from kubewright.operators.eevee.operator import EeveeSettings


@pytest.fixture
def read(monkeypatch):
    def with_only(**variables):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", variables)
            return EeveeSettings.from_environment()

    return with_only


def test_blank_variables_give_the_defaults(read):
    settings = read(NAMESPACE="", HTTP_API_PORT=" ", WATCH_OTHER_NAMESPACES="")
    assert (settings.watched, settings.api_port, settings.api_token) == ("eevee-bot", 9000, "")
    assert (settings.log_level, settings.json_logs) == ("debug", False)


def test_each_variable_is_read_as_people_type_it(read):
    settings = read(
        NAMESPACE="bots",
        WATCH_OTHER_NAMESPACES="True",
        KUBE_IN_CLUSTER_CONFIG="1",
        KUBERNETES_SERVICE_HOST="127.0.0.1",
        HTTP_API_HOST="::1",
        HTTP_API_PORT="8080",
        EEVEE_OPERATOR_API_TOKEN="s3cret\n",
        EEVEE_OPERATOR_SERVICE="api",
        EEVEE_RESTORE_SECONDS="7200",
        KUBEWRIGHT_IMAGE="own:1",
        LOG_LEVEL="WARN",
        NODE_ENV="production",
    )
    assert settings == EeveeSettings(
        namespace="bots",
        watch_other_namespaces=True,
        api_host="::1",
        api_port=8080,
        api_token="s3cret",
        api_service="api",
        restore_seconds=7200,
        image="own:1",
        log_level="warning",
        json_logs=True,
    )
    assert (settings.watched, settings.api_url) == ("", "http://api.bots.svc.cluster.local.:9000")
    assert "s3cret" not in repr(settings)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HTTP_API_PORT", "http"),
        ("HTTP_API_PORT", "65536"),
        ("EEVEE_RESTORE_SECONDS", "0"),
        ("WATCH_OTHER_NAMESPACES", "perhaps"),
        ("LOG_LEVEL", "loud"),
        ("KUBE_IN_CLUSTER_CONFIG", "true"),
    ],
)
def test_a_bad_variable_is_named(read, name, value):
    with pytest.raises(KubewrightError, match=name):
        read(**{name: value})
