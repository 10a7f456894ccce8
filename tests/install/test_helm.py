"""Real helm against a real API server, with the operator under the rights that it is given."""

import base64
import json

from tests.e2e.harness.programs import run
from tests.install.scenario import Holding, check_the_guides_rules, names, rule, until_watching
from tests.install.stage import EVERYTHING, OURS, PROGRAM
from tests.support import apply, wait_for

RULES = "dynamicoperators.cyphernetes-operator.cyphernet.es"
LEDGERS = "ruleledgers.kubewright.dev"
POLICIES = "validatingadmissionpolicies,validatingadmissionpolicybindings"
ANYTHING = "MATCH (p:Pod) RETURN p.name;"


def test_the_default_install_runs_the_guides_rules_and_can_do_little_else(stage, home, namespace):
    stage.install(home)
    with stage.running(home):
        check_the_guides_rules(stage, namespace, stage.end_pod)
    operator = f"{home}:kw-kubewright-dynamic"
    assert stage.may(operator, "patch", "deployments.apps")
    for verb, resource in [
        ("get", "secrets"),
        ("create", "pods"),
        ("impersonate", "serviceaccounts"),
        ("create", RULES),
        ("escalate", RULES),
        ("patch", "customresourcedefinitions.apiextensions.k8s.io"),
    ]:
        assert not stage.may(operator, verb, resource, home), (verb, resource)
    admin = ["clusterrolebinding", namespace, "--clusterrole=admin"]
    stage.kubectl("create", *admin, f"--serviceaccount={namespace}:default")
    assert stage.may(operator, "patch", LEDGERS)
    assert not stage.may(f"{namespace}:default", "patch", LEDGERS)


def test_uninstalling_releases_what_a_tenant_holds_and_a_reinstall_carries_on(
    stage, home, namespace
):
    """The operator has no right to any kind, so the hook has to fall back on the tenant's."""
    here = ["--namespace", namespace]
    stage.kubectl("create", "role", "all", "--verb=*", "--resource=secrets,configmaps", *here)
    account = f"--serviceaccount={namespace}:default"
    stage.kubectl("create", "rolebinding", "all", "--role=all", account, *here)
    values = {"managedKinds": [], "extraPermissions": [], "dynamic": {"impersonateIn": [namespace]}}
    stage.install(home, values)
    assert not stage.may(f"{home}:kw-kubewright-dynamic", "impersonate", "serviceaccounts", home)
    with stage.running(home):
        holding = Holding(stage, namespace, serviceAccountName="default")

    stage.uninstall(home)
    holding.check_released()
    assert names(stage, "crds") == {RULES, LEDGERS}
    assert len(stage.get(POLICIES)["items"]) == 2
    assert names(stage, EVERYTHING, *OURS) == set()

    stage.install(home, values)
    with stage.running(home):
        holding.check_resumed()


def test_a_namespace_that_is_gone_with_its_rights_does_not_block_uninstalling(
    stage, home, namespace
):
    stage.install(home, {"managedKinds": ["deployments.apps", "replicasets.apps"]})
    records = json.dumps([[["finalized"], ["secrets", namespace], False]])
    ledger = {
        "apiVersion": "kubewright.dev/v1",
        "kind": "RuleLedger",
        "metadata": {"name": "uid-0", "labels": {"kubewright.dev/rule-uid": "uid"}},
        "spec": {"version": 1, "rule": "shop/forced-off", "records": records},
    }
    apply(stage, ledger)
    operator = stage.sandbox.kubeconfig_for(f"system:serviceaccount:{home}:kw-kubewright-dynamic")
    remove = [*PROGRAM, "operator", "remove", "-n", home, "--helm-release=kw"]
    failed = run(*remove, f"--kubeconfig={operator}", check=False)
    assert "what the rule shop/forced-off holds: secrets is forbidden" in failed.stderr
    stage.kubectl("delete", "namespace", namespace)
    stage.uninstall(home)


def test_it_takes_over_cyphernetes_crd_and_rules(stage, home, namespace, cyphernetes_crd):
    apply(stage, cyphernetes_crd)
    stage.kubectl("wait", "--for=condition=Established", f"crd/{RULES}")
    apply(stage, rule("old", resourceKind="pods", onCreate=ANYTHING), namespace=namespace)
    assert "invalid ownership metadata" in stage.install(home, check=False).stderr
    stage.install(home, {}, "--take-ownership", "--force-conflicts")
    with stage.running(home):
        until_watching(stage, namespace, 1)

    stage.install(home, {"installCRDs": False})
    assert names(stage, "dynamicoperators", "-n", namespace) == {"old"}


def test_an_upgrade_repairs_the_crds_and_all_kinds_leaves_out_impersonation(stage, home):
    stage.install(home)
    columns = "/spec/versions/0/additionalPrinterColumns"
    patch = ["--type=json", f'--patch=[{{"op": "remove", "path": "{columns}"}}]']
    stage.kubectl("patch", "crd", LEDGERS, *patch)
    stage.install(home, {"dynamic": {"allKinds": True}}, "--force-conflicts")
    assert stage.get("crd", LEDGERS)["spec"]["versions"][0]["additionalPrinterColumns"]
    operator = f"{home}:kw-kubewright-dynamic"
    assert stage.may(operator, "delete", "widgets.acme.io")
    assert not stage.may(operator, "impersonate", "serviceaccounts", home)


def test_a_shard_runs_its_rule_with_custom_relationships(stage, home, namespace, tmp_path):
    match = {"fieldA": "$.metadata.name", "fieldB": "$.metadata.name"}
    twins = {"kindA": "pods", "kindB": "jobs.batch", "relationship": "TWIN"}
    twins["matchCriteria"] = [match | {"comparisonType": "ExactMatch"}]
    stage.install(home, {"dynamic": {"shards": ["blue"], "relationships": [twins]}})
    query = "MATCH (p:Pod)-[:TWIN]->(j:Job) RETURN j.name;"
    blue = rule("blue", resourceKind="pods", onCreate=query)
    blue["metadata"]["labels"] = {"kubewright.dev/shard": "blue"}
    apply(stage, blue, namespace=namespace)
    file = tmp_path / "relationships.yaml"
    file.write_text(stage.get("configmap", "kw-kubewright-dynamic", "-n", home)["data"][file.name])
    with stage.running(home, "kubewright.dev/shard=blue", f"--relationships={file}"):
        until_watching(stage, namespace, 1)


def test_eevee_keeps_its_kinds_and_its_token_and_stays_in_its_namespace(stage, home, namespace):
    def token():
        secret = stage.get("secret", "eevee-operator-api-token", "-n", namespace)
        return base64.b64decode(secret["data"]["token"])

    stage.kubewright("crds", "--install", "--pascal-case")
    values = {"eevee": {"enabled": True, "namespace": namespace}}
    stage.install(home, values, "--take-ownership", "--force-conflicts")
    assert stage.get("crd", "botmodules.eevee.bot")["spec"]["names"]["kind"] == "BotModule"
    first = token()
    assert len(first) >= 32
    stage.install(home, values | {"replicaCount": 2})
    assert token() == first

    module = {"apiVersion": "eevee.bot/v1", "kind": "BotModule", "metadata": {"name": "echo"}}
    apply(stage, module | {"spec": {"mountOperatorApiToken": True}}, namespace=namespace)
    with stage.running(namespace, "app.kubernetes.io/component=eevee"):
        wait_for(lambda: "eevee-echo-module" in names(stage, "deployments", "-n", namespace))
    variables = stage.get("deployment", "eevee-echo-module", "-n", namespace)["spec"]["template"]
    variables = {each["name"]: each for each in variables["spec"]["containers"][0]["env"]}
    service = variables["EEVEE_OPERATOR_API_URL"]["value"].removeprefix("http://").split(".")[0]
    assert stage.get("service", service, "-n", namespace)["spec"]["ports"][0]["port"] == 9000

    eevee = f"{namespace}:kw-kubewright-eevee"
    assert not stage.may(eevee, "get", "secrets", home)
    assert not stage.may(eevee, "patch", LEDGERS)
    assert not stage.may(f"{home}:kw-kubewright-dynamic", "get", "secrets", namespace)
    stage.install(home)
    assert token() == first
    assert names(stage, "botmodules", "-n", namespace) == {"echo"}


def test_a_second_operator_and_switching_off_without_letting_go_are_refused(stage, home, namespace):
    values = {"installCRDs": False}
    stage.install(home, values)
    assert "two would run each rule twice" in stage.install(namespace, values, check=False).stderr
    values["dynamic"] = {"enabled": False}
    advice = stage.install(home, values, check=False).stderr.split("`")[1].split()
    assert advice[:3] == ["kubewright", "operator", "remove"]
    stage.kubewright(*advice[1:])
    stage.install(home, values)
