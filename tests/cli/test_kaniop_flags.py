"""Kaniop's flags and variables, as `kubewright run --operators kanidm` takes them."""

import os
from dataclasses import fields
from pathlib import Path
from unittest import mock

import pytest

from kubewright.compat.kaniop_flags import KaniopFlags
from kubewright.runtime.election.leases import Election

MANUAL = (Path(__file__).parents[2] / "docs/tasks/kanidm.md").read_text("utf-8")
KANIDM = ("run", "--operators=kanidm")
THEIRS = {
    "--listen-address": "127.0.0.1",
    "--port": "9000",
    "--log-filter": "warn",
    "--log-format": "text",
    "--sample-ratio": "0.5",
    "--idm-reconcile-interval-seconds": "5",
    "--cluster-domain": "example.org",
    "--leader-election-lease-name": "ours",
    "--leader-election-lease-namespace": "leases",
    "--leader-election-lease-ttl-seconds": "30",
}


@pytest.fixture(autouse=True)
def own_environment():
    with mock.patch.dict(os.environ):
        yield


@pytest.mark.parametrize(("flag", "value"), THEIRS.items())
def test_a_variable_without_a_prefix_counts_for_this_operator_alone(flag, value, understood):
    usual, others = understood(*KANIDM), understood("run")
    wanted = understood(*KANIDM, flag, value)
    assert wanted != usual and wanted["code"] == 0
    os.environ[flag[2:].upper().replace("-", "_")] = value
    assert understood(*KANIDM) == wanted
    assert understood("run") == others


def test_the_manual_has_each_flag():
    flags = [f"`--{each.name.replace('_', '-')}`" for each in fields(KaniopFlags)]
    assert [flag for flag in flags if flag not in MANUAL] == []


def test_the_lease_is_where_kaniop_has_it_and_its_times_follow_the_ttl(understood):
    assert understood(*KANIDM)["election"] is None
    os.environ.update(LEADER_ELECTION="true", POD_NAMESPACE="kaniop")
    got = understood(*KANIDM, "--leader-election-lease-ttl-seconds=30")
    assert got["kaniop"].leader_election_lease_name == "kaniop-leader"
    assert got["election"] == Election(
        namespace="kaniop", lease_duration=30, renew_deadline=20, retry_period=4
    )


@pytest.mark.parametrize(
    ("flags", "address"),
    [
        ((), "0.0.0.0:8080"),
        (("--port=9000", "--listen-address=::1"), "::1:9000"),
        (("--metrics-bind-address=:8443",), "0"),
        (("--operators=dynamic,kanidm",), "0"),
    ],
)
def test_metrics_are_open_to_anyone_only_where_it_stands_in_for_kaniop(flags, address, understood):
    assert understood(*KANIDM, *flags)["options"].plain_bind_address == address


@pytest.mark.parametrize(
    ("given", "level"),
    [("DEBUG", "debug"), ("warn, kaniop_person=trace", "debug"), ("kube=debug", "info")],
)
def test_a_log_filter_is_read_for_what_it_says_of_the_operator(given, level, understood):
    assert understood(*KANIDM, "--log-filter", given)["level"] == level


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("http://tempo:4318", "OTEL_EXPORTER_OTLP_ENDPOINT"),
        ("http://tempo:4318/v1/traces", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"),
    ],
)
def test_traces_go_where_kaniop_sent_them(url, variable, understood):
    os.environ["OPENTELEMETRY_ENDPOINT_URL"] = url
    understood(*KANIDM)
    assert os.environ[variable] == url
    assert os.environ["OTEL_SERVICE_NAME"] == "kaniop"
    assert os.environ["OTEL_TRACES_SAMPLER_ARG"] == "0.1"
