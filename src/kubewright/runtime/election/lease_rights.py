"""Checks at the start that an operator may take part in an election.

One that may not would otherwise stand by for ever, ready and healthy, and reconcile nothing.
"""

import asyncio

from kubewright.kube.api.client import Client
from kubewright.model.errors import Forbidden
from kubewright.model.objects import Ref

_VERBS = ("get", "list", "watch", "create", "update")


async def require_lease_rights(client: Client, lease: Ref) -> None:
    # RBAC sees no name in a request to create.
    asked = ((verb, lease._replace(name="") if verb == "create" else lease) for verb in _VERBS)
    allowed = await asyncio.gather(*(client.is_allowed(*each) for each in asked))
    if missing := [verb for verb, has in zip(_VERBS, allowed, strict=True) if not has]:
        raise Forbidden(
            f"leader election needs the right to {', '.join(missing)} {lease.kind.resource} in "
            f"namespace {lease.namespace}; grant it, or pass leader_elect=False to run() if "
            "there is never more than one replica"
        )
