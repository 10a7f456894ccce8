"""A folder that holds a whole repository, and not only manifests."""

import json
import re
from pathlib import Path

import pytest

RULE = Path(__file__).parents[2] / "examples/pull-secret.yaml"
WEB = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {replicas: 2}
"""
STRAY = WEB.replace("web", "stray")
MANIFESTS = {
    "deploy/base/web.yaml": WEB,
    "chart/templates/fixed.yaml": WEB.replace("web", "fixed"),
    "flux/kustomization.yaml": (
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: apps}\n"
    ),
}
OTHERS = {
    "chart/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
    "chart/values.yaml": "kind: DaemonSet\nmetadata: {}\n",
    "chart/files/extra.json": json.dumps([{"apiVersion": "v1", "kind": "Pod"}]),
    "chart/templates/web.yaml": "{{- if .Values.on }}\n" + STRAY + "{{- end }}\n",
    "chart/templates/tests/quoted.yaml": STRAY.replace("stray", '"{{ .Release.Name }}"'),
    "deploy/base/kustomization.yaml": "resources: [web.yaml]\n",
    "deploy/prod/kustomization.yaml": """\
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
patches: [{path: ./more.yaml}, {patch: "- op: remove\\n  path: /a"}, {path: ../shared/ops.json}]
patchesStrategicMerge: [old.yaml]
configMapGenerator: [{name: samples, files: [key=sample.yaml]}]
""",
    "deploy/prod/more.yaml": WEB.replace("2", "9"),
    "deploy/prod/old.yaml": "metadata: {name: web}\nspec: {replicas: 8}\n",
    "deploy/prod/sample.yaml": STRAY,
    "deploy/shared/ops.json": '[{"op": "remove", "path": "/metadata/labels"}]',
    "package.json": '{"name": "shop", "keywords": ["kind"]}',
    "tsconfig.json": '{\n  // what kind of module\n  "compilerOptions": {"strict": true,},\n}',
    "azure-pipelines.yml": "steps:\n- ${{ if x }}: {script: kind create cluster}\n",
    "compose.yaml": "services: {web: {image: web}}\n",
    "ci/workflow.yml": "on: push\njobs: {a: {env: {kind: {{ matrix.kind }} }}}\n",
    "ci/kind.yaml": "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\n",
    "ci/kubeconfig.yaml": "apiVersion: v1\nkind: Config\nclusters: []\n",
    "ci/playbook.yml": "- tasks: [{k8s: {definition: {apiVersion: v1, kind: Namespace}}}]\n",
    "skaffold.yaml": "apiVersion: skaffold/v4beta6\nkind: Config\nmetadata: {name: shop}\n",
    "grafana/sources.yaml": "apiVersion: 1\ndatasources: []\n",
    "locales/fr.json": '{"kind": "catégorie"}'.encode("cp1252"),
    "empty.yaml": "",
}
UNSEEN = [".github/workflows/ci.yml", "node_modules/chart/web.yaml", "venv/lib/web.yaml"]
DEPLOYMENTS = "MATCH (d:Deployment) RETURN d.name AS name, d.spec.replicas AS replicas"


def save(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in (MANIFESTS | OTHERS | dict.fromkeys(UNSEEN, STRAY)).items():
        save(name, content)
    save("venv/pyvenv.cfg", "")


@pytest.mark.parametrize("encoding", [None, "utf-8-sig", "utf-16"])
def test_only_manifests_are_read_and_the_rest_are_counted(cli, encoding):
    for name, text in (MANIFESTS | OTHERS).items():
        if encoding and isinstance(text, str):
            save(name, text.replace("\n", "\r\n").encode(encoding))
    text = f"{DEPLOYMENTS}; MATCH (k:Kustomization) RETURN k.name AS k"
    ran = cli("query", text, "--from", ".", "-o", "csv")
    assert (ran.code, ran.out) == (0, "name,replicas\nfixed,2\nweb,2\n\nk\napps\n"), ran.err
    assert ran.err.splitlines() == [
        f"Skipped {len(OTHERS)} files that are not manifests: azure-pipelines.yml, "
        f"chart/Chart.yaml, chart/files/extra.json and {len(OTHERS) - 3} more",
        "warning: `helm template` renders 3 of them; pipe its output in",
        "warning: `kustomize build` renders 4 of them; pipe its output in",
    ]


BROKEN = {
    "no kind": WEB.replace("kind: Deployment\n", ""),
    "no apiVersion": WEB.replace("apiVersion: apps/v1\n", ""),
    "neither": WEB.partition("Deployment\n")[2],
    "cut short": "apiVersion: apps/v1\n",
    "letter case": WEB.replace("apiVersion", "ApiVersion").replace("kind", "Kind"),
    "no spaces": "apiVersion:v1\nkind:Pod\n",
    "a tab": WEB + "status:\n\treplicas: 1\n",
    "a conflict": f"<<<<<<< ours\n{WEB}=======\n{STRAY}>>>>>>> theirs\n",
    "a template outside a chart": WEB.replace("web", "{{ name }}"),
    "a second document": f"{WEB}---\nreplicas: 3\n",
    "cut JSON": '{"apiVersion": "v1", "kind": "Pod", "metadata": {',
    "a bare list": json.dumps([{"apiVersion": "v1", "kind": "Pod"}]),
    "a legacy encoding": f"# café\n{WEB}".encode("cp1252"),
    "a tab in UTF-16": (WEB + "status:\n\treplicas: 1\n").encode("utf-16"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_manifest_is_an_error_and_not_skipped(cli, fault):
    save("deploy/broken.yaml", BROKEN[fault])
    ran = cli("query", DEPLOYMENTS, "--from", ".")
    assert (ran.code, ran.out) == (2, "")
    assert re.search(r"^error: deploy/broken\.yaml:\d+: ", ran.err, re.MULTILINE)


@pytest.mark.parametrize("name", ["package.json", "chart/Chart.yaml", "chart/templates/web.yaml"])
def test_a_file_that_is_named_must_be_a_manifest(cli, name):
    ran = cli("query", DEPLOYMENTS, "--from", ".", "--from", name)
    assert (ran.code, ran.out) == (2, "") and f"error: {name}:" in ran.err


@pytest.mark.parametrize("folder", ["ci", "deploy/prod", "chart/templates/tests"])
def test_a_folder_with_no_manifest_does_not_pass_a_check(cli, folder):
    ran = cli("query", DEPLOYMENTS, "--from", folder, "--fail-if-any")
    assert ran.code == 2 and ran.err.endswith(f"error: there is no manifest in {folder}\n")


@pytest.mark.parametrize("command", [["check", "."], ["plan", "-f", ".", "--from", "deploy/base"]])
def test_rules_are_found_in_a_repository(cli, command):
    save("rules/rule.yaml", RULE.read_text())
    ran = cli(*command)
    assert ran.code == 0 and "pull-secret" in ran.err, ran.err
