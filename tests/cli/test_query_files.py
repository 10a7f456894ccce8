"""`query --from`, parameters, and the user's relationships."""

import pytest

LATEST = """// images that drift
MATCH (d:Deployment) WHERE d.spec.template.spec.containers[*].image ENDS WITH $tag
RETURN count(d) AS drifting;
"""
RELATIONSHIPS = """\
relationships:
- kindA: configmaps
  kindB: secrets
  relationship: SAME_PLACE
  matchCriteria:
  - {fieldA: $.metadata.namespace, fieldB: $.metadata.namespace, comparisonType: ExactMatch}
"""


@pytest.fixture
def query(cli, shop):
    return lambda *args, **more: cli("query", "--from", shop, *args, **more)


def test_a_match_a_pass_and_an_error_have_different_exit_codes(query):
    assert query(LATEST, "--fail-if-any", "--param", "tag=:latest").code == 1
    assert query(LATEST, "--fail-if-any", "--param", "tag=:v1").code == 0
    assert query(LATEST, "--param", "tag=:latest").code == 0
    assert query(LATEST, "--fail-if-any").code == 2
    assert query(LATEST, "--fail-if-anything").code == 2
    assert query("// nothing", "--fail-if-any").code == 2


def test_a_match_in_any_statement_fails(query):
    assert (
        query("MATCH (s:Secret) RETURN s.name; MATCH (p:Pod) RETURN p", "--fail-if-any").code == 1
    )


def test_only_comments_do_nothing_and_need_no_cluster(cli):
    assert cli("query", "// later\n/* maybe */") == (0, "", "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_query_on_stdin_may_be_saved_on_windows(query, encoding):
    saved = LATEST.replace("\n", "\r\n").encode(encoding)
    assert query("-", "--param", "tag=latest", stdin=saved).json == {"rows": [{"drifting": 1}]}


def test_files_are_searched_in_every_namespace_unless_one_is_given(query):
    more = "apiVersion: v1\nkind: Secret\nmetadata: {name: far, namespace: away}"
    args = "MATCH (s:Secret) RETURN s.metadata.namespace AS n", "--from", "-", "-o", "csv"
    assert query(*args, stdin=more).out == "n\naway\ndefault\n"
    assert query(*args, "-n", "shop", stdin=more).out == "n\nshop\n"


def test_a_write_to_files_is_a_preview_that_later_statements_see(query, shop):
    before = shop.read_bytes()
    ran = query("MATCH (c:ConfigMap) DELETE c; MATCH (c:ConfigMap) RETURN c")
    assert ran.json == {"c": []} and shop.read_bytes() == before
    assert "would delete configmap/settings" in ran.err and "\n-  colour: red\n" in ran.err


def test_a_higher_log_level_hides_notices(query):
    assert query("MATCH (p:Pod) DELETE p").err == "Nothing matched.\n"
    assert query("MATCH (p:Pod) DELETE p", "-l", "warn") == (0, "", "")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["IN a RETURN 1"], "IN names clusters"),
        (["RETURN 1", "--context", "a"], "give only one"),
        (["-", "--from", "-"], "not both"),
        (["RETURN 1", "--from", "nowhere.yaml"], "cannot read nowhere.yaml"),
        (["RETURN 1", "--relationships", "nowhere.yaml"], "cannot read nowhere.yaml"),
        (["RETURN 1", "-n", ""], "it is empty"),
        (["RETURN 1", "--param", "a"], "NAME=VALUE"),
        (["RETURN 1", "--param", "a=\udcff"], "not valid UTF-8"),
        (["RETURN 1", "--param", "a=1", "--param-string", "a=2"], "given twice"),
        (["RETURN 1", "--param", "a=" + "[" * 101 + "]" * 101], "at most 100 deep"),
        (["UNWIND [1, 2, 3] AS n RETURN n", "--max-rows", "2"], "at most 2 rows"),
        (["MATCH (d:Deploymnt) RETURN d"], "did you mean Deployment"),
    ],
)
def test_bad_input_is_a_plain_error(query, args, message):
    ran = query(*args)
    assert (ran.code, ran.out) == (2, "") and message in ran.err and "Traceback" not in ran.err


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((text, text) for text in ["007", "1.10", "1e3", "", " 3", "true ", "a=b", "NaN", "[a"]),
        *((text, text) for text in ["no", "9" * 25, '") DELETE d //']),
        ("3", 3),
        ("-1.5", -1.5),
        ("true", True),
        ('"3"', "3"),
        ('[1, {"a": null}]', [1, {"a": None}]),
    ],
)
def test_a_parameter_is_json_or_else_exactly_its_text(query, text, value):
    ran = query("RETURN $a AS a, $b AS b", "--param", f"a={text}", "--param-string", f"b={text}")
    assert repr(ran.json) == repr({"rows": [{"a": value, "b": text}]})


def test_the_users_relationships_load_from_home_or_from_a_flag(query, user_folder):
    text = "MATCH (c:ConfigMap)--(s:Secret) RETURN s.name AS s", "-o", "csv"
    assert query(*text).code == 2
    (user_folder / "other.yaml").write_text(f"# mine\n---\n{RELATIONSHIPS}", "utf-16")
    assert query(*text, "--relationships", user_folder / "other.yaml").out == "s\nlogin\n"
    (user_folder / "relationships.yaml").write_text(RELATIONSHIPS)
    assert query(*text).out == "s\nlogin\n"
    (user_folder / "relationships.yaml").write_text(RELATIONSHIPS.replace("kindB", "kindC"))
    assert "relationships.yaml: " in query(*text).err
