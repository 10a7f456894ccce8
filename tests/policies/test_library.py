"""The library over files. Each rule has its cases beside it, which tests/cases runs."""

import json

import pytest
import yaml

from kubewright.kube.manifests.builtin import builtin
from kubewright.model.objects import name_of
from kubewright.model.values.patches import merge_patch
from kubewright.operators.dynamic.policies.library import SETS
from tests.examples.shipped import EXAMPLES

NAMESPACE = {"Namespace/shop": {}}


def manifests(objects):
    versions = {kind.name: kind.api_version for kind in builtin().kinds}
    documents = []
    for place, stated in objects.items():
        kind, _, name = place.partition("/")
        obj = {"apiVersion": versions.get(kind, "example.dev/v1"), "kind": kind}
        obj = merge_patch(obj | {"metadata": {"name": name, "namespace": "shop"}}, stated)
        if kind == "Pod":
            container = {"name": "main", "image": "app:1"} | obj.pop("container", {})
            obj = merge_patch(obj, {"spec": {"containers": [container]}})
        documents.append(json.dumps(obj))
    return "\n".join(documents)


@pytest.fixture
def scan(cli):
    def run(objects, *flags):
        ran = cli("scan", "--from=-", "-ojson", *flags, stdin=manifests(objects))
        return [(each["rule"], each["message"]) for each in ran.json["findings"]]

    return run


def test_what_the_files_lack_is_a_finding_only_where_they_make_the_namespace(scan):
    def needing(key):
        variable = {"name": "A", "valueFrom": {"configMapKeyRef": {"name": "a", "key": key}}}
        return {"Pod/web": {"container": {"env": [variable]}}}

    missing = [("missing-configmap", "there is no ConfigMap a")]
    assert scan(needing("k"), "--library=references") == []
    assert scan(NAMESPACE | needing("k"), "--library=references") == missing
    assert scan(NAMESPACE | needing("k") | {"Database/a": {}}, "--library=references") == []
    held = needing("k") | {"ConfigMap/a": {"data": {"other": ""}}}
    assert scan(held, "--library=references") == [("missing-key", "the ConfigMap a has no key k")]


@pytest.mark.parametrize("source", ["deploy/install.yaml", "examples/eevee", "examples/kanidm"])
def test_the_default_set_finds_nothing_in_our_own_manifests(cli, source):
    ran = cli("scan", "--from", EXAMPLES.parent / source, "-ojson")
    assert "the library's default set" in ran.err
    assert ran.json["findings"] == []


def test_it_lists_its_rules_and_prints_them_to_apply(cli):
    listed = cli("library").out
    assert all(f"\n{each} " in listed for each in SETS)
    ran = cli("library", "Hygiene", "references", "-n", "ops", "--enforcement=warn")
    rules = list(yaml.safe_load_all(ran.out))
    assert {(e["metadata"]["namespace"], e["spec"]["enforcement"]) for e in rules} == {
        ("ops", "Warn")
    }
    assert "removed-api" not in ran.out and " secrets" in ran.out.partition("apiVersion")[0]
    assert cli("check", "-", stdin=ran.out).code == 0
    ran = cli("scan", "--library=referenses", "--from", EXAMPLES)
    assert ran.code == 2 and "did you mean references" in ran.err


def test_a_policy_in_a_file_replaces_the_librarys(cli, tmp_path):
    (rule,) = [
        e for e in yaml.safe_load_all(cli("library", "hygiene").out) if "unpinned" in name_of(e)
    ]
    rule["spec"]["exemptions"] = [{"name": "web"}]
    (tmp_path / "own.yaml").write_text(json.dumps(rule))
    pods = manifests({"Pod/web": {"container": {"image": "app"}}})
    ran = cli(
        "scan", "--library=hygiene", "-f", tmp_path / "own.yaml", "--from=-", "-ojson", stdin=pods
    )
    assert [e["result"] for e in ran.json["findings"] if e["rule"] == "unpinned-image"] == ["skip"]
