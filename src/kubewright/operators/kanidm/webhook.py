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
from kubewright.model.fields import Fields
from kubewright.model.objects import name_of, namespace_of
from kubewright.model.reader import Selection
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
from kubewright.runtime.process.endpoints import serving
from kubewright.runtime.process.manager import OperatorContext
from kubewright.runtime.reconciler.running import live_view

AnyIdentity: TypeAlias = Identity[Any, Any]

_PATHS: dict[str, type[AnyIdentity]] = {
    "/validate-kanidm-group": KanidmGroup,
    "/validate-kanidm-person": KanidmPersonAccount,
    "/validate-kanidm-oauth2": KanidmOAuth2Client,
    "/validate-kanidm-service-account": KanidmServiceAccount,
}
_NAMING = Fields.of("spec.kanidmRef", "spec.kanidmName")
_SECONDS = 8
"""The API server gives up after 10, and cannot say why."""


class Endpoint(NamedTuple):
    address: str
    certificate: Path
    key: Path


@asynccontextmanager
async def kanidm_webhook(
    context: OperatorContext, settings: KanidmSettings, endpoint: Endpoint
) -> AsyncIterator[None]:
    """It only reads, so standbys serve it too."""

    async def ok(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async with Connections(settings) as connections:
        review = partial(_review, _Validator(context, connections))
        routes = [web.post(path, partial(review, kind)) for path, kind in _PATHS.items()]
        routes += [web.get("/livez", ok), web.get("/readyz", ok)]
        async with serving(endpoint.address, routes, partial(_renewing, endpoint)):
            yield


class _Validator:
    def __init__(self, context: OperatorContext, connections: Connections) -> None:
        self._context = context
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
        table = await self._context.caches.live().open(Selection(it.kind_info, fields=_NAMING))
        for other in table.all():
            ref, home = other["spec"]["kanidmRef"], namespace_of(other)
            if (
                (ref.get("namespace") or home, ref["name"]) == it.kanidm_key
                and (other["spec"].get("kanidmName") or name_of(other)).lower() == it.server_name
                # The API server has its own answer to that, on which clients rely.
                and (home, name_of(other)) != (it.namespace, it.name)
            ):
                return f"{home}/{name_of(other)}"
        return None

    async def _is_from_elsewhere(self, it: AnyIdentity) -> bool:
        namespace, name = it.kanidm_key
        cluster = live_view(self._context, namespace)
        kanidm = await cluster.get(Kanidm, name)
        if kanidm is None or not kanidm.spec.external_replication_nodes:
            return False
        client = await self._connections.client(kanidm, cluster)
        return await client.find(it.server_name) is not None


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
