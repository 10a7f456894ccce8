"""What all requests share: the settings, and a connection to each cluster."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Self

from aiohttp import web

from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.kube.api.client import Client
from kubewright.model.preview import Preview
from kubewright.runtime.cache.caches import Caches
from kubewright.web.messages import Refusal


@dataclass
class Console:
    connect: Callable[[str | None], Awaitable[Client]]
    """Gives the client of a context, or for None of the one that the console was started in."""
    namespace: str
    """For requests that name none. Empty for all namespaces."""
    custom: Sequence[CustomRelationship] = ()
    dry_run: bool = False
    read_only: bool = False
    home: Caches = field(init=False)
    _clusters: dict[str, Caches] = field(init=False, default_factory=dict)
    _exits: AsyncExitStack = field(init=False, default_factory=AsyncExitStack)
    _opening: asyncio.Lock = field(init=False, default_factory=asyncio.Lock)

    def __post_init__(self) -> None:
        self._only_dry_runs = self.dry_run
        self._may_span_namespaces = not self.namespace

    def set_dry_run(self, dry_run: bool) -> None:
        """A request may make the console safer than its flags did, and never less safe."""
        if self._only_dry_runs and not dry_run:
            raise Refusal(403, "the console was started with --dry-run, so dry run stays on")
        self.dry_run = dry_run

    def set_namespace(self, namespace: str) -> None:
        """An unset variable in one script must not spread another's DELETE over the cluster."""
        if not namespace and not self._may_span_namespaces:
            raise Refusal(
                403, "an empty namespace means all, which needs a console started with -A"
            )
        self.namespace = namespace

    async def __aenter__(self) -> Self:
        self.home = await self._open(None)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exits.aclose()

    async def cluster(self, context: str) -> Caches:
        async with self._opening:
            return self._clusters.get(context) or await self._open(context)

    async def _open(self, context: str | None) -> Caches:
        cluster = await self._exits.enter_async_context(Caches(await self.connect(context)))
        self._clusters[context_of(cluster)] = cluster
        return cluster


CONSOLE = web.AppKey("console", Console)


def context_of(cluster: Caches) -> str:
    return cluster.client().config.context


def preview_in(cluster: Caches, identity: str = "") -> Preview:
    server = cluster.client(identity).writer(dry_run=True)
    return Preview(lambda: cluster.live(identity), server)
