import pytest

from tests.cli.conftest import cli

__all__ = ["cli"]

RULE = """\
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: copy, namespace: default}
spec:
  resourceKind: configmaps
  selector: {matchLabels: {copy: "true"}}
  reconcile: 'MERGE (:ConfigMap {name: self.name + "-copy", data: self.data})'
"""


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Runs the cases of this text, beside a `rule.yaml`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rule.yaml").write_text(RULE)

    def run(text, *flags):
        (tmp_path / "a.test.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return cli("test", "a.test.yaml", *flags)

    return run


def pytest_addoption(parser):
    parser.addoption("--all-cases", action="store_true", help="run each shipped case on a sandbox")
