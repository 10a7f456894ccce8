"""One user's logged-in connection to one Kanidm."""

import asyncio
import json
import re
import socket
import ssl
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import aiohttp
from aiohttp.abc import ResolveResult
from yarl import URL

import kubewright as kw
from kubewright.operators.kanidm.images import ImageFile

_TIMEOUT = aiohttp.ClientTimeout(total=20, sock_connect=5)
_LOGIN_HEADER = "X-KANIDM-AUTH-SESSION-ID"
_SECONDS_AFTER_DENIAL = 10
"""Kanidm locks an account for longer with each wrong password."""
_SECONDS_AFTER_SILENCE = 15
"""Or one silent Kanidm would keep every worker waiting, and none free for the others."""
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----", re.A)


class KanidmError(kw.KubewrightError):
    """A call failed. `reason` is fit for a condition."""

    reason = "KanidmError"


class Unreachable(KanidmError):
    """No answer came, so a change may or may not have been made."""

    reason = "KanidmUnreachable"


class LoginDenied(KanidmError):
    reason = "KanidmLoginDenied"


class Refused(KanidmError):
    """Kanidm answered with an error."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class _Answer(NamedTuple):
    code: int
    body: Any
    headers: Mapping[str, str]


class _SameOrder(aiohttp.ThreadedResolver):
    """Replicas lag behind each other, so a new connection goes to the pod that had the last."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return sorted(await super().resolve(host, port, family), key=lambda each: each["host"])


class KanidmSession:
    """Logs in when it has to. It has one connection, since a login's steps must reach one pod."""

    def __init__(self, url: str, trusted: str, user: str, password: str) -> None:
        """`trusted` is PEM. Raises ssl.SSLError if it holds no certificate."""
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname = False  # the certificate names the domain, not the Service
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        tls.load_verify_locations(cadata="\n".join(_CERTIFICATE.findall(trusted)) or " ")
        connector = aiohttp.TCPConnector(
            ssl=tls, limit=1, resolver=_SameOrder(), use_dns_cache=False, happy_eyeballs_delay=None
        )
        self._http = aiohttp.ClientSession(
            connector=connector, timeout=_TIMEOUT, cookie_jar=aiohttp.DummyCookieJar()
        )
        self._url, self._user, self._password = url.rstrip("/"), user, password
        self._login: asyncio.Task[str] | None = None
        self._denied_until = self._silent_until = 0.0
        self._turn = asyncio.Lock()

    async def close(self) -> None:
        await self._http.close()
        if self._login:
            await asyncio.gather(self._login, return_exceptions=True)

    async def call(self, what: str, method: str, path: str, body: object = None) -> Any:
        """The answer's JSON. `path` is already escaped, and `what` is for error messages."""
        for _ in range(2):
            login = self._logging_in()
            headers = {"Authorization": f"Bearer {await asyncio.shield(login)}"}
            answer = await self._send(method, path, body, headers)
            if answer.code != 401:
                break
            if self._login is login:
                self._login = None
        if answer.code != 200:
            raise Refused(f"Kanidm refused to {what}: {_complaint(answer)}", answer.code)
        return answer.body

    def _logging_in(self) -> asyncio.Task[str]:
        """Callers share one login, and its failure too."""
        login = self._login
        failed = login and login.done() and login.exception()
        if login is None or (failed and time.monotonic() >= self._denied_until):
            login = self._login = asyncio.create_task(self._log_in())
        return login

    async def _log_in(self) -> str:
        start = {"username": self._user, "issue": "token", "privileged": True}
        steps = {"init2": start}, {"begin": "password"}, {"cred": {"password": self._password}}
        headers: dict[str, str] = {}
        for step in steps:
            answer = await self._send("POST", "/v1/auth", {"step": step}, headers)
            match answer.body:
                case {"state": {"success": str(token)}}:
                    return token
                case {"state": {"choose": _} | {"continue": _}} if _LOGIN_HEADER in answer.headers:
                    headers = {_LOGIN_HEADER: answer.headers[_LOGIN_HEADER]}
                case {"state": _}:
                    break
                case _:
                    raise Unreachable(f"cannot log in to {self._url}: {_complaint(answer)}")
        self._denied_until = time.monotonic() + _SECONDS_AFTER_DENIAL
        raise LoginDenied(f"Kanidm does not accept the stored password of {self._user}")

    async def _send(self, method: str, path: str, body: object, headers: dict[str, str]) -> _Answer:
        silence = Unreachable(f"no answer from {self._url} in time")
        async with self._turn:
            if self._http.closed:
                raise Unreachable(f"the connection to {self._url} was replaced")
            if time.monotonic() < self._silent_until:
                raise silence
            try:
                return await self._exchange(method, path, body, headers)
            except TimeoutError:
                self._silent_until = time.monotonic() + _SECONDS_AFTER_SILENCE
                raise silence from None
            except aiohttp.ClientConnectorCertificateError:
                raise Unreachable(f"the TLS Secret does not vouch for {self._url}") from None
            except aiohttp.ClientConnectorError:
                raise Unreachable(f"cannot connect to {self._url}") from None
            except aiohttp.ClientError:
                raise Unreachable(f"the connection to {self._url} broke") from None

    async def _exchange(
        self, method: str, path: str, body: object, headers: dict[str, str]
    ) -> _Answer:
        content: dict[str, Any] = {"json": body}
        if isinstance(body, ImageFile):
            form = aiohttp.FormData()
            form.add_field(
                "image", body.content, content_type=body.content_type, filename=body.file_name
            )
            content = {"data": form}
        url = URL(self._url + path, encoded=True)
        async with self._http.request(
            method, url, headers=headers, allow_redirects=False, **content
        ) as answer:
            try:  # Kanidm's errors are JSON too, though it calls them plain text
                return _Answer(answer.status, json.loads(await answer.read()), answer.headers)
            except ValueError:
                if answer.status == 200:
                    raise Unreachable(f"what answers at {self._url} is no Kanidm") from None
                return _Answer(answer.status, None, answer.headers)


def _complaint(answer: _Answer) -> str:
    said = "" if answer.body is None else re.sub(r'["{}]', "", json.dumps(answer.body))
    if "referentialintegrity" in said:
        return "it names an entry that does not exist"
    return f"HTTP {answer.code} {said[:300]}".rstrip()
