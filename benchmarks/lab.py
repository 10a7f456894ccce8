"""The control plane that every contender uses, and ways to fill it and watch it."""

import asyncio
import os
import ssl
import sys
import time
from base64 import b64decode
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPSConnection
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import yaml
from prometheus_client.parser import text_string_to_metric_families

from kubewright.kube.api.client import Client
from kubewright.kube.api.paths import collection_path
from kubewright.kube.auth.config import load_config
from kubewright.model.fields import IDENTITY
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, key_of, namespace_of
from kubewright.model.reader import Selection
from kubewright.operators.dynamic.installation import manifests
from kubewright.sandbox.control_plane import Sandbox
from tests.support import apply

KUBEWRIGHT = Path(sys.executable).with_name("kubewright")
_AT_ONCE = 16


@dataclass(frozen=True)
class Settings:
    scale: float
    rounds: int
    limit: int
    """Seconds after which a peer is stopped."""
    baseline: Path | None
    cyphernetes: Path | None
    cyphernetes_operator: Path | None
    kyverno: Path | None

    def sized(self, full: int) -> int:
        return max(1, round(full * self.scale))


class _Quiet(Sandbox):
    """Other controllers would compete for the cores, and add to what is seeded."""

    _controllers = "serviceaccount-controller"


class Lab:
    def __init__(self, sandbox: Sandbox, client: Client, folder: Path, settings: Settings) -> None:
        self.sandbox = sandbox
        self.client = client
        self.folder = folder
        self.settings = settings
        self.seeded: set[str] = set()
        self._numbers = count()
        config = yaml.safe_load(sandbox.kubeconfig.read_text("utf-8"))
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        cluster["disable-compression"] = True  # on loopback it only slows a client down
        (folder / "kubeconfig").write_text(yaml.safe_dump(config), "utf-8")
        (folder / "ca.pem").write_bytes(b64decode(cluster["certificate-authority-data"]))
        pair = (b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key"))
        (folder / "client.pem").write_bytes(b"\n".join(pair))
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "KUBECONFIG": str(folder / "kubeconfig"),
            "SERVER": sandbox.server,
        }
        """All that a contender inherits, so that it can find no other cluster."""

    async def kind(self, name: str) -> Kind:
        return (await self.client.catalog()).resolve(name)

    async def new_namespace(self) -> str:
        name = f"trial-{next(self._numbers)}"
        await self.create("Namespace", [{"metadata": {"name": name}}])
        return name

    async def create(self, kind_name: str, objects: Iterable[Obj]) -> list[Obj]:
        """Returns the identity of each, in name order."""
        kind, waiting, made = await self.kind(kind_name), iter(objects), []

        async def work() -> None:
            for obj in waiting:
                body = {"apiVersion": kind.api_version, "kind": kind.name} | obj
                path = collection_path(kind, namespace_of(obj))
                made.append(IDENTITY.project(await self.client.request("POST", path, body=body)))

        await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
        return sorted(made, key=key_of)

    async def patch(self, path: str, patch: Obj) -> None:
        merge = "application/merge-patch+json"
        await self.client.request("PATCH", path, body=patch, content_type=merge)

    @asynccontextmanager
    async def arrivals(
        self, selection: Selection, expected: int, limits: int = 1
    ) -> AsyncIterator[dict[tuple[str, str], float]]:
        """When each object is first written. Leaving waits for all, up to so many time limits."""
        times: dict[tuple[str, str], float] = {}
        version = (await self.client.list(selection)).version

        async def follow() -> None:
            nonlocal version
            while True:
                async with aclosing(self.client.watch(selection, version)) as events:
                    async for event in events:
                        version = event.version
                        if event.type != "BOOKMARK":
                            times.setdefault(key_of(event.object), time.monotonic())
                        if len(times) == expected:
                            return

        following = asyncio.create_task(follow())
        try:
            yield times
            with suppress(TimeoutError):
                await asyncio.wait_for(following, limits * self.settings.limit)
        finally:
            following.cancel()

    @property
    def server_cpu(self) -> float:
        """The API server's, without etcd's."""
        return self.counted("process_cpu_seconds_total", lambda _: True)

    def requests(self, wanted: Callable[[dict[str, str]], bool]) -> float:
        """Refused ones too."""
        return self.counted("apiserver_request_total", wanted)

    def counted(self, metric: str, wanted: Callable[[dict[str, str]], bool]) -> float:
        """The sum of some series of one of the API server's own metrics."""
        tls = ssl.create_default_context(cafile=self.folder / "ca.pem")
        tls.load_cert_chain(self.folder / "client.pem")
        connection = HTTPSConnection(urlsplit(self.sandbox.server).netloc, context=tls)
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
        connection.close()
        text = "\n".join(line for line in lines if line.startswith((f"{metric}{{", f"{metric} ")))
        samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
        return sum(sample.value for sample in samples if wanted(sample.labels))


@asynccontextmanager
async def open_lab(settings: Settings) -> AsyncIterator[Lab]:
    with _Quiet() as sandbox, TemporaryDirectory() as folder:
        apply(sandbox, *manifests())
        sandbox.kubectl("wait", "--for=condition=Established", "crd", "--all")
        async with Client(load_config(sandbox.kubeconfig)) as client:
            yield Lab(sandbox, client, Path(folder), settings)
