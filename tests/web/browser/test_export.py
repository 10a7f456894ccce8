"""A result is copied and downloaded whole, and in the order shown."""

import csv
import io
import json

import yaml
from playwright.sync_api import expect

DIGITS = list(range(101))
LONG = "é" * 600


def exported(tab, form):
    tab.click("Export")
    name, content = tab.download(f"Download as {form}")
    assert name == f"result.{form.lower()}"
    tab.click("Export")
    with tab.briefly_shows(f"Copied as {form}."):
        tab.click(f"Copy as {form}")
    text = tab.page.evaluate("navigator.clipboard.readText()")
    assert content == text.encode("utf-8-sig" if form == "CSV" else "utf-8")
    return text


def test_every_form_has_all_rows_in_the_order_shown(any_tab, console):
    tab = any_tab.open(console)
    tab.run(
        f"UNWIND {DIGITS} AS a UNWIND {DIGITS} AS b "
        f'RETURN 101 * a + b AS n, CASE WHEN a + b = 0 THEN "{LONG}" ELSE "=1+1" END AS text'
    )
    tab.sees("Showing 10,000 of 10,201 rows")
    for _ in range(2):
        tab.use(tab.result.get_by_role("button", name="n", exact=True))
    expect(tab.column(1).first).to_have_text("10200")

    rows = [{"n": n, "text": "=1+1" if n else LONG} for n in reversed(range(10_201))]
    assert json.loads(exported(tab, "JSON")) == {"rows": rows}
    assert yaml.load(exported(tab, "YAML"), yaml.CSafeLoader) == {"rows": rows}
    as_text = [[str(each["n"]), each["text"].replace("=", "'=")] for each in rows]
    assert list(csv.reader(io.StringIO(exported(tab, "CSV")))) == [["n", "text"], *as_text]

    tab.show("JSON")
    tab.sees("entries. Export gives all")
    assert json.loads(exported(tab, "JSON")) == {"rows": rows[::-1]}


def test_an_export_is_what_was_shown_and_keeps_secrets_hidden(
    tab, console, kubectl, namespace, pods
):
    tab.open(console, namespace).run("MATCH (s:Secret) RETURN s.name, s.data.password")
    expect(tab.column(2)).to_have_text("(hidden)")
    kubectl("create", "secret", "generic", "new", "--from-literal=password=x", "-n", namespace)
    assert exported(tab, "CSV") == "s.name,s.data.password\nlogin,(hidden)\n"
    tab.click("Live", "switch")
    expect(tab.column(1)).to_have_text(["login", "new"])
    assert exported(tab, "CSV").endswith("login,(hidden)\nnew,(hidden)\n")


def test_copied_is_not_said_while_a_later_copy_is_on_its_way(tab, console):
    tab.page.clock.install()
    tab.open(console).run("RETURN 1")
    expect(tab.column(1)).to_have_text("1")
    tab.click("Export")
    tab.page.clock.pause_at(tab.page.evaluate("Date.now() / 1000 + 60"))  # so the message stays
    tab.click("Copy as CSV")
    tab.sees("Copied as CSV.")
    tab.page.route("**/api/page/export", lambda route: None)
    tab.click("Export")
    tab.click("Copy as JSON")
    expect(tab.page.get_by_text("Copied as")).to_have_count(0)


def test_a_result_that_the_console_has_let_go_says_so(tab, console):
    tab.open(console).run("RETURN 1")
    expect(tab.column(1)).to_have_text("1")
    for n in range(8):
        assert console.page("run", query="RETURN 2", namespace="default", run=str(n)).ok
    tab.click("Export")
    tab.click("Copy as CSV")
    expect(tab.alert).to_contain_text("run the query again")
