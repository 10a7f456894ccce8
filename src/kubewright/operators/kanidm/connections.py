"""The operator's sessions, one for each Kanidm and user."""

import ssl
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, Self

import kubewright as kw
from kubewright.kinds import Secret
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.rest.client import KanidmClient
from kubewright.operators.kanidm.rest.session import KanidmSession
from kubewright.operators.kanidm.settings import KanidmSettings

_IDLE_SECONDS = 3600


@dataclass
class _CachedSession:
    """It is replaced when the Kanidm, its URL, its certificate or the password changes."""

    session: KanidmSession
    made_from: tuple[str, ...] = field(repr=False)
    used_at: float = 0


class Connections:
    """An async context manager, which closes the sessions when it is left."""

    def __init__(self, settings: KanidmSettings) -> None:
        self._settings = settings
        self._kept: dict[tuple[str, str, str], _CachedSession] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._close(list(self._kept))

    async def client(
        self, kanidm: Kanidm, cluster: kw.Cluster, user: Literal["idm_admin", "admin"] = "idm_admin"
    ) -> KanidmClient:
        """Raises Waiting if a Secret is amiss.

        The client's changes are effects of `cluster`. The first starts the run again on live
        reads, so that none rests on a cache that has yet to hear of a restore or a new Secret.
        """
        tls = await _secret(kanidm, cluster, kanidm.tls_secret_name, "tls.crt", "Tls")
        password_key = f"{user.upper()}_PASSWORD"
        admins = await _secret(kanidm, cluster, kanidm.admin_secret_name, password_key, "Admin")
        trusted = "\n".join(tls.text(key) or "" for key in ("tls.crt", "ca.crt"))
        password = admins.text(password_key) or ""
        url = self._settings.server_url.format(name=kanidm.name, namespace=kanidm.namespace)

        key, now = (kanidm.namespace, kanidm.name, user), time.monotonic()
        made_from = (kanidm.metadata.uid, url, trusted, password)
        await self._close([k for k, v in self._kept.items() if now - v.used_at > _IDLE_SECONDS])
        kept = before = self._kept.get(key)
        if kept is None or kept.made_from != made_from:
            try:
                session = KanidmSession(url, trusted, user, password)
            except ssl.SSLError:
                message = f"Secret {kanidm.namespace}/{tls.name} holds no certificate in PEM"
                raise kw.Waiting("TlsSecretInvalid", message) from None
            kept = self._kept[key] = _CachedSession(session, made_from)
        kept.used_at = now
        if before and before is not kept:
            await before.session.close()
        return KanidmClient(kept.session, partial(_change, kanidm, cluster))

    async def drop(self, namespace: str, name: str) -> None:
        """Closes the sessions of a Kanidm that has gone."""
        await self._close([key for key in self._kept if key[:2] == (namespace, name)])

    async def _close(self, keys: list[tuple[str, str, str]]) -> None:
        for kept in [self._kept.pop(key) for key in keys]:
            await kept.session.close()


async def _change(
    kanidm: Kanidm, cluster: kw.Cluster, name: str, action: Callable[[], Awaitable[Any]]
) -> Any:
    if not kanidm.has_writers:  # the server would take it, and tell none of its peers
        why = f"Kanidm {kanidm.namespace}/{kanidm.name} has only read-only replicas"
        raise kw.Waiting("KanidmReadOnly", f"{why}; make the change where the writers are")
    cluster.insist_on_live_reads()
    return await cluster.effect(name, action)


async def _secret(kanidm: Kanidm, cluster: kw.Cluster, name: str, key: str, role: str) -> Secret:
    secret = await cluster.get(Secret, name, kanidm.namespace)
    if secret is None:
        raise kw.Waiting(f"{role}SecretNotFound", f"there is no Secret {kanidm.namespace}/{name}")
    if not secret.text(key):
        raise kw.Waiting(f"{role}SecretInvalid", f"Secret {kanidm.namespace}/{name} lacks {key}")
    return secret
