"""A namespace that does not exist is not taken for one that is empty."""

import pytest

from tests.support import grant

PODS = "MATCH (p:Pod) RETURN p.name"
TYPO = "there is no namespace defualt; did you mean default?"


@pytest.mark.parametrize(
    "arguments",
    [
        [PODS, "-n", "defualt"],
        [PODS, "-n", "defualt", "-l", "warn"],
        ["MATCH (p:Pod {name: 'web'}) RETURN p", "-n", "defualt"],
        ["MATCH (n:Namespace)->(p:Pod) RETURN p.name", "-n", "defualt"],
        ["OPTIONAL MATCH (p:Pod) RETURN count(p)", "-n", "defualt"],
        ["MATCH (p:Pod {namespace: 'defualt'}) RETURN p"],
        ["MATCH (p:Pod {namespace: $n}) RETURN p", "--param", "n=defualt"],
    ],
    ids=" ".join,
)
def test_an_empty_result_says_that_the_namespace_is_missing(cli, use_contexts, arguments):
    use_contexts(here="default")
    ran = cli("query", *arguments)
    assert (ran.code, ran.err) == (0, f"warning: {TYPO}\n")


def test_the_contexts_namespace_and_the_shells_are_checked_too(cli, use_contexts, namespace):
    use_contexts(here=namespace, stale=f"{namespace}x")
    missing = f"there is no namespace {namespace}x; did you mean {namespace}?"
    assert cli("query", f"IN here, stale {PODS}").err == f"warning: stale: {missing}\n"
    assert f"warning: {TYPO}\n" in cli("shell", stdin=f"\\n defualt\n{PODS};").err


def test_a_check_does_not_pass_on_a_typo(cli, use_contexts, namespace):
    use_contexts(here=namespace)
    assert cli("query", PODS, "--fail-if-any", "-n", "defualt") == (2, "", f"error: {TYPO}\n")
    assert cli("query", PODS, "--fail-if-any")[::2] == (0, "")


def test_a_typo_leads_to_no_write_elsewhere(cli, live_shop, kubectl):
    text = (
        f"MATCH (c:ConfigMap {{name: 'settings', namespace: '{live_shop}'}}) "
        "OPTIONAL MATCH (s:Secret) WITH c, s WHERE s IS NULL DELETE c"
    )
    assert cli("query", text, "-n", "defualt") == (2, "", f"error: {TYPO}\n")
    assert kubectl("get", "cm/settings", "-n", live_shop).stdout
    ran = cli("query", "CREATE (s:Secret)", "-n", "defualt")
    assert (ran.code, ran.err) == (2, f"error: Secret defualt/s: {TYPO}\n")


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_script_may_make_the_namespace_that_it_works_in(cli, use_contexts, namespace, flags):
    use_contexts(here=f"{namespace}-new")
    text = f"MERGE (:Namespace {{name: '{namespace}-new'}}) MERGE (c:cm {{name: 'c'}}); {PODS}"
    ran = cli("query", text, *flags)
    assert ran.code == 0 and "configmap/c" in ran.err and "there is no" not in ran.err


@pytest.mark.parametrize(
    ("verbs", "said"), [([], False), (["get"], True), (["list"], True)], ids=str
)
def test_only_who_may_read_namespaces_is_told(cli, sandbox, namespace, verbs, said):
    grant(sandbox, namespace, resources=["pods"])
    if verbs:
        grant(sandbox, namespace, verbs=verbs, role=f"{namespace}-2", resources=["namespaces"])
    as_user = "query", PODS, "--kubeconfig", sandbox.kubeconfig_for(namespace)
    assert cli(*as_user, "-n", "defualt")[::2] == (0, f"warning: {TYPO}\n" * said)
    assert cli(*as_user, "-n", namespace)[::2] == (0, "")


def test_over_files_a_namespace_exists_if_anything_is_in_it(cli, shop):
    files = (
        "apiVersion: v1\nkind: Secret\nmetadata: {name: a, namespace: shop}\n---\n"
        "apiVersion: v1\nkind: Namespace\nmetadata: {name: empty}\n"
    )

    def said(namespace, *more):
        return cli("query", PODS, "--from", "-", "-n", namespace, *more, stdin=files).err

    missing = "there is no namespace shpo in these files; did you mean shop?"
    assert said("shpo") == f"warning: {missing}\n"
    assert said("shop") == said("empty") == said("any", "--from", shop) == ""


def test_a_notice_of_the_statement_itself_goes_to_stderr(cli, shop):
    text = "MATCH (c:ConfigMap), (s:Secret {name: 'done'}) DELETE c, s;"
    for ran in (cli("query", text, "--from", shop), cli("shell", "--from", shop, stdin=text)):
        assert (ran.code, ran.out) == (0, "") and "\nwarning: " in f"\n{ran.err}"
        assert "would delete" not in ran.err
