"""The validating webhook, which refuses a second resource for one entry in Kanidm.

Two would undo each other's work, and deleting either would delete the entry.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from aiohttp import web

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
_LARGEST_REQUEST = 4 * 2**20
"""Room for the largest object that the API server takes."""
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

    async def ok(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async with Connections(settings) as connections:
        review = partial(_review, _Validator(manager, connections))
        app = web.Application(client_max_size=_LARGEST_REQUEST)
        app.add_routes(web.post(path, partial(review, kind)) for path, kind in _PATHS.items())
        app.add_routes([web.get("/livez", ok), web.get("/readyz", ok)])
        async with kw.serving_http(app, endpoint.address, tls=partial(_renewing, endpoint)):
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
    validator: _Validator, kind: type[AnyIdentity], request: web.Request
) -> web.Response:
    try:
        asked = (await request.json())["request"]
        uid, obj = asked["uid"], asked["operation"] == "CREATE" and asked["object"]
        objection = await validator.objection_to(kind.from_dict(obj)) if obj else None
    except kw.Invalid as error:
        objection = str(error)
    except (ValueError, LookupError, TypeError):
        raise web.HTTPBadRequest(text="this takes an AdmissionReview") from None
    answer = {"uid": uid, "allowed": objection is None}
    if objection:
        answer["status"] = {"code": 403, "message": objection}
    return web.json_response(
        {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": answer}
    )


def _renewing(endpoint: Endpoint) -> ssl.SSLContext:
    """Reads the files for each connection, of which the API server makes few."""
    latest = first = _load(endpoint)

    def renew(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        nonlocal latest
        with suppress(kw.KubewrightError):  # one of the pair is new and the other not yet
            latest = _load(endpoint)
        connection.context = latest

    first.sni_callback = renew
    return first


def _load(endpoint: Endpoint) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(endpoint.certificate, endpoint.key)
    except OSError as error:
        files = f"{endpoint.certificate} and {endpoint.key}"
        raise kw.KubewrightError(f"cannot use {files}: {error.strerror}") from None
    return context
