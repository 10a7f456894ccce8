"""The validating webhook, which refuses a second resource for one entry in Kanidm.

Two would undo each other's work, and deleting either would delete the entry.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import kubewright as kw
from kubewright.operators.kanidm.api.identities import (
    Identity,
    KanidmGroup,
    KanidmOAuth2Client,
    KanidmPersonAccount,
    KanidmServiceAccount,
)
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.connections import Connections
from kubewright.operators.kanidm.settings import KanidmSettings

AnyIdentity: TypeAlias = Identity[Any, Any]

_PATHS: dict[str, type[AnyIdentity]] = {
    "/validate-kanidm-group": KanidmGroup,
    "/validate-kanidm-person": KanidmPersonAccount,
    "/validate-kanidm-oauth2": KanidmOAuth2Client,
    "/validate-kanidm-service-account": KanidmServiceAccount,
}
_SECONDS = 8
"""The API server gives up after 10, and cannot say why."""


class Endpoint(NamedTuple):
    address: str
    certificate: Path
    key: Path


@asynccontextmanager
async def kanidm_webhook(
    manager: kw.Manager, settings: KanidmSettings, endpoint: Endpoint
) -> AsyncIterator[None]:
    """It only reads, so standbys serve it too."""
    async with Connections(settings) as connections:
        validator = _Validator(manager, connections)
        reviewers = {path: partial(_review, validator, kind) for path, kind in _PATHS.items()}
        async with kw.serving_webhooks(reviewers, *endpoint):
            yield


class _Validator:
    """Looks for another claim to a new resource's entry, in the cluster and in Kanidm."""

    def __init__(self, manager: kw.Manager, connections: Connections) -> None:
        self._manager = manager
        self._connections = connections

    async def objection_to(self, it: AnyIdentity) -> str | None:
        namespace, name = it.kanidm_key
        entry = f"the entry {it.server_name} of Kanidm {namespace}/{name}"
        try:
            async with asyncio.timeout(_SECONDS):
                if twin := await self._twin_of(it):
                    return f"a {type(it).__name__} for {entry} already exists: {twin}"
                if await self._is_from_elsewhere(it):
                    return f"{entry} already exists, and another cluster may manage it"
        except kw.Unready as waiting:
            return f"cannot tell whether {entry} is taken: {waiting.message}"
        except (kw.KubewrightError, TimeoutError) as error:
            return f"cannot tell whether {entry} is taken: {str(error) or 'no answer in time'}"
        return None

    async def _twin_of(self, it: AnyIdentity) -> str | None:
        """Live, since a cache would miss a twin from earlier in the same manifest."""
        entry = (*it.kanidm_key, it.server_name)
        for other in await self._manager.cluster().find(type(it), _entry_of, entry, ""):
            # The API server has its own answer to a repeated name, on which clients rely.
            if (other.namespace, other.name) != (it.namespace, it.name):
                return f"{other.namespace}/{other.name}"
        return None

    async def _is_from_elsewhere(self, it: AnyIdentity) -> bool:
        namespace, name = it.kanidm_key
        cluster = self._manager.cluster(namespace)
        kanidm = await cluster.get(Kanidm, name)
        if kanidm is None or not kanidm.spec.external_replication_nodes:
            return False
        client = await self._connections.client(kanidm, cluster)
        return await client.find(it.server_name) is not None


def _entry_of(obj: kw.JsonDict) -> tuple[str, str, str]:
    """The namespace and name of its Kanidm, and the name of its entry there."""
    metadata, spec = obj["metadata"], obj["spec"]
    namespace = spec["kanidmRef"].get("namespace") or metadata["namespace"]
    return (
        namespace,
        spec["kanidmRef"]["name"],
        (spec.get("kanidmName") or metadata["name"]).lower(),
    )


async def _review(
    validator: _Validator, kind: type[AnyIdentity], request: kw.AdmissionRequest
) -> kw.AdmissionResponse:
    if request.operation != "CREATE" or not request.object:
        return kw.AdmissionResponse()
    try:
        return kw.AdmissionResponse(await validator.objection_to(kind.from_dict(request.object)))
    except kw.Invalid as error:
        return kw.AdmissionResponse(str(error))
