"""A rule has its ServiceAccount's rights and no more, and only the right people may write one."""

import json

import pytest

from kubewright.kube.api.client import Client
from kubewright.kube.auth.config import load_config
from kubewright.model.errors import Forbidden
from kubewright.operators.dynamic.api import RULES
from kubewright.runtime.cache import reflector
from tests.operators.dynamic.lab import Lab, ready_condition
from tests.support import eventually

READ = "get list watch"
ANYTHING = {"resourceKind": "configmaps", "onCreate": "RETURN 1"}


@pytest.fixture
async def tenant(lab):
    """Someone who may write rules here, and impersonate the ServiceAccount `own` only."""
    await lab.account(
        "own", ("", "configmaps", f"{READ} create patch delete"), ("", "secrets", READ)
    )
    rules = [
        {"apiGroups": [RULES.group], "resources": [RULES.plural], "verbs": ["*"]},
        {
            "apiGroups": [""],
            "resources": ["serviceaccounts"],
            "resourceNames": ["own"],
            "verbs": ["impersonate"],
        },
    ]
    await lab.create("role", "author", rules=rules)
    await lab.create(
        "rolebinding",
        "author",
        roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "author"},
        subjects=[{"kind": "User", "name": "tenant"}],
    )
    async with Client(load_config(lab.sandbox.kubeconfig_for("tenant"))) as client:
        yield Lab(lab.sandbox, client, lab.namespace)


@pytest.mark.parametrize(
    ("account", "verb"), [(None, "escalate"), ("", "escalate"), ("default", "impersonate")]
)
async def test_a_tenant_cannot_borrow_other_rights(lab, tenant, account, verb):
    await tenant.rule(serviceAccountName="own", **ANYTHING)
    with pytest.raises(Forbidden, match=verb):
        await tenant.rule("second", serviceAccountName=account, **ANYTHING)
    with pytest.raises(Forbidden, match=verb):
        await tenant.edit(serviceAccountName=account)


async def test_a_tenant_cannot_edit_a_rule_that_has_the_operators_rights(lab, tenant):
    await lab.rule(**ANYTHING)
    await tenant.patch("dynamicoperator", "rule", labels={"harmless": "yes"})
    with pytest.raises(Forbidden, match="escalate"):
        await tenant.edit(onCreate="MATCH (s:Secret {namespace: ''}) DELETE s")


@pytest.mark.parametrize(
    "spec",
    [
        {"namespace": "{other}", "onCreate": "CREATE (:ConfigMap {name: self.name})"},
        {"namespace": "", "onCreate": "CREATE (:ConfigMap {name: self.name})"},
        {"onCreate": 'MATCH (s:Secret {namespace: "{other}"}) CREATE (:cm {name: s.name})'},
        {"reconcile": 'MATCH (s:Secret {namespace: ""}) MERGE (:cm {name: s.name, data: s.data})'},
        {"onCreate": 'CREATE (:ConfigMap {name: "planted", namespace: "{other}"})'},
        {"onCreate": "DELETE self"},
        {"onDelete": "RETURN 1"},
    ],
)
async def test_a_rule_reaches_nothing_beyond_its_account_though_others_have_it_cached(
    lab, tenant, spec
):
    other = await lab.new_namespace("other")
    await lab.create("secret", f"{other}/classified", stringData={"key": "value"})
    mine = await lab.create("secret", "mine")
    await lab.rule("admin", namespace="", resourceKind="secrets", reconcile="RETURN self")
    spec = {key: value.replace("{other}", other) for key, value in spec.items()}
    rule = await tenant.rule(
        serviceAccountName="own", resourceKind="secrets", reason="Forbidden", **spec
    )
    assert "grant it with this rule" in ready_condition(rule)["message"]
    assert "classified" not in json.dumps([rule, await eventually(lab.events)])
    assert await lab.names("configmaps") == await lab.names("configmaps", other) == set()
    assert await lab.get("secret", "mine") == mine


async def test_revoked_rights_stop_working_and_granted_ones_start(lab, tenant, monkeypatch):
    assert max(reflector._BRIEF_SECONDS) < 60
    monkeypatch.setattr(reflector, "_BRIEF_SECONDS", (1, 1))
    copy = "CREATE (:ConfigMap {name: self.name})"
    await tenant.rule(
        serviceAccountName="own", resourceKind="secrets", onCreate=copy, reason="Watching"
    )
    role = await lab.get("role", f"{lab.namespace}-own")
    await lab.patch("role", f"{lab.namespace}-own", rules=role["rules"][:1])
    rule = await lab.judged(reason="Forbidden")
    assert rule["status"]["activeWatchers"] == 0
    await lab.create("secret", "a")
    assert await lab.names("configmaps") == set()
    await lab.patch("role", f"{lab.namespace}-own", rules=role["rules"])
    await lab.until("configmap", "a")


async def test_finalizers_are_released_although_the_account_has_lost_its_rights(lab, tenant):
    await lab.create("configmap", "a")
    await tenant.rule(
        serviceAccountName="own",
        resourceKind="configmaps",
        onDelete="RETURN 1",
    )
    await lab.until("configmap", "a", lambda found: found["metadata"]["finalizers"])
    await lab.delete("rolebinding", f"{lab.namespace}-own")
    await lab.delete("dynamicoperator", "rule")
    await lab.gone("dynamicoperator", "rule")
    assert "finalizers" not in (await lab.get("configmap", "a"))["metadata"]
