"""`kubewright run` as a real process, with its own user so that the audit log tells it apart."""

import json
import os
import subprocess
import sys
from secrets import token_hex

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.server import Audited
from tests.support import eventually

QUICK = (
    "--leader-elect-lease-duration=4s",
    "--leader-elect-renew-deadline=3s",
    "--leader-elect-retry-period=250ms",
)


class Replica(Audited):
    def __init__(self, sandbox, folder, *flags, env=None, kubeconfig=None):
        self.user = f"replica-{token_hex(4)}"
        self.sandbox = sandbox
        self._log = folder / f"{self.user}.log"
        own = {
            "KUBEWRIGHT_KUBECONFIG": str(
                kubeconfig or sandbox.kubeconfig_for(self.user, ["system:masters"])
            ),
            "KUBEWRIGHT_HEALTH_PROBE_BIND_ADDRESS": "127.0.0.1:0",
            "KUBEWRIGHT_METRICS_BIND_ADDRESS": "127.0.0.1:0",
            "KUBEWRIGHT_METRICS_SECURE": "false",
        }
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("OTEL_")}
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "kubewright", "run", *flags],
                env=inherited | own | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def text(self):
        return self._log.read_text("utf-8")

    def lines(self, event=None, **fields):
        """Fails on any line that is not JSON."""
        wanted = fields | ({"event": event} if event else {})
        found = map(json.loads, self.text.split("\n")[:-1])
        return [line for line in found if wanted.items() <= line.items()]

    async def said(self, event, **fields):
        def has_said():
            found = self.lines(event, **fields)
            assert found, self.text[-2000:]
            return found[0]

        return await eventually(has_said, timeout=60)

    async def exit_status(self):
        await eventually(lambda: self.process.poll() is not None)
        return self.process.returncode

    async def get(self, path):
        paths = ["/metrics"] if path == "/metrics" else ["/healthz", "/readyz"]
        port = (await self.said("listening", paths=paths))["port"]
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}{path}") as answer:
            return answer.status, await answer.text()

    async def samples(self):
        families = text_string_to_metric_families((await self.get("/metrics"))[1])
        return [sample for family in families for sample in family.samples]

    async def metric(self, name, /, **labels):
        found = [each for each in await self.samples() if each.name == name]
        return sum(each.value for each in found if labels.items() <= each.labels.items())
