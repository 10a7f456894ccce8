"""Shares out the manual's commands among the tests, so that none is left untyped by mistake."""

import re

from tests.manual.pages import PAGES, block_commands, inline_commands, page

LONG = ["install.md", "development.md", "faults.md", "benchmarks.md"]
"""Their code blocks take minutes, so `make try-manual` types them."""

NEED_DOCKER = {
    "make images && kind load docker-image localhost/kubewright:0.1.0",
    "make push-images IMAGE=registry.example.com/kubewright:0.1.0",
    "make push-images IMAGE=HOST/REPOSITORY:TAG",
    "docker run --rm -v ~/.kube/config:/home/kubectl/.kube/config localhost/kubewright-crds:0.1.0",
    "docker build --secret id=pip,src=pip.conf --secret id=ca,src=ca.crt --tag kubewright .",
    "kind create cluster --name kubewright",
    "make e2e E2E_CONTEXT=kind-kubewright BASE_IMAGE=python:3.11-slim",
}
"""No test types these: they need a Docker engine, Kind, or a registry and an emulator."""

NAMES = {
    *(f"kubectl {verb}" for verb in ("apply", "debug", "drain", "edit", "get", "wait")),
    "kubectl rollout restart",
    "kind load",
    "helm uninstall",
    "make bench",
    "make try-manual",
    "python -m tests.e2e.harness.private",
}
"""A sentence uses these as nouns, and gives no command to type."""

ELSEWHERE = {
    "kubewright demo": "tests/cli/test_demo.py",
    "kubewright sandbox up": "tests/manual/test_commands.py",
    "python mirror.py": "tests/runtime/test_tutorial.py",
    "pytest --asyncio-mode=auto": "tests/runtime/test_tutorial.py",
    "python -m kubewright.operators.eevee.backup backup": "tests/operators/eevee/backup/helpers.py",
}

EVERY = inline_commands(*PAGES) | block_commands(*map(page, LONG))
_left = EVERY - NEED_DOCKER - NAMES - set(ELSEWHERE)
_IN_A_CLONE = re.compile(r'(eval "\$\()?(make|pip|git|apt-get|\.venv/\S+|python -m benchmarks)\b')

DEVELOPING = set(filter(_IN_A_CLONE.match, _left))
INSTALLING = _left & inline_commands(page("install.md"))
COMPLETING = {each for each in _left if "kubewright completion" in each}
EVERYDAY = _left - DEVELOPING - INSTALLING - COMPLETING


class Checklist:
    """Types only what the manual has, and on leaving fails unless all of that was typed."""

    def __init__(self, terminal, commands):
        self.terminal, self._commands, self._left = terminal, commands, set(commands)

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        assert kind or not self._left, f"not typed: {sorted(self._left)}"

    def take(self, command, arguments="", **placeholders):
        """The line to type. `arguments` are what the manual leaves to the reader."""
        assert command in self._commands, f"the manual no longer has {command}"
        self._left.discard(command)
        for name, value in placeholders.items():
            command = command.replace(name, value)
        return f"{command} {arguments}".strip()

    def run(self, command, arguments="", **placeholders):
        return self.terminal.run(self.take(command, arguments, **placeholders))
