"""How long a standby takes to act, with the default Lease times: python -m benchmarks.failover

Each trial has two replicas and a stream of 1,000 events, and checks that none is lost. The time
runs from the signal to the standby's first change, as it logs it.
"""

import argparse
import asyncio
import random
import signal
import statistics
import tempfile
import time
from datetime import datetime
from pathlib import Path

from kubewright.kube.api.client import Client
from kubewright.kube.auth.config import load_config
from kubewright.operators.dynamic.installation import manifests
from kubewright.sandbox.control_plane import Sandbox
from tests.operators.dynamic.lab import Lab
from tests.operators.dynamic.stream import EVENTS, Stream
from tests.replicas import Replica
from tests.support import apply

FAULTS = (signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM)
BEFORE_FAULT = 300
PER_SECOND = 50


async def trial(sandbox: Sandbox, folder: Path, fault: signal.Signals) -> float:
    async with Client(load_config(sandbox.kubeconfig)) as client:
        lab = Lab(sandbox, client, sandbox.new_namespace())
        shard = lab.namespace
        flags = ("--leader-elect", f"--leader-election-namespace={shard}", f"--shard={shard}")
        stream = Stream(lab, **{"kubewright.dev/shard": shard})
        with Replica(sandbox, folder, *flags) as leader:
            await leader.said("leading")
            with Replica(sandbox, folder, *flags) as standby:
                await stream.prepare()
                await standby.said("warm", rule=f"{shard}/deleted")
                await asyncio.sleep(random.uniform(0, 2))  # anywhere between two renewals
                await stream.send(0, BEFORE_FAULT, PER_SECOND)
                signalled = time.time()
                leader.process.send_signal(fault)
                await stream.send(BEFORE_FAULT, len(EVENTS), PER_SECOND)
                acted = datetime.fromisoformat((await standby.said("changed"))["timestamp"])
                written = leader.writes()
                leader.process.send_signal(signal.SIGCONT)
                await stream.handled()
                await leader.exit_status()
                assert leader.writes() == written, "the old leader wrote again"
    return acted.timestamp() - signalled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=3, help="for each signal")
    trials = parser.parse_args().trials
    with Sandbox(audit=True) as sandbox, tempfile.TemporaryDirectory() as folder:
        apply(sandbox, *manifests())
        sandbox.kubectl("wait", "--for=condition=Established", "crd", "--all")
        for fault in FAULTS:
            times = [asyncio.run(trial(sandbox, Path(folder), fault)) for _ in range(trials)]
            spread = f"{min(times):.2f} to {max(times):.2f}"
            print(f"{fault.name}: median {statistics.median(times):.2f} s ({spread})", flush=True)


if __name__ == "__main__":
    main()
