"""A primary server's volume, on which a Job's containers are run with the real kanidmd."""

import asyncio
import gzip
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.operators.kanidm.kanidmd import PROGRAM, running_kanidmd

BACKUP = "backup-2026-01-05T02:00:00Z.json.gz"


def _export(folder, database, to):
    """Of a server that is not running."""
    command = [PROGRAM, "database", "backup", "-c", folder / "server.toml", to]
    subprocess.run(command, env={"KANIDM_DB_PATH": database}, check=True, capture_output=True)


class Volume:
    """It starts with a database that has changed since its backup."""

    def __init__(self, original):
        self._original = original
        self._folder = Path(tempfile.mkdtemp(dir=original.parent))
        self._data = self._folder / "data"
        self.backups = self._data / "backups"
        self.backups.mkdir(parents=True)
        shutil.copy(original / BACKUP, self.backups)
        for each in original.glob("kanidm.db*"):
            shutil.copy(each, self._data)
        self.steps = []
        """The containers that were run, by name."""

    def take_backup_away(self):
        content = (self.backups / BACKUP).read_bytes()
        shutil.rmtree(self.backups)
        return content

    async def holds_the_backup(self):
        now = Path(tempfile.mkdtemp(dir=self._folder)) / "now.json"
        await asyncio.to_thread(_export, self._original, self._data / "kanidm.db", now)
        return _passwords(now) == _passwords(self._original / BACKUP)

    async def run(self, pod, config, secret):
        """Returns the name of the container that failed, if one did, and its last line."""
        own = Path(tempfile.mkdtemp(dir=self._folder))
        places = {"data": self._data, "config": own, "scratch": own}
        for container in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]):
            mounts = {each["mountPath"]: places[each["name"]] for each in container["volumeMounts"]}
            text = config["server.toml"].replace('"/data/', f'"{self._data}/')
            (own / "server.toml").write_text(text)
            env = {e["name"]: _moved(_value(e, secret), mounts) for e in container.get("env", ())}
            program, *arguments = (_moved(each, mounts) for each in container["command"])
            program = sys.executable if program == "python" else PROGRAM
            self.steps.append(container["name"])
            ended = await asyncio.to_thread(
                subprocess.run, [program, *arguments], env=env, capture_output=True, text=True
            )
            if ended.returncode:
                return container["name"], ended.stderr.strip().rpartition("\n")[2]
        return None


def _value(variable, secret):
    source = variable.get("valueFrom")
    return secret[source["secretKeyRef"]["key"]] if source else variable["value"]


def _moved(text, mounts):
    for path, place in mounts.items():
        if text.startswith(f"{path}/"):
            return f"{place}{text.removeprefix(path)}".replace("$$", "$")
    return text


def _passwords(file):
    """Other entries differ after each start of kanidmd."""
    entries = json.loads(gzip.decompress(file.read_bytes()))["entries"]
    found = (each["ent"]["V3"]["attrs"].get("primary_credential") for each in entries)
    return sorted(json.dumps(each, sort_keys=True) for each in found if each)


class NoVolume:
    """Where there is no kanidmd, each Job is said to succeed."""

    def __init__(self):
        self.steps = []

    def take_backup_away(self):
        return b""

    async def holds_the_backup(self):
        return None

    async def run(self, pod, config, secret):
        containers = (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])
        self.steps += [each["name"] for each in containers]


@pytest.fixture(scope="session")
def new_volume(servers, tmp_path_factory):
    if not PROGRAM:
        return NoVolume
    original = tmp_path_factory.mktemp("volumes") / "original"
    original.mkdir()
    with running_kanidmd(original):
        pass
    _export(original, original / "kanidm.db", original / BACKUP)
    with running_kanidmd(original):  # which changes the admins' passwords
        pass
    return lambda: Volume(original)
