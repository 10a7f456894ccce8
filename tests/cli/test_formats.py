import csv
import io
import json
import random
import re

import pytest
import yaml

from kubewright.kube.manifests import read_documents
from tests.harness.offline import obj

TWO = "UNWIND [1, 22] AS n RETURN n, 'x' AS text; RETURN null AS none"
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
HOSTILE = "[red]a[/red] \x1b]0;title\x07\x9b2J\r\u202e\nerror: b"


@pytest.fixture
def show(cli, shop):
    def show(form, values):
        text = "UNWIND $all AS value RETURN value"
        ran = cli("query", text, "--from", shop, "-o", form, "--param", f"all={json.dumps(values)}")
        assert ran.code == 0, ran.err
        return ran.out

    return show


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("Table", "n    text\n1    x\n22   x\n\nnone\n<none>\n"),
        ("CSV", 'n,text\n1,x\n22,x\n\nnone\n""\n'),
        ("yaml", 'rows:\n- "n": 1\n  text: x\n- "n": 22\n  text: x\n---\nrows:\n- none: null\n'),
    ],
)
def test_each_statement_prints_its_own_result(cli, shop, form, expected):
    assert cli("query", TWO, "--from", shop, "--format", form) == (0, expected, "")


def test_json_is_sorted_and_indented_by_two(cli, shop):
    ran = cli("query", "RETURN {b: [], a: 'é'} AS m", "--from", shop)
    expected = {"rows": [{"m": {"a": "é", "b": []}}]}
    assert ran.out == json.dumps(expected, indent=2, ensure_ascii=False) + "\n"


def test_a_table_aligns_wide_letters_and_cuts_nothing(cli, shop):
    text = f"UNWIND ['日本', 'abc'] AS a RETURN a, '{'x' * 300}' AS b"
    lines = cli("query", text, "--from", shop, "-o", "table").out.splitlines()
    assert lines == ["a      b", "日本   " + "x" * 300, "abc    " + "x" * 300]


@pytest.mark.parametrize("form", ["json", "yaml", "table"])
def test_no_value_can_command_the_terminal(show, form):
    out = show(form, [HOSTILE, "a\u202e\nb"])
    assert "[red]a[/red]" in out and not CONTROL.search(out) and "\nerror" not in out


def test_no_name_can_command_the_terminal_through_a_notice_or_a_diff(cli):
    manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": HOSTILE}}
    ran = cli("query", "MATCH (p:Pod) DELETE p", "--from", "-", stdin=json.dumps(manifest))
    assert "would delete pod/[red]a" in ran.err
    assert not CONTROL.search(ran.err) and "\nerror" not in ran.err


def test_csv_keeps_text_and_numbers_and_disarms_formulas(show):
    kept = ['a,"b"', "a\nb", "a\rb", "007", "-5", "-0.5", "-100m", "a=b"]
    formulas = ["=1+1", "+1", "-1+cmd|x", "@SUM(A1)", " =1", "\t1", "--flag"]
    out = show("csv", [*kept, *formulas, -3, -1e-9, True, ["a", 1]])
    _, *cells = (cell for (cell,) in csv.reader(io.StringIO(out, newline="")))
    assert cells == [*kept, *(f"'{text}" for text in formulas), "-3", "-1e-09", "true", '["a",1]']


def test_json_and_yaml_read_back_as_the_same_data(show, tmp_path):
    rng = random.Random(3)
    pieces = [
        *"yn019.e_-:=~#'\" \n\t\r\x85\u2028\u202e\ufeffé😀",
        "<<",
        "0o",
        "on",
        "2024-01-02",
        "---",
    ]
    texts = ["".join(rng.choices(pieces, k=rng.randint(0, 4))) for _ in range(1500)]
    values = [*texts, *({text: 1} for text in texts), 1e-9, 1.5e30, 0.5, True, None, {}, []]
    expected = {"rows": [{"value": value} for value in values]}
    assert json.loads(show("json", values)) == expected
    (tmp_path / "out.yaml").write_bytes(show("yaml", values).encode())
    assert read_documents(tmp_path / "out.yaml") == [expected]
    assert yaml.safe_load((tmp_path / "out.yaml").read_bytes()) == expected


@pytest.mark.parametrize(
    ("form", "shown"), [("json", "2000Mi"), ("yaml", "2000Mi"), ("csv", "2000Mi"), ("table", "2Gi")]
)
def test_only_a_table_rounds_a_quantity(cli, shop, form, shown):
    text = 'RETURN quantity("1000Mi") * 2 AS a, "2001Mi" AS b, toString(quantity("2002Mi")) AS c'
    out = cli("query", text, "--from", shop, "-o", form).out
    assert re.findall(r"\d+[MG]i", out) == [shown, "2001Mi", "2002Mi"]


@pytest.mark.parametrize(
    ("form", "expected"),
    [("csv", "space,pods\na,\nb,\n,3\n"), ("table", "space   pods\na\nb\n        3\n")],
)
def test_a_total_stands_once(cli, form, expected):
    pods = [obj("Pod", place) for place in ("a/web", "a/db", "b/web")]
    given = yaml.safe_dump_all([obj("Namespace", "a"), obj("Namespace", "b"), *pods])
    text = "MATCH (n:Namespace)->(p:Pod) RETURN n.name AS space, COUNT{p} AS pods"
    assert cli("query", text, "-A", "--from", "-", "-o", form, stdin=given) == (0, expected, "")
