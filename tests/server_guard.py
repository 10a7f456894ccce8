"""A pytest plugin that tells the tests which need a server from the rest, and holds them to it.

A test has the mark `server` if any of its fixtures asks for `servers`. Every other test fails if it
starts one, in this process or through a program that it runs.
"""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest

from kubewright.sandbox.binaries import PROGRAMS

_FIXTURES = {"servers", "kubewright_sandbox"}
_SERVERS = {"etcd", "kube-apiserver", "minio", "nats-server", "kanidmd", "chromium", "playwright"}
_ADVICE = "ask for the fixture `servers`, in the test or in the fixture that starts it"
_DECOYS = pytest.StashKey()


def pytest_configure(config):
    config.addinivalue_line("markers", "server: needs a server, so `make unit` leaves it out")
    folder = tempfile.TemporaryDirectory(prefix="kubewright-decoys-")
    config.add_cleanup(folder.cleanup)
    decoys = config.stash[_DECOYS] = Path(folder.name)
    started = shlex.quote(str(decoys / "started"))
    for program in PROGRAMS:
        (decoys / program).write_text(f"#!/bin/sh\necho {program} >> {started}\nexit 1\n")
        (decoys / program).chmod(0o755)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.server)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Around the fixtures too, however widely they are shared."""
    if item.get_closest_marker("server"):
        return (yield)
    decoys, popen = item.config.stash[_DECOYS], subprocess.Popen.__init__

    def guarded(process, args, *more, **options):
        program = Path(os.fsdecode(args[0] if isinstance(args, list | tuple) else args))
        # Playwright runs its browser through a `node` of its own.
        for name in _SERVERS.intersection({program.name, *program.parts[-3:-2]}):
            (decoys / "started").write_text(f"{name}\n")
            raise PermissionError(f"this test may not start {name}")
        popen(process, args, *more, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subprocess.Popen, "__init__", guarded)
        patch.setenv("KUBEWRIGHT_SANDBOX_BINARIES", str(decoys))
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    """Apart from the test's own outcome, since it may expect an error or never look."""
    result = yield
    started = item.config.stash[_DECOYS] / "started"
    if started.exists():
        program = started.read_text().split()[0]
        started.unlink()
        pytest.fail(f"it tried to start {program}; {_ADVICE}", pytrace=False)
    return result
