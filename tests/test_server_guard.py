"""The plugin that chooses the tests of `make unit`, in a project of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

PROJECT = """
import subprocess, sys
from contextlib import suppress
from pathlib import Path
import pytest

def start(name):
    program = Path(name).absolute()
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text('#!/bin/sh\\necho "${0##*/}" >> ran')
    program.chmod(0o755)
    with suppress(OSError):
        subprocess.run([program])

@pytest.fixture(scope="session")
def servers(): ...

@pytest.fixture
def declared(servers):
    start("minio")

@pytest.fixture(scope="module")
def undeclared():
    start("nats-server")

def test_by_a_declared_fixture(declared, request):
    assert request.node.get_closest_marker("server")

def test_by_an_undeclared_fixture(undeclared): ...

def test_by_itself():
    start("kanidmd")

def test_by_playwright():
    start("playwright/driver/node")

def test_by_another_process():
    subprocess.run([sys.executable, "-c", "import kubewright; kubewright.Sandbox().start()"])

def test_of_another_program(request):
    start("helm")
    assert not request.node.get_closest_marker("server")
"""


def test_only_a_test_that_says_so_can_start_a_server(tmp_path):
    (tmp_path / "test_project.py").write_text(PROJECT)
    own = {"PYTHONPATH": str(Path(__file__).parents[1]), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "tests.server_guard"]
    ran = subprocess.run(
        command, cwd=tmp_path, env=os.environ | own, capture_output=True, text=True
    )
    assert re.findall(r"teardown of (\w+) _+\nit tried to start ([-\w]+);", ran.stdout) == [
        ("test_by_an_undeclared_fixture", "nats-server"),
        ("test_by_itself", "kanidmd"),
        ("test_by_playwright", "playwright"),
        ("test_by_another_process", "etcd"),
    ]
    assert "6 passed, 4 errors" in ran.stdout
    assert (tmp_path / "ran").read_text().split() == ["minio", "helm"]
