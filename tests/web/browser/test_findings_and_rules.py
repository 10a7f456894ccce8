"""What the console tells of policies and rules, in a cluster that has only this file's."""

import pytest
from playwright.sync_api import expect

from kubewright.operators.dynamic.installation import manifests
from kubewright.sandbox.control_plane import Sandbox
from tests.replicas import QUICK, Replica
from tests.support import apply, install
from tests.web.served import Served, has_secret, open_shop

POLICIES = """
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: colours, namespace: default}
spec:
  resourceKind: configmaps
  severity: high
  description: Red is <b>kept</b> for alarms.
  validate: WITH self WHERE self.data.colour = "red" RETURN "it is red" AS message
---
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: passwords, namespace: default}
spec:
  resourceKind: secrets
  severity: low
  validate: WITH self WHERE self.data.password <> "" RETURN "has " + self.data.password AS message
"""
NO_FINALIZERS = '{"metadata": {"finalizers": null}}'
RULE = """
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: mark}
spec:
  resourceKind: configmaps
  namespace: NAMESPACE
  reconcile: WITH self WHERE self.data.colour = "red" KEEP self.metadata.labels.alarm = "yes"
"""


@pytest.fixture(scope="module")
def own(servers):
    with Sandbox() as sandbox:
        install(sandbox, *manifests())
        yield sandbox


@pytest.fixture(scope="module")
def console(own):
    with Served(own.kubeconfig) as served:
        yield served


@pytest.fixture
def shop(own):
    namespace = own.new_namespace()
    open_shop(own, namespace)
    yield namespace
    own.kubectl("delete", "dynamicoperators", "--all", "-A")


def listed(tab):
    return tab.page.get_by_role("navigation", name="Findings").get_by_role("button")


def test_with_no_policy_the_librarys_findings_show_live(any_tab, own, console, shop):
    tab = any_tab.open(console)
    tab.click("Findings", "link")
    tab.sees("the library's default set")
    tab.choose("Namespace", shop)
    missing = listed(tab).filter(has_text="settings")
    expect(listed(tab).filter(has_text=f"Deployment {shop}/web").first).to_be_visible()
    expect(missing).to_have_count(0)

    own.kubectl("delete", "configmap/settings", "-n", shop)
    tab.use(missing)
    finding = tab.page.get_by_role("article", name="Finding")
    expect(finding.get_by_role("region", name="Policy")).to_contain_text("AS message")
    expect(tab.inspector).to_contain_text("image: web:latest")
    tab.use(finding.get_by_role("button", name="Secret login"))
    expect(tab.inspector).to_contain_text("password: (hidden)")

    tab.page.reload()
    expect(finding).to_contain_text("settings")
    own.kubectl("create", "configmap", "settings", "-n", shop)
    expect(finding).to_contain_text("finds nothing in this object now")
    tab.click("Back to the findings")
    expect(tab.page.get_by_role("combobox", name="Namespace")).to_have_value(shop)
    expect(missing).to_have_count(0)


def test_installed_policies_take_over_and_are_filtered(any_tab, own, console, shop):
    tab = any_tab.open(console)
    tab.click("Findings", "link")
    tab.choose("Namespace", shop)
    apply(own, POLICIES)
    expect(listed(tab)).to_contain_text(["it is red", "has (hidden)"])
    expect(tab.page.get_by_text("default set")).to_have_count(0)
    assert not has_secret(tab.page.content())
    severities = tab.page.get_by_role("combobox", name="Severity").get_by_role("option")
    expect(severities).to_have_text(["All severities", "high (1)", "low (1)"])

    tab.choose("Rule", "default/colours")
    expect(listed(tab)).to_contain_text(["it is red"])
    expect(severities).to_have_text(["All severities", "high (1)"])
    tab.choose("Rule", "")
    tab.choose("Severity", "low")
    expect(listed(tab)).to_have_count(1)
    expect(listed(tab)).to_contain_text("has (hidden)")
    tab.choose("Severity", "")
    tab.use(listed(tab).first)
    tab.sees("Red is <b>kept</b> for alarms.")


def test_a_user_with_few_rights_is_told_what_was_not_judged(tab, reader, namespace):
    tab.open(reader).page.goto(f"{reader.url}/#query?ns={namespace}")
    tab.click("Findings", "link")
    tab.sees(f"only from {namespace}")
    tab.sees("You may not list the cluster's policies")
    expect(tab.alert).to_contain_text("forbidden")


def test_why_and_the_rules_page_follow_the_operator(any_tab, own, console, shop, tmp_path):
    apply(own, RULE.replace("NAMESPACE", shop), namespace=shop)
    tab, nobody = any_tab.open(console, shop), "No operator is running this rule"
    tab.click("Rules", "link")
    tab.sees(f"{nobody}: none has reported on it.")
    with Replica(own, tmp_path, *QUICK):
        expect(tab.page.get_by_role("button", name="mark")).to_contain_text("Watching")
        expect(tab.alert).to_have_count(0)
        tab.click("Query", "link")
        tab.run("MATCH (c:ConfigMap) RETURN c")
        tab.click(f"{shop}/settings")
        tab.show("Why")
        expect(tab.inspector).to_contain_text("keeps metadata.labels.alarm")
        tab.click(f"{shop}/kube-root-ca.crt")
        tab.show("Why")
        expect(tab.inspector).to_contain_text('self.data.colour = "red" is not true')
        tab.click(f"{shop}/mark", "link")
    tab.sees(f"{nobody}: its operator was last heard from at 20")
    tab.sees("1 rule has no running operator.")
    own.kubectl("patch", "dynamicoperator/mark", "-n", shop, "--type=merge", "-p", NO_FINALIZERS)
