import re
import subprocess
import sys

import pytest

from tests.operators.dynamic.guide import GUIDE, POD_CLEANER


def test_the_guides_rules_pass_as_one_file_saved_on_windows(cli, tmp_path):
    path = tmp_path / "rules.yaml"
    path.write_text("# ours\n---\n" + "---\n".join(GUIDE), encoding="utf-16", newline="\r\n")
    ran = cli("check", path)
    assert (ran.code, ran.out, ran.err.count("ok: ")) == (0, "", 4)


def test_each_faulty_file_is_told_with_line_column_and_caret(cli, tmp_path):
    (tmp_path / "good.cypher").write_text("// fine\nMATCH (p:Pod) RETURN p.name;")
    (tmp_path / "bad.cypher").write_text("MATCH (pod:Pod)\nDELETE pdo")
    (tmp_path / "rule.yaml").write_text(POD_CLEANER.replace("DELETE p", "DELETE q"))
    ran = cli("check", *(tmp_path / name for name in ("bad.cypher", "good.cypher", "rule.yaml")))
    assert ran.code == 1
    assert ran.err.replace(f"{tmp_path}/", "").splitlines() == [
        "error: bad.cypher: line 2, column 8: unknown variable pdo; did you mean pod?",
        "  DELETE pdo",
        "         ^^^",
        "ok: good.cypher",
        "error: rule.yaml:1: pod-cleaner: onUpdate: line 3, column 8: "
        "unknown variable q; did you mean p?",
        "  DELETE q;",
        "         ^",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MATCH (d:Deploymnet) RETURN d", "did you mean Deployment?"),
        ("MATCH (d:Deployment)->(p:Pod) RETURN p", "(:Deployment)->(:ReplicaSet)->(:Pod)"),
        (POD_CLEANER.replace("resourceKind: pods", "resourceKind: pdos"), "did you mean pods?"),
        ("MATCH (d:Deployment) WHERE d.spec.replica IS NULL DELETE d", "did you mean replicas?"),
        (POD_CLEANER.replace("Failed", "Faild"), "did you mean Failed?"),
        (POD_CLEANER.replace("$.metadata.name", "$.metadata.nmae"), "did you mean name?"),
        ("MATCH (c:Certificate)->(s:Secret) RETURN c.spec.any, s.dtaa", "did you mean data?"),
        (POD_CLEANER + "  dryrun: true\n", "unknown field spec.dryrun; did you mean dryRun?"),
        (POD_CLEANER + "  dry_run: true\n", "unknown field spec.dry_run"),
        (POD_CLEANER + "  deleteLimit: {count: 1}\n", "spec.deleteLimit.per: Field required"),
        (POD_CLEANER + "  schedule: '@daily'\n", "onSchedule and schedule go together"),
        (POD_CLEANER.replace("cyphernet.es/v1", "cyphernet.es/v2"), "a rule has apiVersion"),
        (POD_CLEANER.replace("DELETE p", "KEEP p.a = 1"), "KEEP works only in a rule's reconcile"),
    ],
)
def test_a_fault_on_stdin_is_named(cli, text, message):
    ran = cli("check", "-", stdin=text)
    assert ran.code == 1
    assert message in ran.err


def places(ran):
    """The start of each error, up to its message."""
    return re.findall(r"^error: <stdin>(.*?line \d+, column \d+)", ran.err, re.MULTILINE)


def test_all_errors_of_a_query_are_told_at_once_but_running_it_tells_the_first(cli, shop):
    text = "MATCH (p:Pod) WHERE p.stauts = 1\nRETURN q;\nMATCH (d:Deploymnet) RETURN d.spec"
    ran = cli("check", "-", stdin=text)
    assert ran.code == 1
    assert places(ran) == [": line 1, column 23", ": line 2, column 8", ": line 3, column 10"]
    assert cli("query", "--from", shop, text).err.count("error: ") == 1


def test_all_errors_in_all_queries_of_a_rule_are_told_at_once(cli):
    rule = POD_CLEANER.replace("phase", "phsae").replace("DELETE p", "DELETE q")
    ran = cli("check", "-", stdin=rule + "  onCreate: SET self.sepc.a = 1\n")
    assert ran.code == 1
    assert sorted(place.split(": ")[2] for place in places(ran)) == ["onCreate", *["onUpdate"] * 2]


def test_a_possible_crd_hides_no_error_and_causes_none(cli):
    text = (
        "MATCH (c:Certificate)->(s:Secret) RETURN c.a, s.dtaa, x; MATCH (:deploy)->(p:po) DELETE p"
    )
    ran = cli("check", "-", stdin=text)
    assert ran.err.count("warning: ") == 1
    assert places(ran) == [f": line 1, column {column}" for column in (49, 55, 64)]


def test_a_kind_that_may_be_a_crd_is_only_a_warning(cli):
    ran = cli("check", "-", stdin="MATCH (c:Certificate) RETURN c")
    assert ran.code == 0
    assert "warning: <stdin>: Certificate is not a built-in kind" in ran.err


def test_manifests_with_no_rule_among_them_do_not_pass(cli, shop):
    ran = cli("check", shop)
    assert (ran.code, ran.err) == (2, "error: there is no query and no DynamicOperator to check\n")


def test_it_loads_no_network_library():
    command = [sys.executable, "-X", "importtime", "-m", "kubewright", "check", "-"]
    ran = subprocess.run(command, input=POD_CLEANER, text=True, capture_output=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "kubewright.language.syntax.parser" in loaded and "lark" not in loaded
    assert not loaded & {"aiohttp", "httptools", "http.client", "boto3", "rattler"}


def test_plan_refuses_a_misspelt_field(cli, shop):
    ran = cli("plan", "-f", "-", "--from", shop, stdin=POD_CLEANER.replace("phase", "phsae"))
    assert ran.code == 2
    assert "p.status has no field phsae; did you mean phase?" in ran.err
