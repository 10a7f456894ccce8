"""Asking the API server what the caller may do."""

from kubewright.kube.api.client import Client
from kubewright.model.objects import Ref

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


async def is_allowed(client: Client, verb: str, ref: Ref) -> bool:
    """As `kubectl auth can-i`. An empty name or namespace means all of them."""
    kind, namespace, name = ref
    asked = {"group": kind.group, "resource": kind.plural, "namespace": namespace, "name": name}
    body = {"spec": {"resourceAttributes": asked | {"verb": verb}}}
    return bool((await client.request("POST", _REVIEWS, body=body))["status"]["allowed"])
