"""Proving who we are, with credentials that expire and rotate."""

import math
import ssl
import time
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from kubewright.kube.auth.config import Config
from kubewright.kube.auth.kubeconfig import User
from kubewright.kube.network.tls import read_pem, tls_context
from kubewright.kube.single_flight import SingleFlight
from kubewright.model.errors import KubewrightError

REREAD_SECONDS = 60


@dataclass(frozen=True, slots=True, repr=False)
class Credential:
    authorization: str
    """The header's value, or empty."""
    tls: ssl.SSLContext
    expires: float
    """By the wall clock, which keeps running while a laptop sleeps."""


class Credentials:
    """The current credential of one config. Concurrent callers share one renewal."""

    def __init__(self, config: Config) -> None:
        self._cluster = config.cluster
        # As with kubectl, nothing secret crosses plain HTTP.
        self._user = config.user if config.server.startswith("https:") else User()
        self._current: Credential | None = None
        self._rejected = False
        self._renewal = SingleFlight[Credential]()
        self._pems: tuple[bytes, bytes, bytes] | None = None

    async def current(self) -> Credential:
        if self._current and not self._rejected and time.time() < self._current.expires:
            return self._current
        return await self._renewal.share(self._renew)

    async def replace(self, rejected: Credential) -> bool:
        """After a 401: whether there is now a different credential to try."""
        if rejected is self._current:
            self._rejected = True
        new = await self.current()
        return (new.authorization, new.tls) != (rejected.authorization, rejected.tls)

    async def _renew(self) -> Credential:
        user, cluster = self._user, self._cluster
        authority = read_pem(
            "certificate-authority",
            cluster.certificate_authority,
            cluster.certificate_authority_data,
        )
        certificate = read_pem(
            "client-certificate", user.client_certificate, user.client_certificate_data
        )
        key = read_pem("client-key", user.client_key, user.client_key_data)
        token, expires = self._stored_token(), time.time() + REREAD_SECONDS
        if user.auth_provider and not token:
            from kubewright.kube.auth.oidc import id_token

            refused = self._current.authorization if self._current and self._rejected else ""
            token, expires = await id_token(user, refused.removeprefix("Bearer "))
        elif user.exec and not (token or certificate or user.username):
            from kubewright.kube.auth.plugins import run_plugin

            issued = await run_plugin(user.exec, cluster, authority)
            token, expires = issued.token, issued.expires or math.inf
            certificate = issued.client_certificate_data.encode()
            key = issued.client_key_data.encode()
        # Connections are pooled by context, so a new one is made only for new certificates.
        if self._current and self._pems == (authority, certificate, key):
            tls = self._current.tls
        else:
            verify = not cluster.insecure_skip_tls_verify
            tls = tls_context(authority, certificate, key, verify=verify)
        self._current = Credential(_authorization(token.strip(), user), tls, expires)
        self._pems, self._rejected = (authority, certificate, key), False
        return self._current

    def _stored_token(self) -> str:
        if not self._user.token_file:
            return self._user.token
        try:
            token = Path(self._user.token_file).read_text("utf-8-sig", "replace").strip()
            problem = "it is empty"
        except OSError as error:
            token, problem = "", str(error.strerror)
        if not token and self._current:  # the file may be in the middle of a rotation
            token = self._current.authorization.removeprefix("Bearer ")
        if token := token or self._user.token:
            return token
        raise KubewrightError(f"cannot read the token file {self._user.token_file}: {problem}")


def _authorization(token: str, user: User) -> str:
    if not (token.isascii() and token.isprintable()):
        raise KubewrightError("the token holds a line break or another character that no token has")
    if token:
        return f"Bearer {token}"
    if user.username:
        return "Basic " + b64encode(f"{user.username}:{user.password}".encode()).decode()
    return ""


def impersonation(user: User) -> list[tuple[str, str]]:
    """The headers that act as `user.as_user`."""
    headers = [("Impersonate-User", user.as_user)] if user.as_user else []
    headers += [("Impersonate-Uid", user.as_uid)] if user.as_uid else []
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    for _, value in headers:
        # HTTP trims blanks, which would name someone else, or no one and so ourselves.
        if value != value.strip() or not value.isprintable():
            raise KubewrightError(f"cannot impersonate {value!r}: it is not a valid name")
    return headers
