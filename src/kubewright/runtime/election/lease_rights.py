"""Checks at the start that an operator may take part in an election.

One that may not would otherwise stand by for ever, ready and healthy, and reconcile nothing.
"""

import asyncio

from kubewright.kube.api.client import Client
from kubewright.model.errors import Forbidden
from kubewright.model.objects import Ref

_VERBS = ("get", "list", "watch", "create", "update")
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


async def require_lease_rights(client: Client, lease: Ref) -> None:
    async def is_allowed(verb: str) -> bool:
        attributes = {
            "verb": verb,
            "group": lease.kind.group,
            "resource": lease.kind.plural,
            "namespace": lease.namespace,
            "name": "" if verb == "create" else lease.name,  # as RBAC sees the real request
        }
        body = {"spec": {"resourceAttributes": attributes}}
        return bool((await client.request("POST", _REVIEWS, body=body))["status"]["allowed"])

    allowed = await asyncio.gather(*map(is_allowed, _VERBS))
    if missing := [verb for verb, has in zip(_VERBS, allowed, strict=True) if not has]:
        raise Forbidden(
            f"leader election needs the right to {', '.join(missing)} {lease.kind.resource} in "
            f"namespace {lease.namespace}; grant it, or pass leader_elect=False to run() if "
            "there is never more than one replica"
        )
