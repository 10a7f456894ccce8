"""Acting on a Kanidm behind the operator's back, and trying credentials as their users would."""

import json
import ssl
from base64 import urlsafe_b64encode
from contextlib import asynccontextmanager
from hashlib import sha256
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

from aiohttp import encode_basic_auth

from kubewright.operators.kanidm.rest.client import KanidmClient
from kubewright.operators.kanidm.rest.session import KanidmSession, LoginDenied
from tests.operators.kanidm.wire import http_to


def session_with(server, user="idm_admin", password=None):
    trusted = "".join(server.tls.values())
    return KanidmSession(server.url, trusted, user, password or server.passwords[user])


def ca_list(server, *devices):
    """A webauthnAttestationCaList, in which the server's own authority vouches for devices."""
    der = ssl.PEM_cert_to_DER_cert(server.tls["ca.crt"])
    kid, ca = (urlsafe_b64encode(each).decode().rstrip("=") for each in (sha256(der).digest(), der))
    aaguids = {str(uuid4()): {"en": name, "localised": {}} for name in devices}
    return json.dumps({"cas": {kid: {"ca": ca, "aaguids": aaguids, "blanket_allow": False}}})


class Admin(KanidmClient):
    def __init__(self, server, session, http):
        super().__init__(session, lambda name, action: action())
        self.server, self.session, self.http = server, session, http

    async def account_of(self, token):
        """The name of the account as which an API token authenticates, if it does."""
        async with self.http.get("/v1/self", headers={"Authorization": f"Bearer {token}"}) as got:
            assert got.status in (200, 401), await got.text()
            return (await got.json())["youare"]["attrs"]["name"][0] if got.ok else None

    async def takes_password(self, user, password):
        """Kanidm locks an account for a moment after a wrong one."""
        session = session_with(self.server, user, password)
        try:
            return bool(await session.call("see itself", "GET", "/v1/self"))
        except LoginDenied:
            return False
        finally:
            await session.close()

    async def takes_client_secret(self, client, secret):
        form = {"grant_type": "client_credentials"}
        headers = {"Authorization": encode_basic_auth(client, secret)}
        async with self.http.post("/oauth2/token", data=form, headers=headers) as answer:
            assert answer.status in (200, 401), await answer.text()
            return answer.ok and "access_token" in await answer.json()

    async def set_password_by(self, link, password):
        """Does what the page behind a reset link does."""

        async def post(step, body):
            async with self.http.post(f"/v1/credential/{step}", json=body) as answer:
                assert answer.ok, await answer.text()
                return await answer.json()

        await self.update("group", "idm_all_persons", {"credential_type_minimum": ["any"]})
        session, _ = await post("_exchange_intent", parse_qs(urlsplit(link).query)["token"][0])
        await post("_update", [{"password": password}, session])
        await post("_commit", session)


@asynccontextmanager
async def admin_of(server, user="idm_admin"):
    session = session_with(server, user)
    try:
        async with http_to(server) as http:
            yield Admin(server, session, http)
    finally:
        await session.close()
