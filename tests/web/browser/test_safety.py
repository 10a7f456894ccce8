"""Objects' text stays text, Secrets stay hidden, and other pages get nothing."""

import json
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from playwright.sync_api import expect

from tests.support import apply
from tests.web.served import ENCODED, Served, has_secret, names

MARKUP = "<img src=x onerror=window.ran=1><script>window.ran=1</script><b id=bold>bold</b>"
TOKEN = "correct-horse-battery"


def test_an_annotation_that_holds_html_shows_as_text(tab, console, sandbox, namespace):
    metadata = {"name": "page", "annotations": {"note": MARKUP}}
    apply(
        sandbox,
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata},
        namespace=namespace,
    )

    def is_text_in(place):
        expect(place).to_contain_text(MARKUP)
        expect(tab.page.locator("body :is(script, #bold, img[onerror])")).to_have_count(0)
        assert tab.page.evaluate("window.ran") is None

    match = 'MATCH (c:ConfigMap {name: "page"})'
    tab.open(console, namespace).run(f"{match} RETURN c, c.metadata.annotations.note")
    for view in ("Table", "JSON", "YAML"):
        tab.show(view)
        is_text_in(tab.result)
    tab.show("Graph")
    tab.click("ConfigMap page")
    is_text_in(tab.inspector)
    tab.run(f"{match} RETURN duration(c.metadata.annotations.note)")
    expect(tab.alert).to_contain_text(MARKUP[:30])
    tab.run(f"{match} SET c.data.copy = c.metadata.annotations.note")
    is_text_in(tab.dialog)


@contextmanager
def other_origin(folder):
    (folder / "index.html").write_text("<title>Another site</title>")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_a_page_from_another_origin_cannot_run_a_query(
    browser, console, sandbox, namespace, tmp_path
):
    body = json.dumps({"query": f'CREATE (planted:ConfigMap {{namespace: "{namespace}"}})'})
    url = f"{console.url}/api/query"

    def post(page, **options):
        send = "([url, options]) => fetch(url, options).then(r => r.status, () => 'failed')"
        return page.evaluate(send, [url, {"method": "POST", "body": body} | options])

    as_json = {"headers": {"Content-Type": "application/json"}}
    signed = {"headers": as_json["headers"] | {"Authorization": f"Bearer {console.token}"}}
    with other_origin(tmp_path) as elsewhere, browser.new_page() as page:
        page.goto(elsewhere)
        assert post(page, **as_json) == post(page, **signed) == "failed"
        assert post(page, mode="no-cors") == "failed"
        page.set_content(
            f"<form method=post enctype=text/plain action={url}>"
            f"""<input name='{body[:-1]}, "pad": "' value='"}}'><button>Send</button></form>"""
        )
        with page.expect_response(url) as answer:
            page.get_by_role("button").click()
        assert answer.value.status == 403
        assert "planted" not in names(sandbox, namespace, "cm")

        page.goto(elsewhere)
        with page.expect_console_message(lambda said: "frame-ancestors" in said.text):
            page.set_content(f"<iframe src={console.url}></iframe>")

        page.goto(console.url)  # the same request works from the console's own page
        assert post(page, **signed) == 200
    assert "planted" in names(sandbox, namespace, "cm")


def test_secret_values_reach_the_browser_only_when_asked_for(tab, console, shop):
    answers = []
    tab.page.on("requestfinished", answers.append)
    tab.open(console, shop).run("MATCH (s:Secret) RETURN s, s.data.password")
    expect(tab.column(2)).to_have_text("(hidden)")
    tab.click(shop)
    expect(tab.inspector).to_contain_text("password: (hidden)")
    received = "".join(each.response().text() for each in list(answers))
    assert "(hidden)" in received
    assert not has_secret(received)

    tab.inspector.get_by_role("button", name="Show values").click()
    expect(tab.inspector).to_contain_text(ENCODED)
    tab.click("Close")
    tab.click("Show values")
    expect(tab.column(2)).to_have_text(ENCODED)
    tab.click("Run")  # each run asks anew
    expect(tab.column(2)).to_have_text("(hidden)")


def test_a_query_that_writes_a_secret_stays_out_of_the_history(tab, console, shop):
    tab.open(console, shop).run('CREATE (s:Secret {stringData: {key: "typed-in"}})')
    expect(tab.dialog).to_contain_text("+ data.key")
    tab.click("Cancel")
    tab.run("RETURN 1")
    expect(tab.column(1)).to_have_text("1")
    assert tab.page.evaluate("localStorage.history") == '["RETURN 1"]'


def test_a_console_with_a_token_asks_for_it(tab, sandbox):
    with Served(sandbox.kubeconfig, env={"KUBEWRIGHT_WEB_TOKEN": TOKEN}) as console:
        field = tab.open(console).page.get_by_label("This console needs its token")
        field.fill("wrong")
        field.press("Enter")
        expect(tab.alert).to_have_text("That is not the token.")
        field.fill(TOKEN)
        field.press("Enter")
        tab.run("RETURN 1")
        expect(tab.column(1)).to_have_text("1")


def test_the_link_opens_the_console_and_its_token_goes_nowhere_else(tab, console, tmp_path):
    page, sent = tab.page, []
    page.on("request", sent.append)
    tab.open(console).run("RETURN 1")
    expect(tab.column(1)).to_have_text("1")
    address = f"{console.url}/#query?q=RETURN+1&ns=default"
    assert page.url == address
    page.reload()
    expect(tab.editor).to_be_visible()
    with other_origin(tmp_path) as elsewhere:
        page.evaluate("url => { location.href = url }", elsewhere)
        page.wait_for_url(f"{elsewhere}/")
        stored = page.evaluate("JSON.stringify([sessionStorage, localStorage, document.referrer])")
        assert console.token not in stored + str(sent[-1].all_headers())
    assert page.context.cookies() == []
    assert not [each.url for each in sent if console.token in each.url.partition("#")[0]]
    page.go_back()
    assert page.url == address
    page.go_back()
    assert page.url == f"{console.url}/"


def test_a_tab_without_the_token_takes_the_link(tab, console):
    field = tab.page.get_by_label("This console needs its token")
    tab.page.goto(console.url)
    expect(field).to_be_visible()
    tab.page.goto(console.link)  # only the fragment differs
    expect(tab.editor).to_be_visible()
    assert console.token not in tab.page.url

    tab.page.evaluate("sessionStorage.clear()")
    tab.page.reload()
    field.fill(console.link)
    field.press("Enter")
    expect(tab.editor).to_be_visible()


def test_a_misspelt_namespace_is_named_above_the_result(tab, console):
    tab.open(console).run('MATCH (p:Pod {namespace: "defualt"}) RETURN p.name')
    tab.sees("there is no namespace defualt; did you mean default?")
