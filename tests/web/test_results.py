"""Graphs, neighbours and live results."""

import json
from pathlib import Path

import pytest

from kubewright.model.kinds import Kind
from kubewright.web.views.health import health_of
from tests.support import apply
from tests.web.served import Served, start_pod

STARTERS = json.loads((Path(__file__).parents[2] / "console/src/query/starters.json").read_text())
WEB = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}


@pytest.mark.parametrize("starter", STARTERS, ids=lambda starter: starter["title"])
def test_each_starter_runs(console, shop, starter):
    reply = console.page("run", query=starter["query"], namespace=shop).ok
    if "proposal" in reply:
        assert [each["name"] for each in reply["proposal"]["differences"]] == ["web"]
    else:
        assert reply["results"][0]["total"] == {"Images": 1, "Secrets": 0}.get(
            starter["title"].split()[0], 2
        )


def test_a_graph_has_each_objects_health(console, sandbox, namespace, pods):
    start_pod(sandbox, namespace, pods[0])
    query = "MATCH (s:Service)->(p:Pod) RETURN s.name, p.name"
    graph = console.page("run", query=query, namespace=namespace).ok["results"][0]["graph"]
    assert [(each["name"], each["state"]) for each in graph["nodes"]] == [
        ("web", "none"),
        (pods[0], "good"),
        (pods[1], "pending"),
    ]
    assert [(each["from"], each["to"]) for each in graph["edges"]] == [(0, 1), (0, 2)]


def condition(name, status, reason=None):
    return {"type": name, "status": status, "reason": reason}


@pytest.mark.parametrize(
    ("resource", "status", "expected"),
    [
        ("pods", {"phase": "Running"}, ("pending", "Not ready")),
        ("pods", {"containerStatuses": [{"state": {"waiting": {"reason": "X"}}}]}, ("bad", "X")),
        ("pods", {"phase": "Succeeded"}, ("good", "Succeeded")),
        ("deployments.apps", {}, ("bad", "0/1 ready")),
        (
            "daemonsets.apps",
            {"numberReady": 1, "desiredNumberScheduled": 2},
            ("pending", "1/2 ready"),
        ),
        ("jobs.batch", {"conditions": [condition("Failed", "True", "Late")]}, ("bad", "Late")),
        ("things.acme.io", {"conditions": [condition("Ready", "True")]}, ("good", "Ready")),
        ("things.acme.io", {"conditions": [condition("Ready", "False")]}, ("bad", "Not Ready")),
        ("things.acme.io", {"conditions": "fine", "phase": [1]}, ("none", "")),
        ("things.acme.io", "fine", ("none", "")),
    ],
)
def test_health(resource, status, expected):
    plural, _, group = resource.partition(".")
    kind = Kind(group=group, version="v1", name="Any", plural=plural, namespaced=True)
    assert health_of(kind, {"metadata": {}, "status": status}) == expected


def test_neighbours_are_of_every_related_kind(console, shop):
    found = console.page("neighbours", **WEB, namespace=shop).ok
    kinds = {each["kind"] for each in found["nodes"]}
    assert kinds == {"Deployment", "ReplicaSet", "Service", "Secret", "ConfigMap"}


def test_neighbours_that_are_forbidden_are_named(reader, namespace):
    found = reader.page("neighbours", **WEB, namespace=namespace).ok
    assert {each["kind"] for each in found["nodes"]} == {"Deployment", "Service"}
    assert {"secrets", "replicasets.apps"} <= set(found["forbidden"])


def test_a_forbidden_live_result_says_so_and_recovers(reader, kubectl, namespace):
    with reader.live(query="MATCH (p:Pod) RETURN p.name", namespace=namespace) as states:
        assert "forbidden" in next(states)["error"]
        kubectl(
            "create", "rolebinding", "all", "--clusterrole=admin", "--user=reader", "-n", namespace
        )
        assert next(each for each in states if "error" not in each)["results"][0]["total"] == 2


def test_a_live_result_follows_a_watch_and_lists_nothing_again(sandbox, namespace, pods):
    user, query = f"live-{namespace}", "MATCH (p:Pod) RETURN p.status.phase"
    with (
        Served(sandbox.kubeconfig_for(user, ["system:masters"])) as console,
        console.live(query=query, namespace=namespace) as states,
    ):

        def reads():
            return [
                each for each in sandbox.requests(user) if each.verb != "watch" and each.resource
            ]

        assert next(states)["results"][0]["rows"] == [["Pending"], ["Pending"]]
        before = reads()
        start_pod(sandbox, namespace, pods[1])
        assert next(states)["results"][0]["rows"] == [["Pending"], ["Running"]]
        assert reads() == before != []


def test_a_fault_is_placed_without_running_the_query(console):
    def fault(query):
        return console.page("check", query=query, namespace="").ok.get("at")

    assert fault("MATCH (p:Pod) DELETE p") is None
    at = fault("MATCH (p:Pod)\nMATCH (d:Deploymnt) RETURN d")
    assert (at["line"], at["column"], at["length"]) == (2, 10, 9)


def test_one_huge_value_is_cut_short_and_counted(console):
    digits = list(range(100))
    query = f'UNWIND {digits} AS a UNWIND {digits} AS b RETURN collect("{"x" * 300}") AS all'
    (result,) = console.page("run", query=query, namespace="").ok["results"]
    assert result["rows"][0][0].endswith("x…")
    assert (result["document"]["shown"], result["document"]["total"]) == (0, 1)


@pytest.mark.parametrize("route", ["object", "draft", "convert"])
def test_a_kind_that_is_newer_than_the_console_is_found(
    console, sandbox, kubectl, namespace, route
):
    console.ask("/api/convert-resource-name?name=pod")
    group, kind = f"{namespace}.example.com", f"New{route}"
    plural = f"{kind.lower()}s"
    version = {"name": "v1", "served": True, "storage": True}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version | {"schema": {"openAPIV3Schema": {"type": "object"}}}],
        },
    }
    apply(sandbox, crd)
    kubectl("wait", "--for=condition=Established", f"crd/{plural}.{group}")
    new = {"apiVersion": f"{group}/v1", "kind": kind}
    apply(sandbox, new | {"metadata": {"name": "one"}}, namespace=namespace)
    if route == "convert":
        reply = console.ask(f"/api/convert-resource-name?name={kind}")
    else:
        query = f"MATCH (n:{kind}) DELETE n"
        reply = console.page(route, **new, name="one", namespace=namespace, query=query)
    kubectl("delete", f"crd/{plural}.{group}")
    assert reply.status == 200, reply.text
