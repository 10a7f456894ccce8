"""The operator as a process, started the way Kaniop's Deployment starts Kaniop."""

import re
from pathlib import Path
from secrets import token_hex

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from kubewright.operators.kanidm.definitions import RESOURCES
from kubewright.sandbox.control_plane import Sandbox
from tests.cli.test_run import collector
from tests.harness.server import Harness
from tests.replicas import Replica
from tests.support import eventually, install

MANUAL = Path(__file__).parents[3] / "docs/tasks/kanidm.md"


@pytest.fixture(scope="module")
def sandbox(servers):
    """Not the shared one, since the process works in every namespace."""
    with Sandbox() as own:
        install(own, *RESOURCES)
        yield own


async def test_kaniops_variables_give_its_lease_metrics_and_traces(
    sandbox, client, kanidm_server, tmp_path
):
    lab, group = Harness(sandbox, client, "default"), f"group-{token_hex(4)}"
    servers = {"domain": "localhost", "replicaGroups": [{"name": "a", "replicas": 1}]}
    await lab.create("secret", "idm-tls", stringData=kanidm_server.tls | {"tls.key": "unused"})
    await lab.create("secret", "idm-admin-passwords", stringData=kanidm_server.admin_secret)
    await lab.create("kanidm", "idm", spec=servers)
    await lab.create("kanidmgroup", group, spec={"kanidmRef": {"name": "idm"}})
    target = {"targetRef": {"name": "idm", "uid": "another"}, "restoreImage": "kanidm/server:1"}
    await lab.create("kanidmrestore", "r", spec=target | {"source": {"local": {"fileName": "b"}}})

    async with collector() as (endpoint, spans):
        env = {
            "LISTEN_ADDRESS": "127.0.0.1",
            "PORT": "0",
            "LOG_FILTER": "info,kaniop=debug",
            "LEADER_ELECTION": "true",
            "OPENTELEMETRY_ENDPOINT_URL": f"{endpoint}/v1/traces",
            "SAMPLE_RATIO": "1",
            "KUBEWRIGHT_METRICS_BIND_ADDRESS": "0",
            "KUBEWRIGHT_HEALTH_PROBE_BIND_ADDRESS": "0",
        }
        flags = "--operators=kanidm", f"--kanidm-url={kanidm_server.url}"
        with Replica(sandbox, tmp_path, *flags, env=env) as replica:
            await replica.said("ready")
            await lab.until("kanidmgroup", group, lambda it: it["status"]["ready"])
            await lab.until("kanidmrestore", "r", lambda it: it["status"]["phase"] == "Failed")
            assert (await lab.get("lease", "kaniop-leader"))["spec"]["holderIdentity"]
            port = (await replica.said("listening"))["port"]

            async def scraped():
                async with aiohttp.request("GET", f"http://127.0.0.1:{port}/metrics") as answer:
                    families = list(text_string_to_metric_families(await answer.text()))

                def total(name, /, **labels):
                    found = (s for f in families for s in f.samples if s.name == f"kaniop_{name}")
                    return sum(s.value for s in found if labels.items() <= s.labels.items())

                runs = total("reconcile_operations_total", controller="group")
                assert total("reconcile_outcome_total", controller="group") == runs > 0
                assert total("reconcile_outcome_total", controller="group", outcome="changed")
                assert total("reconcile_duration_seconds_count", controller="group")
                assert total("triggered_total", controller="group", action="Apply")
                assert total("ready") == 5
                assert total("spec_replicas", namespace="default", name="idm") == 1
                assert total("kanidm_sdk_calls_total", resource="group")
                assert total("kanidm_restore_outcomes_total", result="failure") == 1
                assert total("kubernetes_client_http_requests_total", status="200")
                return [each.name for each in families if each.name.startswith("kaniop_")]

            names = await eventually(scraped)
            replica.process.terminate()
            assert await replica.exit_status() == 0

    documented = set(re.findall(r"`(\w+?)(?:_total|_duration_seconds)?`", MANUAL.read_text()))
    short = {re.sub("^kaniop_|_created$|_duration_seconds.*", "", name) for name in names}
    assert short - documented == set()
    assert 'string_value: "kaniop"' in str(spans) and f"default/{group}" in str(spans)
    for password in kanidm_server.passwords.values():
        assert password not in replica.text + str(spans)
