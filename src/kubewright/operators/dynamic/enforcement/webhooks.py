"""One shard's two webhook configurations, with their certificate and the token in their paths.

Anything that can reach the Service could otherwise ask for verdicts, and so learn what policies
read, or have a made-up object counted as admitted. The API server quotes the path when it cannot
reach the webhook, so each new leader and each renewal brings a new token.
"""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from secrets import token_hex
from typing import NamedTuple, TypeAlias
from urllib.parse import urlsplit

from kubewright.model.clock import Timer, clock
from kubewright.model.errors import Forbidden, Stale
from kubewright.model.fields import IDENTITY
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, owner_reference, uid_and_generation
from kubewright.model.reader import Reader, read_one
from kubewright.operators.dynamic.installation import (
    RULES_CRD,
    WEBHOOK_KINDS,
    WEBHOOKS_LABEL,
    WEBHOOKS_NAME,
)
from kubewright.operators.dynamic.settings import Settings
from kubewright.runtime.cache.object_watch import ObjectWatch
from kubewright.runtime.controller.batching import Batcher
from kubewright.runtime.process.manager import OperatorContext
from kubewright.runtime.webhook.certificate_secret import SECRETS, CertificateSecret

_CLUSTER_ROLES = Kind("rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles", False)
_BATCH_SECONDS = 0.2
_OLD_TOKEN_SECONDS = 15
"""For every API server to hear of the new one."""


class Wanted(NamedTuple):
    """One rule's entry. With no `body`, whatever entry the rule has now is to stay."""

    uid: str
    generation: int
    body: Obj | None


WantedEntries: TypeAlias = Callable[[str], Mapping[str, Wanted]]
"""From `validate` or `mutate` to the entries by name."""


class WebhookPath(NamedTuple):
    webhook: str
    uid: str
    generation: int
    token: str

    def __str__(self) -> str:
        return "/" + "/".join(map(str, self))

    @classmethod
    def parse(cls, path: str) -> "WebhookPath | None":
        match path.split("/"):
            case ["", webhook, uid, generation, token] if webhook in WEBHOOK_KINDS:
                with suppress(ValueError):
                    return cls(webhook, uid, int(generation), token)
        return None


class Webhooks:
    """Every replica follows them, and the leader writes them. `changed` hears of each change."""

    def __init__(
        self,
        context: OperatorContext,
        settings: Settings,
        wanted: WantedEntries,
        changed: Callable[[], None],
    ) -> None:
        assert settings.webhook
        endpoint, shard = settings.webhook, settings.shard
        name = WEBHOOKS_NAME + f"-{shard}" * (shard != "default")
        secret = Ref(SECRETS, endpoint.namespace, f"{endpoint.service or name}-tls")
        self.certificates = CertificateSecret(context.client, secret, endpoint.host, self.soon)
        self._watches = {
            webhook: ObjectWatch(context.client, Ref(kind, "", name), self._saw)
            for webhook, kind in WEBHOOK_KINDS.items()
        }
        self._context = context
        self.endpoint = endpoint
        self._metadata = partial(metadata_for, context.caches.live, settings)
        self._wanted = wanted
        self._changed = changed
        self._batcher = Batcher(self._write, _BATCH_SECONDS, "webhook configurations")
        self._is_writing = False
        self._token = self._bundle = ""
        self._tokens: dict[str, float] = {}
        """Those that are accepted, and until when."""
        self._written: dict[str, tuple[list[Obj], str, int]] = {}
        """The entries that were last applied, and the uid and generation that came of it."""
        self._renewal: Timer | None = None
        self._following: list[asyncio.Task[object]] = []

    def registered_rules(self) -> set[str]:
        """Their uids."""
        return {path.uid for path in self._paths()}

    def _paths(self) -> list[WebhookPath]:
        entries = (entry for each in self._watches.values() for entry in _entries(each))
        return list(filter(None, map(_path_of, entries)))

    async def follow(self) -> None:
        watches = [self.certificates.watch, *self._watches.values()]
        self._following = [self._context.spawn(each.follow()) for each in watches]
        for each in watches:
            await each.tried()

    def start_writing(self) -> None:
        """Only once every rule has been looked at, or the others would lose their entries."""
        self._is_writing = True
        self.soon()

    async def close(self) -> None:
        self._is_writing = False
        await self._batcher.close()
        if self._renewal:
            self._renewal.cancel()
        for task in self._following:
            task.cancel()

    def accepts(self, token: str) -> bool:
        return time.monotonic() < self._tokens.get(token, 0)

    def soon(self) -> None:
        if self._is_writing:
            self._batcher.soon()

    async def now(self) -> None:
        """Returns once the configurations are as wanted."""
        self.soon()
        await self._batcher.now()

    def _saw(self) -> None:
        now = time.monotonic()
        self._tokens = {
            token: min(until, now + _OLD_TOKEN_SECONDS)
            for token, until in self._tokens.items()
            if until > now
        } | {path.token: math.inf for path in self._paths()}
        self._changed()
        self.soon()

    async def _write(self) -> None:
        if not self._is_writing:
            return
        writer, certificates = self._context.caches.writer(), self.certificates
        if certificates.renew_at <= clock.now():
            await certificates.renew(writer, await self._metadata())
        if self._renewal:
            self._renewal.cancel()
        self._renewal = clock.call_at(certificates.renew_at, self.soon)
        if self._bundle != certificates.bundle:
            self._token, self._bundle = token_hex(16), certificates.bundle
        for webhook, watch in self._watches.items():
            entries = self._entries_for(webhook, watch)
            if entries and self._written.get(webhook) != (
                entries,
                *uid_and_generation(watch.current),
            ):
                await watch.write(writer, {"metadata": await self._metadata(), "webhooks": entries})
                self._written[webhook] = entries, *uid_and_generation(watch.current)
            elif not entries:
                await watch.write(writer, None)

    def _entries_for(self, webhook: str, watch: ObjectWatch) -> list[Obj]:
        stored, entries = {each["name"]: each for each in _entries(watch)}, []
        for name, (uid, generation, body) in sorted(self._wanted(webhook).items()):
            if body is None and name in stored and (path := _path_of(stored[name])):
                body, generation = stored[name] if path.uid == uid else None, path.generation
            if body:
                path = WebhookPath(webhook, uid, generation, self._token)
                entries.append(body | {"clientConfig": self._client_config(str(path))})
        return entries

    def _client_config(self, path: str) -> Obj:
        endpoint = self.endpoint
        if endpoint.url:
            return {"caBundle": self._bundle, "url": endpoint.url + path}
        service = {"namespace": endpoint.namespace, "name": endpoint.service, "port": 443}
        return {"caBundle": self._bundle, "service": service | {"path": path}}


async def metadata_for(live: Callable[[], Reader], settings: Settings) -> Obj:
    """With an owner, so that an uninstall removes the object even while no operator runs.

    That is the ClusterRole that lets the operator write it, or without one the rules' CRD.
    """
    owner = None
    if settings.webhook and (service := settings.webhook.service):
        with suppress(Forbidden):
            owner = await read_one(
                live(), Ref(_CLUSTER_ROLES, "", f"{service}-admission"), IDENTITY
            )
    owner = owner or await read_one(live(), RULES_CRD, IDENTITY)
    if owner is None:
        raise Stale("the DynamicOperator CRD has gone")
    labels = {WEBHOOKS_LABEL: settings.shard, "app.kubernetes.io/managed-by": "kubewright"}
    return {"labels": labels, "ownerReferences": [owner_reference(owner, "")]}


def _entries(watch: ObjectWatch) -> list[Obj]:
    return (watch.current or {}).get("webhooks") or []


def _path_of(entry: Obj) -> WebhookPath | None:
    config = entry["clientConfig"]
    service = config.get("service") or {}
    return WebhookPath.parse(service.get("path") or urlsplit(config.get("url", "")).path)
