"""What a command queries: a cluster, or manifest files."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from msgspec import Struct
from platformdirs import user_cache_path

from kubewright.cli.options import GlobalFlags
from kubewright.cli.output.terminal import PROGRESS
from kubewright.model.changes import Writer
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import namespace_of
from kubewright.model.preview import Preview
from kubewright.model.reader import Reader

if TYPE_CHECKING:
    from kubewright.kube.api.client import Client
    from kubewright.kube.api.transport import OnRequest


class QuerySource(Struct, frozen=True):
    name: str
    """The context's name, or "files"."""
    namespace: str
    """From the flags, else the context, else "default". Empty for all namespaces."""
    fresh_reader: Callable[[], Reader]
    client: "Client | None" = None
    """None for files."""
    file_namespaces: frozenset[str] | None = None
    """The namespaces that the files' objects are in. None for a cluster."""

    def writer(self, *, dry_run: bool = False) -> Writer | None:
        """None for files, whose writes can only be previewed."""
        if self.client is None:
            return None

        return self.client.writer(dry_run=dry_run)

    def preview(self) -> Preview:
        """A writer that changes nothing. A cluster checks each change as a dry run."""
        return Preview(self.fresh_reader, self.writer(dry_run=True))

    def impersonating(self, user: str, groups: Sequence[str] = ()) -> "QuerySource":
        """With another user's rights. Files have no users, and "" is oneself."""
        if not self.client or not user:
            return self
        return _cluster(self.client.impersonating(user, groups), self.namespace)


@asynccontextmanager
async def open_source(
    options: GlobalFlags,
    sources: Sequence[str] | None = None,
    on_request: "OnRequest | None" = None,
) -> AsyncIterator[QuerySource]:
    """The files in `sources` if there are any, else the cluster. Opening sends no request."""
    if sources:
        yield await _files(options, sources)
        return
    from kubewright.kube.api.client import Client
    from kubewright.kube.auth.config import load_config

    config = load_config(options.kubeconfig, options.context)
    namespace = options.namespace or config.namespace or "default"
    cache = user_cache_path("kubewright") / "discovery"
    async with Client(config, cache_dir=cache, on_request=on_request) as client:
        yield _cluster(client, "" if options.all_namespaces else namespace)


def _cluster(client: "Client", namespace: str) -> QuerySource:
    from kubewright.kube.api.live import LiveReader

    def fresh_reader() -> Reader:
        return LiveReader(client, lambda kind, count: PROGRESS.note(kind.plural, count))

    return QuerySource(client.config.context, namespace, fresh_reader, client)


async def _files(options: GlobalFlags, sources: Sequence[str]) -> QuerySource:
    from kubewright.cli.input.manifest_files import read_manifests
    from kubewright.kube.manifests import FileReader

    if options.context:
        raise KubewrightError("--from reads files and --context names a cluster; give only one")
    manifests, given = read_manifests(sources), options.namespace or ""
    reader = FileReader(manifests, given)
    unplaced = {kind.name for kind in await reader.catalog() if not kind.namespaced}
    used = frozenset(
        namespace_of(each.obj) or given or "default"
        for each in manifests
        if each.obj["kind"] not in unplaced or namespace_of(each.obj)
    )
    namespace = "" if options.all_namespaces else given
    return QuerySource("files", namespace, lambda: reader, file_namespaces=used)
