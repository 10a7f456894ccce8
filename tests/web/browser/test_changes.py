"""Confirming a write, and the rules page."""

import yaml
from playwright.sync_api import expect

from tests.replicas import Replica
from tests.support import apply, wait_for
from tests.web.served import Served, stored

PAINT = 'MATCH (c:ConfigMap) WHERE c.data.colour = "red" SET c.data.colour = "blue"'


def colour(sandbox, namespace):
    return stored(sandbox, namespace, "cm", "settings")["data"]["colour"]


def test_a_write_shows_its_diff_and_waits(tab, console, sandbox, namespace, pods):
    tab.open(console, namespace).run(PAINT)
    expect(tab.dialog).to_contain_text("+  colour: blue")
    tab.page.keyboard.press("Enter")  # a stray key must not confirm it
    tab.sees("Nothing was written.")
    assert colour(sandbox, namespace) == "red"
    tab.click("Run")
    tab.click("Apply 1 change")
    tab.sees(f"Applied 1 change: patched ConfigMap {namespace}/settings.")
    assert colour(sandbox, namespace) == "blue"


def test_a_diff_that_is_out_of_date_is_refused(tab, console, sandbox, kubectl, namespace, pods):
    tab.open(console, namespace).run(PAINT)
    expect(tab.dialog).to_be_visible()
    kubectl("label", "cm/settings", "edited=yes", "-n", namespace)
    tab.click("Apply 1 change")
    expect(tab.alert).to_contain_text("nothing was written")
    assert colour(sandbox, namespace) == "red"


def test_read_only_says_why_it_refuses(tab, sandbox, shop):
    with Served(sandbox.kubeconfig, "--read-only") as console:
        tab.open(console, shop).run(PAINT)
        expect(tab.alert).to_contain_text("--read-only")


def test_a_query_becomes_a_rule_that_the_rules_page_follows(
    tab, console, sandbox, kubectl, installed, namespace, pods, tmp_path
):
    tab.open(console, namespace).editor.fill(PAINT)
    tab.click("Turn this query into a rule")
    tab.dialog.get_by_label("Name").fill("paint")
    expect(tab.dialog).to_contain_text("name: paint")
    with tab.page.expect_download() as download:
        tab.click("Download")
    apply(sandbox, download.value.path().read_text())
    tab.click("Close")

    def edit(spec):
        kubectl("patch", "dynamicoperator/paint", "-n", namespace, "--type=merge", "-p", spec)

    def section(name):
        return tab.page.get_by_role("region", name=name)

    tab.click("Rules", "link")
    listed = tab.page.get_by_role("button", name="paint")
    listed.click()
    expect(listed).to_contain_text("No operator")
    tab.click("Show what it would change now")
    expect(section("Plan")).to_contain_text("+  colour: blue")
    with Replica(sandbox, tmp_path):
        console.rule(namespace, "paint", lambda rule: rule["note"] == "DryRun")
        expect(section("Held back by dryRun")).to_contain_text("settings")
        edit("spec: {dryRun: false}")
        expect(section("Recent changes")).to_contain_text(f"{namespace}/settings data.colour")
        expect(listed).to_contain_text("Watching")
        assert colour(sandbox, namespace) == "blue"
        tab.click("Plan again")
        expect(section("Plan")).to_contain_text("nothing to change")
        edit("""spec: {reconcile: 'SET self.metadata.labels.a = "no good"'}""")
        expect(section("Recent errors")).to_contain_text("no good")
        expect(listed).to_contain_text("Invalid")
        kubectl("delete", "dynamicoperator/paint", "-n", namespace)
    expect(listed).to_have_count(0)


def test_a_deletes_diff_shows_what_goes_with_it(any_tab, console, shop):
    tab = any_tab.open(console, shop)
    tab.run("MATCH (d:Deployment) DELETE d")
    expect(tab.dialog).to_contain_text("Goes with it: 1 ReplicaSet, 2 Pod")
    expect(tab.dialog).to_contain_text("1 to delete, which takes 3 more with it")
    tab.use(tab.dialog.locator("summary"))
    taken = tab.dialog.get_by_role("list", name="Deleted with it").get_by_role("listitem")
    expect(taken).to_contain_text([f"ReplicaSet {shop}/web-", f"Pod {shop}/web-", "Pod"])
    tab.click("Cancel")
    tab.sees("Nothing was written.")


def test_a_drafts_late_answer_leaves_the_name_to_the_one_who_types_it(tab, console, shop):
    held = []

    def hold_the_first(route):
        route.continue_() if held else held.append(route)

    tab.page.route("**/api/page/draft", hold_the_first)
    tab.open(console, shop).editor.fill(PAINT)
    tab.click("Turn this query into a rule")
    name = tab.dialog.get_by_label("Name")
    wait_for(lambda: name.click() or held)
    held[0].continue_()
    expect(tab.dialog).to_contain_text("name: set-configmap-colour")
    tab.page.keyboard.type("paint")
    expect(name).to_have_value("paint")
    expect(tab.dialog).to_contain_text("serviceAccountName: paint")
    name.clear()
    expect(tab.dialog).to_contain_text("serviceAccountName: set-configmap-colour")


def test_a_draft_has_a_name_rights_and_a_limit_or_says_why_not(any_tab, console, shop):
    tab = any_tab.open(console, shop)
    tab.run('MATCH (p:Pod) WHERE p.status.phase = "Failed" DELETE p')
    tab.sees("Nothing to change.")
    tab.click("Turn this query into a rule")
    expect(tab.dialog.get_by_placeholder("delete-failed-pods")).to_be_visible()
    expect(tab.dialog).to_contain_text("deleteLimit")
    name, content = tab.download("Download")
    kinds = [each["kind"] for each in yaml.safe_load_all(content)]
    assert name == "delete-failed-pods.yaml"
    assert kinds == ["ServiceAccount", "Role", "RoleBinding", "DynamicOperator"]
    tab.click("Close")

    tab.run("MATCH (d:Deployment) SET d.spec.replicas = d.spec.replicas + 1")
    tab.click("Cancel")
    tab.click("Turn this query into a rule")
    expect(tab.alert).to_contain_text("`d.spec.replicas = d.spec.replicas + 1` changes the value")
    expect(tab.dialog.get_by_role("button", name="Download")).to_be_disabled()
