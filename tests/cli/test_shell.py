"""The shell's commands, graph and suggestions, without a terminal."""

import pytest

from kubewright.kube.manifests import FileReader
from kubewright.language.editor.suggestions import suggest
from tests.support import apply, wait_for

WORKLOAD = """\
{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {selector: {app: web}}}
---
{apiVersion: v1, kind: Service, metadata: {name: b}, spec: {selector: {tier: x}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: p1, labels: {app: web}}, spec: {nodeName: n1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: p2, labels: {app: web, tier: x}}, spec: {nodeName: n2}}
---
{apiVersion: v1, kind: Node, metadata: {name: n1}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2}}
"""
CHAIN = "MATCH (s:Service)--(p:Pod)--(n:Node) RETURN s.name, p.name, n.name"


@pytest.fixture
def shell(cli, tmp_path):
    (tmp_path / "in.yaml").write_text(WORKLOAD)

    def run(*lines):
        return cli("shell", "--from", tmp_path / "in.yaml", "-o", "csv", stdin="\n".join(lines))

    return run


def test_the_graph_is_drawn_across_or_downwards(shell):
    assert shell("\\g", CHAIN).out.partition("\n\n")[2].splitlines() == [
        "Service/a ─┬─ Pod/p1 ─── Node/n1",
        "           └─ Pod/p2 ─── Node/n2",
        "Service/b ─── Pod/p2 (again)",
    ]
    assert shell("\\graph", "\\gl", f"{CHAIN} LIMIT 1").out.partition("\n\n")[2].splitlines() == [
        "Service/a",
        "└─ Pod/p1  [SERVICE_EXPOSE_POD]",
        "   └─ Node/n1  [NODE_INSPEC_POD]",
    ]


def test_the_graph_holds_only_what_is_returned(shell):
    ran = shell("\\g", "MATCH (s:Service)--(p:Pod) RETURN s, count(p)")
    assert ran.out.endswith("\n\nService/a\nService/b\n")


def test_only_a_real_semicolon_ends_a_query(shell):
    ran = shell("RETURN 'a;", "b' // c;", "/* ;", "*/ AS x; // d", "RETURN 2 AS y")
    assert (ran.code, ran.out) == (0, 'x\n"a;\nb"\ny\n2\n')


def test_a_script_stops_at_its_first_error_or_at_exit(shell):
    ran = shell("RETURN 1 AS a;", "\\n", "RETURN 2 AS b;")
    assert (ran.code, ran.out) == (2, "a\n1\n") and "usage: \\n NAME|all" in ran.err
    assert shell("RETURN 1 AS a;", "EXIT;", "RETURN 2 AS b;")[:2] == (0, "a\n1\n")


def test_settings_last_until_they_are_changed(shell):
    count = "MATCH (p:Pod) RETURN count(p) AS pods;"
    ran = shell("\\q", "\\f YAML", "\\n other", count, "\\A", "\\time", "\\format table", count)
    assert ran.out == "rows:\n- pods: 0\npods\n2\n" and ran.err.count("Took") == 1


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("help", "\\dr, \\dry-run"),
        ("\\list-macros", ":scale kind name count"),
        ("\\rr", "\nSECRET_INSPEC_POD\n"),
        ("\\rl service_expose_pod", "Service.spec.selector"),
        ("\\relationship-rule NAMESPACE_HAS_RESOURCE", "metadata.namespace"),
        ("\\pc", "apps/v1"),
        ("\\rl SERVICE_EXPOSES_POD", "did you mean SERVICE_EXPOSE_POD?"),
        ("\\grpah", "did you mean \\graph?"),
        ("\\f xml", "one of json, yaml, table, csv"),
    ],
)
def test_commands_answer(shell, line, expected):
    ran = shell(line)
    assert expected in (ran.err if ran.code else ran.out)


def test_dry_run_can_be_turned_on_and_off(cli, live_shop):
    delete = "MATCH (s:Secret) DELETE s;"
    ran = cli("shell", "--dry-run", stdin=f"{delete}\n\\dr\n\\d\n{delete}")
    assert ran.err.count("would delete") == ran.err.count("Deleted secret/login") == 1
    assert "DELETE secrets: 200" in ran.err


def test_clearing_the_cache_shows_a_new_kind(cli, sandbox, live_shop):
    cli("shell", stdin="\\cc")
    version = {"name": "v1", "served": True, "storage": True}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "conches.shell.dev"},
        "spec": {
            "group": "shell.dev",
            "scope": "Cluster",
            "names": {"kind": "Conch", "plural": "conches"},
            "versions": [version | {"schema": {"openAPIV3Schema": {"type": "object"}}}],
        },
    }
    apply(sandbox, crd)
    assert "Conch" not in cli("shell", stdin="\\pc").out
    wait_for(lambda: "Conch" in cli("shell", stdin="\\cc\n\\pc").out)


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        ("ma¦", ["MATCH"]),
        ("RETURN 1; MATCH (p:Pod) wh¦", ["WHERE"]),
        ("MATCH (d:deplo¦", ["Deployment"]),
        ("MATCH (d:sv¦", ["svc"]),
        ("MATCH (d:jobs.¦", ["jobs.batch"]),
        ("MATCH (pod:Pod)--(port:Service) RETURN po¦", ["pod", "port", "podSpec("]),
        ("MATCH (pod:Pod) DELETE ¦", ["pod"]),
        ("MATCH (p:Pod) RETURN tol¦", ["toLower("]),
        ("MATCH (p:Pod) RETURN p.s¦", ["spec", "status"]),
        ("MATCH (p:po) WHERE p.spec.containers[0].im¦ = 1", ["image", "imagePullPolicy"]),
        ("MATCH (p:Pod) UNWIND p.spec.containers AS c RETURN c.resources.l¦", ["limits"]),
        ("MATCH (p:Pod) WHERE any(v IN p.spec.volumes WHERE v.sec¦", ["secret"]),
        ("MATCH (p:Pod) WITH p AS q RETURN q.sp¦", ["spec"]),
        ("MATCH (p:Pod) RETURN 1; MATCH (p:Secret) RETURN p.s¦", ["stringData"]),
        ("WITH a AS b, b AS a RETURN a.¦", []),
        ("MATCH (p:Pod {name: 'ma¦", []),
        ("// ma¦", []),
    ],
)
async def test_suggestions_fit_the_place_of_the_cursor(text, choices):
    assert (await suggest(*text.split("¦"), FileReader([], ""))).choices == choices
