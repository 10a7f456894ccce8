"""The routes that Cyphernetes' `web` has."""

import json

import pytest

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
