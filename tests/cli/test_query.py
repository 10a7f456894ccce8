"""`query` on a real cluster."""

import base64

import pytest

from tests.support import apply

COLOURS = "MATCH (c:ConfigMap {name: 'settings'}) RETURN c.data.colour AS colour"
PAINT = "MATCH (c:ConfigMap {name: 'settings'}) SET c.data.colour = $to"


def settings(colour):
    metadata = {"name": "settings"}
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": metadata,
        "data": {"colour": colour},
    }


@pytest.fixture
def colour_in(kubectl):
    def read(namespace):
        return kubectl("get", "cm/settings", "-n", namespace, "-ojsonpath={.data.colour}").stdout

    return read


@pytest.fixture
def other(sandbox):
    name = sandbox.new_namespace()
    apply(sandbox, settings("blue"), namespace=name)
    return name


def test_the_namespace_is_the_flag_then_the_contexts_then_default(
    cli, live_shop, other, use_contexts
):
    def seen(*args):
        return [entry["in"] for entry in cli(*args).json["a"]]

    query = "query", "MATCH (a:ServiceAccount {name: 'default'}) RETURN a.metadata.namespace AS in"
    assert seen(*query) == [live_shop]
    assert seen("-n", other, *query) == seen(*query, "-n", other) == [other]
    assert seen("-n", live_shop, *query, "-n", other) == [other]
    assert {live_shop, other} <= set(seen("-A", *query))
    use_contexts(bare="", there=other)
    assert seen(*query) == ["default"]
    assert seen("--context", "there", *query) == [other]


def test_statements_run_in_order_with_notices_on_stderr(cli, live_shop):
    text = f"{PAINT}; {COLOURS}; CREATE (x:ConfigMap {{}}); MATCH (x:cm {{name: 'x'}}) DELETE x"
    ran = cli("query", text, "--param", "to=007")
    assert ran.json == {"c": [{"colour": "007", "name": "settings"}]}
    assert ran.err.splitlines() == [
        f"Patched configmap/settings in namespace {live_shop}",
        f"Created configmap/x in namespace {live_shop}",
        f"Deleted configmap/x in namespace {live_shop}",
    ]
    assert cli("query", PAINT, "--param", "to=007").err == "Nothing to change.\n"
    assert cli("query", "MATCH (x:cm {name: 'x'}) DELETE x").err == "Nothing matched.\n"


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("MATCH (c:cm) RETRUN c", "did you mean RETURN"),
        ("RETURN $missing", "missing"),
        ("MATCH (d:Deployment) RETURN d.spec.replica", "did you mean replicas"),
        ("IN here MATCH (d:Deploymnt) RETURN d", "did you mean Deployment"),
        ("IN here, heer RETURN 1", "no context heer"),
    ],
)
def test_a_fault_in_a_later_statement_stops_the_first(cli, live_shop, colour_in, second, message):
    ran = cli("query", f"{PAINT}; {second}", "--param", "to=green")
    assert (ran.code, ran.out, colour_in(live_shop)) == (2, "", "red")
    assert ran.err.startswith("error: ") and message in ran.err


def test_a_typo_for_one_context_stops_a_write_to_another(cli, live_shop, use_contexts, colour_in):
    use_contexts(a=live_shop, b=live_shop)
    text = f"IN a {PAINT}; IN b MATCH (d:Deployment) RETURN d.spec.replica"
    assert (cli("query", text, "--param", "to=green").code, colour_in(live_shop)) == (2, "red")


def test_a_typo_in_the_shell_deletes_nothing(cli, live_shop, kubectl, colour_in):
    delete, typo = "MATCH (c:ConfigMap) DELETE c;", "MATCH (d:Deployment) RETURN d.spec.replica;"
    for script, hint in [
        ("MATCH (d:Deployment) WHERE d.spec.replica IS NULL DELETE d;", "replicas"),
        (f"{delete} {typo}", "replicas"),
        (f"{delete}\n\\f csv\n{typo}", "replicas"),
        (f"{delete}\nMATCH (d:Deployment) RETRUN d;", "RETURN"),
    ]:
        ran = cli("shell", stdin=script)
        assert ran.code == 2 and f"did you mean {hint}" in ran.err
    assert colour_in(live_shop) == "red" and kubectl("get", "deploy/web", "-n", live_shop).stdout
    assert "Deleted configmap/settings" in cli("shell", stdin=f"{delete}\nexit\n{typo}").err


def test_a_dry_run_shows_a_diff_and_changes_nothing(cli, live_shop, colour_in):
    ran = cli("--dry-run", "query", f"{PAINT}; {COLOURS}", "--param", "to=green")
    assert ran.json["c"][0]["colour"] == "green"
    assert f"Dry run mode: would patch configmap/settings in namespace {live_shop}\n" in ran.err
    assert "\n-  colour: red\n+  colour: green\n" in ran.err
    assert colour_in(live_shop) == "red"


def test_the_server_checks_a_dry_run(cli, live_shop):
    ran = cli("query", "MATCH (d:Deployment) SET d.spec.replicas = -1", "--dry-run")
    assert ran.code == 2 and "greater than or equal to 0" in ran.err


@pytest.mark.parametrize("write", ["SET s.data.password = base64Encode('swordfish')", "DELETE s"])
def test_a_diff_of_a_secret_shows_paths_and_no_values(cli, live_shop, write):
    ran = cli("query", f"MATCH (s:Secret) {write}", "--dry-run", "-l", "debug")
    assert ran.code == 0 and " data.password\n" in ran.err
    for secret in ("hunter2", "swordfish"):
        assert secret not in ran.err and base64.b64encode(secret.encode()).decode() not in ran.err


def test_each_context_of_in_has_its_own_namespace(cli, live_shop, other, use_contexts):
    use_contexts(a=live_shop, b=other)
    assert cli("query", f"IN a, b {COLOURS}").json == {
        "a_c": [{"colour": "red", "name": "settings"}],
        "b_c": [{"colour": "blue", "name": "settings"}],
    }
    ran = cli("query", f"IN b, a {COLOURS}", "--format", "csv")
    assert ran.out == "context,colour\nb,blue\na,red\n"


def test_a_failure_in_one_context_is_named_and_the_others_finish(
    cli, live_shop, other, use_contexts, kubectl
):
    use_contexts(a=live_shop, b=other)
    ran = cli("query", "IN a, b CREATE (login:Secret {})")
    assert ran.code == 2 and "error: context a: " in ran.err
    assert f"Created secret/login in namespace {other} (context b)" in ran.err
    assert kubectl("get", "secret/login", "-n", other, "-oname").stdout == "secret/login\n"


def test_discovery_is_kept_on_disk_between_runs(cli, live_shop):
    cli("query", COLOURS)
    (request,) = cli("query", COLOURS, "-l", "DEBUG").err.splitlines()
    assert request.startswith("GET configmaps: 200")


def test_a_forbidden_read_is_an_error_and_not_a_pass(cli, sandbox):
    nobody = sandbox.kubeconfig_for("nobody")
    ran = cli("query", "MATCH (p:Pod) RETURN p", "--fail-if-any", "--kubeconfig", nobody)
    assert (ran.code, ran.out) == (2, "") and "forbidden" in ran.err


def test_a_dump_by_kubectl_answers_as_the_cluster_does(cli, live_shop, kubectl):
    text = "MATCH (d:Deployment)--(s:Secret) RETURN d.spec, d.metadata.creationTimestamp, s.data"
    live = cli("query", text).json
    assert live["s"]
    for form in ("yaml", "json"):
        dump = kubectl("get", "deploy,secret", "-n", live_shop, "-o", form).stdout
        assert cli("query", text, "--from", "-", stdin=dump).json == live


@pytest.mark.parametrize(
    ("query", "requests"),
    [
        (COLOURS, ["GET configmaps"]),
        (
            "MATCH (d:Deployment)->(r:ReplicaSet)->(p:Pod)->(s:Service) RETURN s.name",
            ["GET deployments.apps", "GET pods", "GET replicasets.apps", "GET services"],
        ),
    ],
)
def test_a_repeated_query_costs_one_request_for_each_kind(cli, live_shop, query, requests):
    assert cli("query", query).code == 0
    said = cli("query", query, "-l", "debug").err
    assert sorted(line.partition(":")[0] for line in said.splitlines()) == requests
