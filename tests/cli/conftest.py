import io
import json
import re
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import structlog
import yaml

from kubewright.cli.main import main

SHOP = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: web:latest
        envFrom: [{secretRef: {name: login}}]
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: hunter2}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: red}
"""


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the program in this process."""

    def run(*args, stdin=b""):
        content = stdin if isinstance(stdin, bytes) else stdin.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        monkeypatch.setattr(sys, "argv", ["kubewright", *map(str, args)])
        monkeypatch.setenv("NO_COLOR", "")  # so that what --no-color sets is undone
        with pytest.raises(SystemExit) as ended:
            main()
        return Ran(ended.value.code or 0, *capsys.readouterr())

    logging = structlog.get_config()
    yield run
    structlog.configure(**logging)


@pytest.fixture
def shop(tmp_path):
    path = tmp_path / "shop.yaml"
    path.write_text(SHOP)
    return path


@pytest.fixture
def user_folder(tmp_path, monkeypatch):
    """An empty ~/.cyphernetes."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".cyphernetes").mkdir()
    return tmp_path / ".cyphernetes"


@pytest.fixture
def use_contexts(sandbox, tmp_path, monkeypatch):
    """Makes the sandbox the current cluster, with a context for each namespace given."""

    def use(**namespaces):
        config = yaml.safe_load(sandbox.kubeconfig.read_text())
        base = config["contexts"][0]["context"]
        config["contexts"] = [
            {"name": name, "context": base | {"namespace": namespace}}
            for name, namespace in namespaces.items()
        ]
        config["current-context"] = next(iter(namespaces))
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))

    return use


@pytest.fixture
def live_shop(use_contexts, kubectl, namespace, shop):
    """The namespace of the current context, which holds the shop."""
    use_contexts(here=namespace)
    kubectl("apply", "-n", namespace, "-f", str(shop))
    return namespace


@pytest.fixture
def understood(cli, use_contexts, monkeypatch):
    """What the flags come to, with nothing started."""
    use_contexts(here="here", other="other")
    monkeypatch.setattr("kubewright.cli.output.terminal.is_terminal", lambda stream: True)

    def run(*arguments):
        got = {}

        def operate(names, config, settings, kaniop, options, election):
            got.update(names=names, settings=settings, options=options, election=election)
            got.update(kaniop=kaniop)

        monkeypatch.setattr("kubewright.cli.commands.operating.operate", operate)
        monkeypatch.setattr(
            "kubewright.runtime.telemetry.logs.configure_logging",
            lambda level, **style: got.update(style, level=level),
        )
        ran = cli(*arguments)
        return got | {"said": re.sub(r"[-\d]+ [:\d]+", "", ran.out + ran.err), "code": ran.code}

    return run
