"""No route gives a Secret's value until it is asked to."""

import pytest

from tests.web.served import PASSWORD, has_secret, stored

DECODED = "base64Decode(s.data.password)"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
SHOWING = [
    "MATCH (s:Secret) RETURN s",
    "MATCH (s:Secret) RETURN s.data.password",
    "MATCH (s:Secret) RETURN s.metadata",
    f'MATCH (s:Secret) RETURN s.metadata.annotations["{LAST_APPLIED}"]',
    "MATCH (s:Secret) WITH s.data AS d RETURN collect(d) AS all",
    "MATCH (:Deployment)->(x) RETURN x",
    "IN `kubewright-sandbox` MATCH (s:Secret) RETURN s.data",
]
COMPUTING = [
    f"MATCH (s:Secret) RETURN {DECODED}",
    'MATCH (s:Secret) WHERE s.data.password != "(hidden)" RETURN s.data',
    f"MATCH (s:Secret) RETURN duration({DECODED})",
    'MATCH (s:Secret) RETURN "" + toString(s.metadata.annotations)',
]
CARRYING = [
    'MATCH (s:Secret) SET s.data.password = base64Encode("new")',
    'MATCH (s:Secret) SET s.metadata.labels.seen = "yes" RETURN s',
    "MATCH (s:Secret) DELETE s",
    'MATCH (s:Secret) MERGE (:Secret {name: "copy", data: s.data})',
    f'MATCH (s:Secret) CREATE (:ConfigMap {{name: "copy", data: {{p: {DECODED}}}}})',
    'MATCH (s:Secret) CREATE (:ConfigMap {name: "copy", data: s.data});'
    'MATCH (c:ConfigMap {name: "copy"}) SET c.data.more = "x"',
]
NAMING = [
    f"MATCH (s:Secret) CREATE (:ConfigMap {{name: {DECODED}}})",
    f"MATCH (s:Secret) WITH {DECODED} AS p CREATE (:ConfigMap {{metadata: {{name: p}}}})",
    'MATCH (s:Secret) MATCH (c:ConfigMap) SET c.data[base64Decode(s.data.password)] = "x"',
]


@pytest.mark.parametrize("query", SHOWING + COMPUTING + CARRYING + NAMING)
def test_a_run_shows_values_only_when_asked(console, shop, query):
    reply = console.page("run", query=query, namespace=shop)
    assert not has_secret(reply.text)
    assert reply.status == (403 if query in COMPUTING + NAMING else 200), reply.text
    assert '"hidden": true' in reply.text
    if "seen" not in query and "duration" not in query:
        assert has_secret(console.page("run", query=query, namespace=shop, reveal=True).text)


@pytest.mark.parametrize("query", SHOWING + COMPUTING[:2])
def test_a_live_result_hides_them_though_the_cache_holds_them(console, shop, query):
    for reveal in (True, False):
        with console.live(query=query, namespace=shop, reveal=reveal) as states:
            assert has_secret(str(next(states))) == reveal


def test_the_public_route_hides_them(console, shop):
    query = f'MATCH (s:Secret {{namespace: "{shop}"}}) RETURN s'
    hidden = console.ask("/api/query", {"query": query})
    assert hidden.ok["hidden"]
    assert "password" in hidden.text
    assert not has_secret(hidden.text)
    assert has_secret(console.ask("/api/query", {"query": query, "reveal": True}).text)


def test_a_node_hides_them(console, shop):
    secret = {"apiVersion": "v1", "kind": "Secret", "namespace": shop, "name": "login"}
    shown = console.page("object", **secret).ok["yaml"]
    assert "password: (hidden)" in shown
    assert "last-applied-configuration: (hidden)" in shown
    assert not has_secret(shown + console.page("neighbours", **secret).text)
    assert PASSWORD in console.page("object", **secret, reveal=True).text


@pytest.mark.parametrize(
    "write",
    [
        f'SET c.metadata.labels.copy = {DECODED} + "!"',
        f"SET c.data.x = duration({DECODED})",
        f'CREATE (:Service {{name: "x", spec: {{type: {DECODED}}}}})',
    ],
)
@pytest.mark.parametrize("route", ["run", "draft-plan"])
def test_an_error_does_not_quote_them(console, shop, route, write):
    query = f'MATCH (s:Secret) MATCH (c:ConfigMap {{name: "settings"}}) {write}'
    reply = console.page(route, query=query, namespace=shop)
    assert reply.json.get("error") or reply.json["failures"]
    assert not has_secret(reply.text)


@pytest.mark.parametrize("query", CARRYING[3:])
def test_a_plan_hides_them(console, shop, query):
    hidden = console.page("draft-plan", query=query, namespace=shop)
    assert hidden.ok["differences"]
    assert not has_secret(hidden.text)
    assert has_secret(console.page("draft-plan", query=query, namespace=shop, reveal=True).text)


def test_a_write_copies_the_real_values_and_returns_none(console, sandbox, namespace, pods):
    query = 'MATCH (s:Secret) CREATE (c:Secret {name: "copy", data: s.data}) RETURN c'
    proposal = console.page("run", query=query, namespace=namespace).ok["proposal"]
    assert "+ data.password" in proposal["differences"][0]["lines"]
    done = console.page("confirm", ticket=proposal["ticket"])
    assert done.ok["hidden"]
    assert not has_secret(done.text)
    assert has_secret(stored(sandbox, namespace, "secret", "copy")["data"]["password"])
