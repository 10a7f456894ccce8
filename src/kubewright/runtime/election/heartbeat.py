"""A Lease that only says that a process is running, for one that takes part in no election."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import structlog

from kubewright.kube.api.client import Client
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Obj, Ref
from kubewright.runtime.election.leases import Election, lease_time, new_identity, write_lease

log = structlog.get_logger()

_PATIENCE_SECONDS = 3


@asynccontextmanager
async def heartbeat(client: Client, lease: Ref, election: Election) -> AsyncIterator[bool]:
    """Renews the Lease, and releases it on leaving. Gives False if it cannot be written.

    It excludes nobody: two processes may well renew one Lease.
    """
    me, seconds = new_identity(), math.ceil(election.lease_duration)

    async def write(holder: str) -> None:
        spec: Obj = {"holderIdentity": holder, "leaseDurationSeconds": seconds}
        async with asyncio.timeout(_PATIENCE_SECONDS):
            stored = await client.get(lease)
            if holder or (stored or {}).get("spec", {}).get("holderIdentity") == me:
                await write_lease(client, lease, stored, spec | {"renewTime": lease_time()})

    async def renew() -> None:
        while True:
            await asyncio.sleep(election.renew_deadline)
            with suppress(KubewrightError, TimeoutError):  # a lapse then tells the truth
                await write(me)

    try:
        await write(me)
    except (KubewrightError, TimeoutError) as error:
        log.info("no Lease will show that this process runs", lease=str(lease), error=str(error))
        renewing = None
    else:
        renewing = asyncio.create_task(renew())
    try:
        yield renewing is not None
    finally:
        if renewing:
            renewing.cancel()
            await asyncio.wait([renewing])
            with suppress(KubewrightError, TimeoutError):
                await write("")
