"""With no server to ask, a preview fills in defaults and checks types as one would."""

import json

import pytest

POD = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "a", "image": "a:1"}]}}
SPEC = {"selector": {"matchLabels": {"a": "b"}}, "template": POD}


@pytest.fixture
def merge(cli, tmp_path):
    head = {"apiVersion": "apps/v1", "kind": "Deployment"}
    manifest = tmp_path / "web.json"
    manifest.write_text(json.dumps(head | {"metadata": {"name": "web"}, "spec": SPEC}))

    def run(spec):
        query = 'MERGE (:Deployment {name: "web", spec: $spec})'
        given = f"spec={json.dumps(spec)}"
        return cli("query", "--from", manifest, "--dry-run", "--param", given, query)

    return run


def test_stating_an_object_as_its_file_does_changes_nothing(merge):
    code, out, err = merge(SPEC)
    assert code == 0 and "+++" not in out + err
    code, out, err = merge(SPEC | {"replicas": 2})
    assert code == 0 and "+++" in out + err and "terminationMessagePath" not in out + err


def test_a_value_of_the_wrong_type_is_refused(merge):
    code, _, err = merge(SPEC | {"replicas": "2"})
    assert code == 2 and "spec.replicas must be an integer" in err
