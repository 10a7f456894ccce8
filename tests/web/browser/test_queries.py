"""Writing a query, and looking at its result."""

import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from kubewright.sandbox.control_plane import Sandbox
from tests.support import wait_for
from tests.web.served import Served, start_pod


def test_a_starter_shows_as_a_graph_a_table_json_and_yaml(tab, console, shop):
    tab.open(console, shop).click("Deployments and their pods")
    expect(tab.nodes).to_have_count(4)
    expect(tab.page.locator(".edge")).to_have_count(3)
    expect(tab.page.locator(".namespace")).to_have_text(shop)
    expect(tab.nodes.first).to_have_accessible_name("Deployment web: 0/2 ready")
    tab.show("Table")
    expect(tab.column(4)).to_have_text(["Pending", "Pending"])
    tab.show("JSON")
    expect(tab.result).to_contain_text('"phase": "Pending"')
    tab.show("YAML")
    expect(tab.result).to_contain_text("phase: Pending")


def test_completion_offers_kinds_fields_and_keywords(tab, console, shop):
    tab.open(console, shop)
    for typed, choice in [
        ("MATCH (d:Deplo", "Deployment"),
        (") RET", "RETURN"),
        (" d.spec.repl", "replicas"),
    ]:
        tab.editor.press_sequentially(typed)
        tab.page.get_by_role("listbox").get_by_role("option", name=choice, exact=True).click()
    expect(tab.editor).to_have_text("MATCH (d:Deployment) RETURN d.spec.replicas")
    expect(tab.editor.locator(".t-keyword")).to_have_text(["MATCH", "RETURN"])
    expect(tab.editor.locator(".t-kind")).to_have_text("Deployment")
    tab.click("Run")
    expect(tab.column(1)).to_have_text("2")


def test_a_fault_is_marked_in_place_before_and_after_a_run(tab, console):
    marked = tab.open(console).editor.locator(".cm-lintRange-error")
    tab.editor.fill('MATCH (p:Pod {a: "🙂🙂"}), (d:Deploymnt) RETURN d')
    expect(marked).to_have_text("Deploymnt")
    tab.run('RETURN 1,\n duration("soon")')
    expect(tab.alert).to_contain_text("line 2")
    expect(marked.first).to_contain_text("duration")
    tab.run("RETURN 1")
    expect(tab.column(1)).to_have_text("1")
    expect(marked).to_have_count(0)


def test_history_outlasts_the_page(tab, console):
    tab.open(console).run("RETURN 6 * 7")
    expect(tab.column(1)).to_have_text("42")
    tab.page.goto("about:blank")
    tab.open(console).click("History")
    tab.click("RETURN 6 * 7")
    expect(tab.column(1)).to_have_text("42")


@pytest.mark.parametrize(
    "ascending",
    [[-10, -2, 0.25, 0.5, 9, 10], ["900Ki", "512Mi", "1Gi"], ["250m", "1"], ["a-2", "a-10", "b"]],
    ids=str,
)
def test_a_column_sorts_by_what_its_values_mean(tab, console, ascending):
    tab.open(console).run(f"UNWIND {ascending[1:] + ascending[:1]} AS size RETURN size")
    for expected in (ascending, ascending[::-1]):
        tab.result.get_by_role("button", name="size").click()
        expect(tab.column(1)).to_have_text(list(map(str, expected)))


def test_a_node_shows_its_yaml_and_expands(tab, console, shop):
    tab.open(console, shop).run("MATCH (d:Deployment) RETURN d")
    tab.show("Graph")
    tab.click("Deployment web")
    expect(tab.inspector).to_contain_text("image: web:latest")
    tab.click("Expand neighbours")
    expect(tab.nodes).to_have_count(5)
    tab.click("ReplicaSet web")
    tab.click("Expand neighbours")
    expect(tab.page.get_by_role("button", name="Pod web")).to_have_count(2)


def test_a_live_result_follows_the_cluster(tab, console, sandbox, kubectl, namespace, pods):
    tab.open(console, namespace).click("Deployments and their pods")
    tab.click("Live", "switch")
    pod = tab.page.get_by_role("button", name=f"Pod {pods[0]}")
    expect(pod).to_have_class("node pending")
    start_pod(sandbox, namespace, pods[0])
    expect(pod).to_have_class("node good")
    kubectl("scale", "deployment/web", "--replicas=3", "-n", namespace)
    expect(tab.nodes).to_have_count(5)
    tab.click("Deployment web")
    tab.click("Expand neighbours")
    expect(tab.nodes).to_have_count(8)
    kubectl("delete", "service/web", "-n", namespace)
    expect(tab.nodes).to_have_count(7)


def test_a_live_result_says_when_it_is_no_longer_current(tab):
    with ExitStack() as cluster:
        own = cluster.enter_context(Sandbox())
        with Served(own.kubeconfig) as console:
            tab.open(console).run("MATCH (n:Namespace) RETURN n.name")
            tab.click("Rules", "link")
            tab.sees("This cluster has no DynamicOperator kind")
            tab.click("Query", "link")
            tab.click("Live", "switch")
            expect(tab.result).to_contain_text(own.new_namespace())
            cluster.close()
            expect(tab.alert).to_contain_text("cannot watch namespaces")
    expect(tab.alert).to_contain_text("The console does not answer")
    expect(tab.page.get_by_role("switch")).not_to_be_checked()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_narrow_window_shows_every_control(tab, console, shop, scheme):
    tab.page.set_viewport_size({"width": 360, "height": 740})
    tab.page.emulate_media(color_scheme=scheme)
    tab.open(console, shop).click("Deployments and their pods")
    expect(tab.nodes).to_have_count(4)
    for control in tab.page.locator("a, button, input, select").all():
        expect(control).to_be_in_viewport(ratio=0.99)
    background = tab.page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(re.findall(r"\d+", background)[0]) < 128) == (scheme == "dark")


def test_the_keys_complete_and_comment(tab, console):
    tab.open(console).editor.press("Control+Space")
    expect(tab.page.get_by_role("option", name="MATCH")).to_be_visible()
    tab.editor.press_sequentially("UNW")
    expect(tab.page.get_by_role("listbox")).to_have_text("UNWIND")

    def accepted():  # the list ignores keys for a moment after it opens
        tab.editor.press("Tab")
        return tab.editor.inner_text() == "UNWIND"

    wait_for(accepted)
    tab.editor.press("ControlOrMeta+/")
    expect(tab.editor).to_have_text("// UNWIND")


def test_the_graph_scrolls_zooms_and_comes_back(tab, console, shop):
    tab.open(console, shop).click("Deployments and their pods")
    node = tab.nodes.first
    node.hover()
    width = node.bounding_box()["width"]
    tab.page.mouse.wheel(0, 2000)
    expect(node).not_to_be_in_viewport()
    tab.click("Show all")
    expect(node).to_be_in_viewport()
    tab.click("Zoom out")
    wait_for(lambda: node.bounding_box()["width"] < width)


def test_each_statement_has_its_result(tab, console):
    tab.open(console).run('RETURN "first"; RETURN "second"')
    expect(tab.column(1)).to_have_text("second")
    tab.page.get_by_label("Which result").select_option("Result 1")
    expect(tab.column(1)).to_have_text("first")


def test_a_user_with_rights_in_one_namespace_can_work_there(tab, reader, namespace):
    tab.open(reader).run("MATCH (d:Deployment) RETURN d.name")
    expect(tab.alert).to_contain_text("forbidden")
    field = tab.page.get_by_role("textbox", name="Namespace")
    field.fill(namespace)
    field.press("Enter")
    expect(tab.column(1)).to_have_text("web")
    tab.click("Rules", "link")
    tab.sees(f"only those in {namespace}")
    tab.sees("No rules yet")
