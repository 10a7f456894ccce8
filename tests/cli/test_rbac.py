"""`kubewright rbac`. tests/cases holds what it prints for the examples to a real server."""

import json

import pytest
import yaml

from tests.policies.lab import policy

READS_PODS = {"cluster pods: list watch"}


@pytest.fixture
def printed(cli):
    def run(*rules, flags=()):
        text = "\n".join(json.dumps(each) for each in rules)
        return cli("rbac", "-f", "-", *flags, stdin=text)

    return run


def rule(name="a", **spec):
    return policy(name, **{"resourceKind": "pods", "serviceAccountName": "worker"} | spec)


def grants(ran):
    assert ran.code == 0, ran.err
    return {
        f"{role['metadata'].get('namespace', 'cluster')} {resource}"
        f"{''.join(f' {name}' for name in each.get('resourceNames', ()))}: "
        + " ".join(each["verbs"])
        for role in yaml.safe_load_all(ran.out)
        for each in role.get("rules", ())
        for resource in each["resources"]
    }


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"onCreate": "RETURN self.name"}, READS_PODS),
        ({"namespace": "shop", "reconcile": "DELETE self"}, {"shop pods: list watch delete"}),
        ({"reconcile": "EVICT self"}, READS_PODS | {"cluster pods/eviction: create"}),
        ({"onDelete": "RETURN self.name"}, {"cluster pods: list watch patch"}),
        (
            {"reconcile": 'SET self.status.message = "a"'},
            READS_PODS | {"cluster pods/status: patch"},
        ),
        (
            {"onCreate": 'MATCH (s:Secret {name: "a", namespace: "vault"}) SET s.type = "b"'},
            READS_PODS | {"vault secrets a: list watch patch"},
        ),
        (
            {"namespace": "shop", "onCreate": 'CREATE (:Secret {name: "a"})'},
            {"shop pods: list watch", "shop secrets: create"},
        ),
        (
            {"reconcile": 'MERGE (:Secret {name: "a"})'},
            READS_PODS | {"cluster secrets a: list watch create patch delete"},
        ),
        (
            {"namespace": "shop", "reconcile": "MERGE (:PersistentVolumeClaim {name: self.name})"},
            {"shop pods: list watch", "shop persistentvolumeclaims: list watch create patch"},
        ),
        (
            {"namespace": "shop", "onCreate": "MATCH (self)->(n:Node) RETURN n.name"},
            {"shop pods: list watch", "cluster nodes: list watch"},
        ),
        (
            {"onCreate": "RETURN self.name", "notify": {"secretName": "chat"}},
            READS_PODS | {"default secrets chat: get"},
        ),
        (
            {"resourceKind": "secrets", "mutate": 'SET self.metadata.labels.a = "b"'},
            {"cluster secrets: list watch"},
        ),
    ],
)
def test_it_grants_what_is_needed_as_narrowly_as_it_can(printed, spec, expected):
    ran = printed(rule(**spec))
    assert (grants(ran), ran.err) == (expected, "")


def test_rules_that_name_one_account_share_its_roles(printed):
    ran = printed(
        rule("a", namespace="shop", reconcile="DELETE self"),
        rule("b", onCreate="RETURN self.name"),
        flags=["-n", "ops"],
    )
    assert grants(ran) == READS_PODS | {"shop pods: delete"}
    account, *rest = yaml.safe_load_all(ran.out)
    assert account["metadata"] == {"name": "worker", "namespace": "ops"}
    assert [each["kind"] for each in rest] == [
        "ClusterRole",
        "ClusterRoleBinding",
        "Role",
        "RoleBinding",
    ]


def test_a_computed_kind_is_told_and_not_guessed(printed):
    ran = printed(rule(onCreate="RETURN 1;\nMATCH (x:{{$.metadata.labels.kind}}) DELETE x"))
    assert grants(ran) == READS_PODS and "onCreate, line 2: a kind is computed" in ran.err


def test_a_custom_kind_needs_its_crd_or_its_full_name(printed):
    ran = printed(rule(resourceKind="Widget", reconcile="DELETE self"))
    assert (ran.code, ran.out) == (2, "") and "add its CRD" in ran.err
    ran = printed(rule(resourceKind="widgets.acme.io", reconcile="DELETE self"))
    assert grants(ran) == {"cluster widgets: list watch delete"} and "acme.io" in ran.out


def test_it_tells_of_a_rule_with_no_account_and_of_files_with_no_rule(printed):
    ran = printed(rule(serviceAccountName=None, reconcile="DELETE self"))
    assert ran.code == 0 and "add `serviceAccountName: a`" in ran.err
    ran = printed({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}})
    assert ran.code == 2 and "there is no DynamicOperator" in ran.err
