"""Each rule and policy that the manual shows runs for an object of its kind."""

import json

import pytest
import yaml

from kubewright.operators.dynamic.api import QUERY_FIELDS, STATEMENT_FIELDS, is_policy
from tests.cli.conftest import cli  # noqa: F401
from tests.manual.pages import PAGES, ROOT, blocks_of

POD = {"containers": [{"name": "main", "image": "web:latest"}]}
WORKLOAD = {"selector": {"matchLabels": {"a": "b"}}, "template": {"spec": POD}}
OBJECTS = [
    ("v1", "Namespace", "default", {}),
    ("v1", "Secret", "pull", {"type": "Opaque", "data": {"a": "Yg=="}}),
    ("v1", "ConfigMap", "settings", {"data": {"a": "b"}}),
    ("v1", "Pod", "web", {"spec": POD}),
    ("v1", "Service", "web", {"spec": {"type": "LoadBalancer"}}),
    ("v1", "PersistentVolumeClaim", "data", {}),
    ("apps/v1", "Deployment", "db", {"spec": WORKLOAD}),
    ("autoscaling/v2", "HorizontalPodAutoscaler", "web", {"spec": {"minReplicas": 2}}),
    ("networking.k8s.io/v1", "Ingress", "web", {"spec": {"rules": [{"host": "a"}]}}),
    ("example.com/v1", "Tenant", "acme", {"spec": {"envs": ["prod"]}}),
    ("example.com/v1", "Application", "shop", {"spec": {}}),
]
SPECS = {
    f"{path.stem}-{n}": spec
    for path in PAGES
    for n, block in enumerate(blocks_of(path))
    if block.language == "yaml"
    for document in yaml.safe_load_all(block.text)
    if isinstance(document, dict)
    and any(field in (spec := document.get("spec", document)) for field in STATEMENT_FIELDS)
}


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_it_runs(cli, tmp_path, spec):  # noqa: F811
    metadata = {"labels": {"team": "web"}}
    given = [
        {"apiVersion": version, "kind": kind, "metadata": metadata | {"name": name}} | rest
        for version, kind, name, rest in OBJECTS
    ]
    (tmp_path / "objects.json").write_text("\n".join(map(json.dumps, given)))
    head = {"apiVersion": "cyphernetes-operator.cyphernet.es/v1", "kind": "DynamicOperator"}
    rule = json.dumps(head | {"metadata": {"name": "shown"}, "spec": spec})
    sources = ["--from", tmp_path / "objects.json", "--from", ROOT / "examples/crds"]
    if is_policy(spec):
        checked = cli("check", "-", stdin=rule)
        assert checked.code == 0 and "warning" not in checked.err, checked.err
        ran = cli("scan", "-f", "-", *sources, stdin=rule)
        assert ran.code in (0, 1) and "1 policy: " in ran.err, ran
        return
    (event,) = (field for field in QUERY_FIELDS if field in spec)
    ran = cli("plan", "-f", "-", "--event", event, *sources, stdin=rule)
    assert ran.code == 0 and "warning" not in ran.err, ran
    assert "watches 1 object" in ran.err or "resourceKind" not in spec
