"""A delete's diff names what the cluster's own garbage collector then removes."""

import pytest

from tests.support import apply, wait_for
from tests.web.served import Served, names, stored


@pytest.fixture
def family(sandbox, namespace):
    def make(name, *owners):
        references = [
            {"apiVersion": "v1", "kind": "ConfigMap", "name": each, "uid": uids[each]}
            for each in owners
        ]
        metadata = {"name": name, "labels": {"family": "yes"}, "ownerReferences": references}
        body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
        apply(sandbox, body, namespace=namespace)
        uids[name] = stored(sandbox, namespace, "cm", name)["metadata"]["uid"]

    uids = {}
    for line in ("a", "b", "child a", "grandchild child", "shared a b", "both a grandchild"):
        make(*line.split())
    return set(uids)


def taken(proposal):
    found = (each.get("dependents", {"named": []})["named"] for each in proposal["differences"])
    return [each for named in found for each in named]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ('MATCH (c:ConfigMap {name: "a"}) DELETE c', {"child", "grandchild", "both"}),
        ('MATCH (c:ConfigMap {name: "b"}) DELETE c', set()),
        (
            'MATCH (c:ConfigMap) WHERE c.name IN ["a", "b", "child"] DELETE c',
            {"grandchild", "both", "shared"},
        ),
        (
            'MATCH (c:ConfigMap {name: "child"}) REMOVE c.metadata.ownerReferences;'
            'MATCH (c:ConfigMap {name: "a"}) DELETE c',
            set(),
        ),
    ],
)
def test_it_is_what_then_goes(console, sandbox, namespace, family, query, expected):
    proposal = console.page("run", query=query, namespace=namespace).ok["proposal"]
    assert sorted(each["name"] for each in taken(proposal)) == sorted(expected)
    assert console.page("confirm", ticket=proposal["ticket"]).ok
    deleted = {each["name"] for each in proposal["differences"] if each["action"] == "deleted"}
    left = family - expected - deleted
    wait_for(lambda: family & set(names(sandbox, namespace, "cm")) == left)


def test_a_namespace_takes_all_that_is_in_it(console, shop):
    query = f'MATCH (n:Namespace {{name: "{shop}"}}) DELETE n'
    (difference,) = console.page("run", query=query, namespace=shop).ok["proposal"]["differences"]
    kinds = difference["dependents"]["kinds"]
    assert kinds.items() >= {"Deployment": 1, "Pod": 2, "Secret": 1, "Service": 1}.items()


def test_a_crd_takes_its_objects(console, sandbox, orders, namespace):
    order = {"apiVersion": "rules.example.dev/v1", "kind": "Order", "metadata": {"name": "tea"}}
    apply(sandbox, order, namespace=namespace)
    query = 'MATCH (c:crd {name: "orders.rules.example.dev"}) DELETE c'
    (difference,) = console.page("run", query=query, namespace="").ok["proposal"]["differences"]
    count = len(sandbox.kubectl("get", "orders.rules.example.dev", "-A", "-o=name").stdout.split())
    assert difference["dependents"]["kinds"]["Order"] == count


def test_what_the_user_may_not_list_is_named(sandbox, kubectl, namespace, family):
    user = f"deleter-{namespace}"
    kubectl("create", "role", user, "--verb=get,list,delete", "--resource=cm", "-n", namespace)
    kubectl("create", "rolebinding", user, f"--role={user}", f"--user={user}", "-n", namespace)
    with Served(sandbox.kubeconfig_for(user)) as console:
        query = 'MATCH (c:ConfigMap {name: "a"}) DELETE c'
        proposal = console.page("run", query=query, namespace=namespace).ok["proposal"]
    assert len(taken(proposal)) == 3
    assert "may take more with them: cannot list " in proposal["notices"][-1]
