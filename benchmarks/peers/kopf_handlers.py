"""The same jobs for kopf: async handlers, one shared session, and no Kubernetes Events."""

import os
import sys
from typing import Any

import kopf

from benchmarks.peers.plain import HERE, connect, send


@kopf.on.startup()
async def start(settings: kopf.OperatorSettings, memo: kopf.Memo, **_: Any) -> None:
    settings.posting.enabled = False
    memo.http = connect()
    print("loaded", flush=True)
    sys.stdin.readline()


if os.environ["JOB"] == "note":

    @kopf.on.create("v1", "secrets")
    async def note(name: str, memo: kopf.Memo, **_: Any) -> None:
        body = {"metadata": {"name": name}, "data": {"secret": name}}
        kopf.append_owner_reference(body)
        await send(memo.http, "POST", f"{HERE}/configmaps", body)

else:

    @kopf.on.event("v1", "pods", field="status.phase", value="Failed")
    async def clean(type: str, name: str, meta: kopf.Meta, memo: kopf.Memo, **_: Any) -> None:
        if type == "MODIFIED" and not meta.deletion_timestamp:
            await send(memo.http, "DELETE", f"{HERE}/pods/{name}")
