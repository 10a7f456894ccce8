"""The routes that Cyphernetes' `web` has."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import wait_for
from tests.web.served import Served, names


@pytest.fixture
def own(sandbox, namespace):
    """A console whose settings a test may change."""
    with Served(sandbox.kubeconfig, "-n", namespace) as served:
        yield served


def test_a_query_gives_its_result_and_graph_as_strings(console, shop):
    query = (
        f'MATCH (s:Service {{namespace: "{shop}"}})->(d:Deployment) RETURN s.name, d.spec.replicas'
    )
    reply = console.ask("/api/query", {"query": query}).ok
    assert json.loads(reply["result"]) == {
        "s": [{"name": "web"}],
        "d": [{"name": "web", "spec": {"replicas": 2}}],
    }
    assert json.loads(reply["graph"]) == {
        "Nodes": [
            {"Id": "s", "Kind": "Service", "Name": "web", "Namespace": shop},
            {"Id": "d", "Kind": "Deployment", "Name": "web", "Namespace": shop},
        ],
        "Edges": [
            {"From": "Service/web", "To": "Deployment/web", "Type": "SERVICE_EXPOSE_DEPLOYMENT"}
        ],
    }


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        ({"query": "MATCH (p:Pod"}, 400, "line 1"),
        ({"query": "MATCH (p:Pod) RETURN q"}, 400, "q"),
        ({"query": "RETURN $missing"}, 400, "missing"),
        ({"query": 1}, 400, "cannot read the request"),
        (b"{", 400, "cannot read the request"),
        (b'{"query": "\xff"}', 400, "cannot read the request"),
        ({"query": "RETURN 1 " + " " * 2**20}, 400, "1 MiB"),
        ({"query": "MATCH (p:Pood) RETURN p"}, 500, "did you mean Pod"),
        ({"query": "IN nowhere MATCH (p:Pod) RETURN p"}, 500, "nowhere"),
    ],
    ids=range(9),
)
def test_a_failure_is_json_with_its_status(console, body, status, said):
    reply = console.ask("/api/query", body)
    assert (reply.status, said in reply.json["error"]) == (status, True), reply.text


def test_the_small_routes(console):
    assert console.ask("/api/health").ok == {"status": "ok"}
    assert console.ask("/api/context").ok == {
        "context": "kubewright-sandbox",
        "namespace": "default",
    }
    assert console.ask("/api/convert-resource-name?name=deploy").ok == {"singular": "deployments"}
    assert console.ask("/api/convert-resource-name?name=nothing").status == 400
    completed = console.ask("/api/autocomplete?query=MATCH+(d:Deploy)&position=15").ok
    assert completed == {"suggestions": ["Deployment"]}
    assert console.ask("/api/autocomplete?query=M&position=2").status == 400
    assert console.ask("/api/nothing").status == 404
    assert "<title>Kubewright" in console.ask("/any/other/path").text


def test_the_namespace_and_dry_run_can_be_switched(own, sandbox, namespace):
    def create(name):
        return own.ask("/api/query", {"query": f"CREATE ({name}:ConfigMap)"}).ok

    listed = own.ask("/api/namespaces").ok
    assert listed["current"] == namespace
    assert {"default", namespace} <= set(listed["namespaces"])
    other = sandbox.new_namespace()
    assert own.ask("/api/namespace", {"namespace": other}).ok == {"namespace": other}
    create("real")
    assert own.ask("/api/config").ok == {"dryRun": False}
    assert own.ask("/api/config", {"dryRun": True}).ok == {"dryRun": True}
    create("dry")
    assert {"real", "dry"} & set(names(sandbox, other, "configmaps")) == {"real"}
    assert own.ask("/api/config", {"dryRun": False}).ok == {"dryRun": False}


def test_no_request_makes_the_console_less_safe_than_its_flags(sandbox, namespace):
    with Served(sandbox.kubeconfig, "--dry-run", "-n", namespace) as console:
        refused = console.ask("/api/config", {"dryRun": False})
        assert refused.status == 403 and "--dry-run" in refused.json["error"]
        assert console.ask("/api/config", {"dryRun": True}).ok == {"dryRun": True}
        assert console.ask("/api/namespace", {"namespace": ""}).status == 403
        assert console.ask("/api/context").ok["namespace"] == namespace
        assert console.ask("/api/query", {"query": "CREATE (made:ConfigMap)"}).ok
    assert "made" not in names(sandbox, namespace, "configmaps")


def test_a_misspelt_namespace_is_a_notice(console, shop):
    notices = ["there is no namespace defualt; did you mean default?"]
    query = "MATCH (p:Pod) RETURN p.name"
    assert console.page("run", query=query, namespace="defualt").ok["notices"] == notices
    assert console.page("run", query=query, namespace=shop).ok["notices"] == []
    with console.live(query=query, namespace="defualt") as states:
        assert next(states)["notices"] == notices
    query = 'MATCH (p:Pod {namespace: "defualt"}) DELETE p'
    assert console.ask("/api/query", {"query": query}).ok["notices"] == notices


def test_a_misspelt_field_deletes_nothing(console, sandbox, namespace, pods):
    here = f'{{namespace: "{namespace}"}}'
    for query in [
        f"MATCH (d:Deployment {here}) WHERE d.spec.replica IS NULL DELETE d",
        f"MATCH (c:ConfigMap {here}) DELETE c; MATCH (d:Deployment) RETURN d.spec.replica",
    ]:
        for route in ("/api/query", "/api/page/run"):
            reply = console.ask(route, {"query": query, "namespace": namespace})
            assert "did you mean replicas" in reply.json["error"]
    assert {"web", "settings"} <= set(names(sandbox, namespace, "deployments,configmaps"))


def creating(namespace, names):
    return (
        f'UNWIND {json.dumps(names)} AS n CREATE (:ConfigMap {{name: n, namespace: "{namespace}"}})'
    )


def test_a_write_that_fails_part_way_says_how_far_it_got(console, namespace):
    reply = console.ask("/api/query", {"query": creating(namespace, ["a", "B", "c"])})
    assert (reply.status, reply.json["stopped"]) == (
        500,
        f"Stopped: 1 written, 2 not written (ConfigMap {namespace}/B; ConfigMap {namespace}/c)",
    )


def test_a_console_that_is_stopped_during_a_write_logs_how_far_it_got(sandbox, namespace, tmp_path):
    log, query = tmp_path / "stderr", creating(namespace, [f"c{n}" for n in range(5000)])
    with (
        log.open("w") as stderr,
        ThreadPoolExecutor() as pool,
        Served(sandbox.kubeconfig, stderr=stderr) as console,
    ):
        pool.submit(console.ask, "/api/query", {"query": query})
        wait_for(lambda: "c0" in names(sandbox, namespace, "configmaps"))
        console.process.terminate()
        assert console.process.wait(30) == 143
    last = log.read_text().splitlines()[-1].replace(",", "")
    written, left = map(int, re.search(r"(\d+) written (\d+) not written", last).groups())
    stored = len(set(names(sandbox, namespace, "configmaps")) - {"kube-root-ca.crt"})
    assert written <= stored <= 5000 - left <= written + 1
