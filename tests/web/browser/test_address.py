"""Reload, Back and a shared link show the same, and none of them writes or gives away a secret."""

import re
from urllib.parse import unquote_plus, urlencode

import pytest
from playwright.sync_api import expect

from tests.web.browser.conftest import opened
from tests.web.served import ENCODED, PASSWORD, Served, has_secret, stored

PODS = "MATCH (p:Pod) RETURN p, p.status.phase"


def with_digits_as_numbers(name):
    """As the table sorts. Pods' names are random, and it puts web-8l before web-54."""
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def test_reload_back_and_a_link_show_the_same(any_tab, browser, console, shop):
    tab, page = any_tab.open(console, shop), any_tab.page
    tab.run("MATCH (s:Service) RETURN s.name")
    expect(tab.column(1)).to_have_text(["web"])
    tab.run(PODS)
    expect(tab.column(2)).to_have_text(["Pending"] * 2)
    tab.show("Table")
    first, second = sorted(tab.column(1).all_inner_texts(), key=with_digits_as_numbers)
    for _ in range(2):
        tab.use(tab.result.get_by_role("button", name="p", exact=True))
    expect(tab.column(1)).to_have_text([second, first])
    tab.click(second)

    def is_as_it_was_left(tab):
        expect(tab.page.locator(".cm-content")).to_have_text(PODS)
        expect(tab.page.get_by_role("combobox", name="Namespace")).to_have_value(shop)
        expect(tab.column(1)).to_have_text([second, first])
        expect(tab.inspector.get_by_role("heading")).to_contain_text(second)

    is_as_it_was_left(tab)
    page.reload()
    is_as_it_was_left(tab)
    tab.click("Rules", "link")
    page.go_back()
    is_as_it_was_left(tab)

    with opened(browser, page.viewport_size["width"]) as other:
        other.goto(page.url)
        other.get_by_label("This console needs its token").fill(console.token)
        other.keyboard.press("Enter")
        is_as_it_was_left(type(tab)(other))

    page.go_back()
    expect(tab.inspector).to_have_count(0)
    page.go_back()
    expect(tab.editor).to_have_text("MATCH (s:Service) RETURN s.name")
    expect(tab.column(1)).to_have_text(["web"])
    page.go_forward()
    expect(tab.column(2)).to_have_text(["Pending"] * 2)


def test_a_link_to_a_write_sends_the_server_nothing_of_it(any_tab, sandbox, namespace, pods):
    user, tab = f"visitor-{namespace}", any_tab
    link = urlencode({"q": 'MATCH (c:ConfigMap) SET c.data.colour = "blue"', "ns": namespace})
    with Served(sandbox.kubeconfig_for(user, ["system:masters"])) as console:
        tab.open(console).page.goto(f"{console.url}/#query?{link}&live=1")
        tab.sees("This query writes, so it has not been run.")
        tab.page.reload()
        tab.sees("This query writes, so it has not been run.")
        assert {each.verb for each in sandbox.requests(user)} <= {"get", "list"}
        tab.click("Run")
        expect(tab.dialog).to_contain_text("+  colour: blue")
        tab.page.reload()
        tab.sees("This query writes, so it has not been run.")
    assert stored(sandbox, namespace, "cm", "settings")["data"] == {"colour": "red"}


@pytest.mark.parametrize(
    "query",
    [
        f'CREATE (:Secret {{name: "new", stringData: {{key: "{PASSWORD}"}}}})',
        f'CREATE (:Secret {{name: "new", stringData: {{key: "{PASSWORD}"}})',
        f'MATCH (s:Secret) WHERE s.data.password = "{ENCODED}" RETURN s.name',
        f'MATCH (:Deployment)->(x {{name: "login"}}) SET x.data.other = "{ENCODED}"',
        f'RETURN 2 // CREATE (:Secret {{stringData: {{key: "{PASSWORD}"}}}})',
        'RETURN "TOKEN"',
    ],
)
def test_no_secret_gets_into_the_address_or_the_history(tab, console, shop, query):
    tab.open(console, shop).run("RETURN 1")
    expect(tab.column(1)).to_have_text("1")
    addresses = []
    tab.page.on("framenavigated", lambda frame: addresses.append(frame.url))
    tab.run(query.replace("TOKEN", console.token))
    expect(tab.page).to_have_url(f"{console.url}/#query?ns={shop}")
    if "WHERE" in query:
        tab.click("Show values")
        expect(tab.column(1)).to_have_text("login")
    kept = unquote_plus(
        " ".join([*addresses, tab.page.url, tab.page.evaluate("localStorage.history")])
    )
    assert not has_secret(kept)
    assert console.token not in kept


def test_a_link_never_shows_secret_values(tab, console, shop):
    tab.open(console, shop).run("MATCH (s:Secret) RETURN s.data.password")
    tab.click("Show values")
    expect(tab.column(1)).to_have_text(ENCODED)
    tab.page.goto(f"{tab.page.url}&reveal=true")
    tab.page.reload()
    expect(tab.column(1)).to_have_text("(hidden)")


def test_an_address_that_was_mangled_still_opens(tab, console):
    tab.open(console).page.goto(
        f"{console.url}/#nowhere?q=RETURN+7&view=__proto__&sort=-9&result=x&object=a,b&%E0%A4=%"
    )
    expect(tab.column(1)).to_have_text("7")
