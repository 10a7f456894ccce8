"""A confirmed write does what its diff showed, or refuses."""

from unittest.mock import AsyncMock

import pytest

from kubewright.kube.api.writer import ApiWriter
from kubewright.web.console import Console
from kubewright.web.messages import Refusal
from kubewright.web.queries.proposals import Proposals
from kubewright.web.queries.script import Script, statements_in
from tests.support import apply
from tests.web.served import Served, names, stored

PAINT = 'MATCH (c:ConfigMap {paint: "yes"}) SET c.data.colour = "blue"'


def config_map(name, colour="red"):
    metadata = {"name": name, "labels": {"paint": "yes"}}
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": metadata,
        "data": {"colour": colour},
    }


@pytest.fixture
def colours(sandbox, namespace):
    apply(sandbox, config_map("a"), config_map("b"), namespace=namespace)
    return lambda: [stored(sandbox, namespace, "cm", name)["data"]["colour"] for name in "ab"]


@pytest.fixture
def propose(console, namespace):
    return lambda query: console.page("run", query=query, namespace=namespace).ok["proposal"]


def test_nothing_is_written_until_it_is_confirmed_and_then_once(console, propose, colours):
    proposal = propose(PAINT + " RETURN c.data.colour")
    assert [each["name"] for each in proposal["differences"]] == ["a", "b"]
    assert {"-  colour: red", "+  colour: blue"} < set(proposal["differences"][0]["lines"])
    assert colours() == ["red", "red"]
    done = console.page("confirm", ticket=proposal["ticket"]).ok
    assert [each["action"] for each in done["written"]] == ["patched", "patched"]
    assert done["results"][0]["rows"] == [["blue"], ["blue"]]
    assert colours() == ["blue", "blue"]
    assert console.page("confirm", ticket=proposal["ticket"]).status == 410


@pytest.mark.parametrize(
    "meanwhile",
    [
        ["annotate", "cm", "b", "note=edited"],
        ["label", "cm", "b", "paint-"],
        ["label", "cm", "kube-root-ca.crt", "paint=yes"],
    ],
)
def test_a_diff_that_is_out_of_date_writes_nothing(
    console, kubectl, namespace, propose, colours, meanwhile
):
    kubectl("wait", "--for=create", "cm/kube-root-ca.crt", "-n", namespace)
    ticket = propose(PAINT)["ticket"]
    kubectl(*meanwhile, "-n", namespace)
    assert console.page("confirm", ticket=ticket).status == 409
    assert colours() == ["red", "red"]


def test_a_delete_is_refused_once_its_reason_has_gone(
    console, sandbox, namespace, propose, colours
):
    ticket = propose('MATCH (c:ConfigMap {name: "a"}) WHERE NOT (c)->(:Pod) DELETE c')["ticket"]
    container = {"name": "c", "image": "i", "envFrom": [{"configMapRef": {"name": "a"}}]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "user"}}
    apply(sandbox, pod | {"spec": {"containers": [container]}}, namespace=namespace)
    assert console.page("confirm", ticket=ticket).status == 409
    assert "a" in names(sandbox, namespace, "cm")


def test_random_values_are_those_that_were_shown(console, sandbox, namespace):
    query = """CREATE (:ConfigMap {name: "t", data: {first: randomToken(20)}});
        MATCH (c:ConfigMap {name: "t"}) SET c.data.second = c.data.first + randomToken(5)"""
    proposal = console.page("run", query=query, namespace=namespace, reveal=True).ok["proposal"]
    assert len(console.page("confirm", ticket=proposal["ticket"]).ok["written"]) == 2
    data = stored(sandbox, namespace, "cm", "t")["data"]
    for (key, value), shown in zip(data.items(), proposal["differences"], strict=True):
        assert f"+  {key}: {value}" in [line.replace('"', "") for line in shown["lines"]]


def test_statements_may_build_on_each_other(console, sandbox, namespace, propose, colours):
    query = f"""MERGE (:Namespace {{name: "{namespace}-2"}});
        MERGE (:ConfigMap {{name: "c", namespace: "{namespace}-2", data: {{n: 1}}}});
        MERGE (:ConfigMap {{name: "c", namespace: "{namespace}-2", data: {{n: 2}}}});
        {PAINT}; MATCH (c:ConfigMap {{name: "a"}}) DELETE c;
        CREATE (:ConfigMap {{name: "a", data: {{colour: "new"}}}})"""
    proposal = propose(query)
    written = console.page("confirm", ticket=proposal["ticket"]).ok["written"]
    assert [(each["name"], each["action"]) for each in written] == [
        (each["name"], each["action"]) for each in proposal["differences"]
    ]
    assert colours() == ["new", "blue"]
    assert stored(sandbox, f"{namespace}-2", "cm", "c")["data"] == {"n": "2"}


@pytest.mark.parametrize(
    ("query", "edited", "left"),
    [
        (PAINT, "b", ["blue", "green"]),
        (
            'MATCH (c:ConfigMap {name: "a"}) SET c.data.first = "x";'
            'MATCH (c:ConfigMap {name: "a"}) SET c.data.colour = "blue"',
            "a",
            ["green", "red"],
        ),
    ],
)
async def test_an_edit_during_the_write_stops_it_and_is_kept(
    client, sandbox, namespace, colours, monkeypatch, query, edited, left
):
    write = ApiWriter.write

    async def then_someone_else(self, change):
        written = await write(self, change)
        if not self._dry_run:
            apply(sandbox, config_map(edited, "green"), namespace=namespace)
        return written

    monkeypatch.setattr(ApiWriter, "write", then_someone_else)
    async with Console(AsyncMock(return_value=client), namespace) as console:
        proposals = Proposals(console)
        *_, ticket = await proposals.propose(Script(await statements_in(query), namespace))
        with pytest.raises(Refusal, match="has changed since the diff") as refused:
            await proposals.confirm(ticket)
    assert [each["name"] for each in refused.value.details["written"]] == ["a"]
    assert colours() == left


def test_a_write_that_changes_nothing_needs_no_confirming(console, namespace, colours):
    query = PAINT.replace("blue", "red")
    assert console.page("run", query=query, namespace=namespace).ok["written"] == []


def test_more_changes_than_a_person_would_read_are_refused(console, namespace):
    query = f'UNWIND {list(range(501))} AS n CREATE (:ConfigMap {{name: "c" + toString(n)}})'
    assert "at most 500" in console.page("run", query=query, namespace=namespace).json["error"]


def test_read_only_refuses_on_every_route(sandbox, namespace, colours):
    with Served(sandbox.kubeconfig, "--read-only", "-n", namespace) as console:
        assert console.ask("/api/query", {"query": f"RETURN 1; {PAINT}"}).status == 403
        assert console.page("run", query=PAINT, namespace=namespace).status == 403
        assert console.page("live", query=PAINT, namespace=namespace).status == 400
        assert console.page("run", query=f"EXPLAIN {PAINT}", namespace=namespace).ok["results"]
    assert colours() == ["red", "red"]


def test_dry_run_gives_a_diff_that_cannot_be_confirmed(sandbox, namespace, colours):
    with Served(sandbox.kubeconfig, "--dry-run") as console:
        proposal = console.page("run", query=PAINT, namespace=namespace).ok["proposal"]
    assert (len(proposal["differences"]), proposal["ticket"]) == (2, None)
    assert colours() == ["red", "red"]
