"""What the console's own page sends."""

from typing import Literal

import msgspec

from kubewright.model.errors import UnknownKind
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj, Ref
from kubewright.model.reader import find_kind, read_one
from kubewright.web.console import Console
from kubewright.web.masking import Masked
from kubewright.web.messages import Refusal
from kubewright.web.queries.script import Script, statements_in


class NamedObject(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str
    namespace: str
    name: str
    reveal: bool = False

    async def ref(self, console: Console) -> Ref:
        return Ref(await find_kind(console.home.live(), self._kind_in), self.namespace, self.name)

    def _kind_in(self, catalog: Catalog) -> Kind:
        if kind := catalog.find(self.api_version, self.kind):
            return kind
        raise UnknownKind(f"the cluster has no kind {self.kind} in {self.api_version}")

    async def read(self, console: Console) -> Obj:
        ref, reader = await self.ref(console), console.home.live()
        obj = await read_one(reader if self.reveal else Masked(reader), ref)
        if obj is None:
            raise Refusal(404, f"{ref} does not exist")
        return obj


class _NamedRun(msgspec.Struct, kw_only=True):
    run: str = ""
    """The name under which to keep the result."""
    replaces: str = ""


class PageQuery(_NamedRun, rename="camel"):
    query: str
    namespace: str
    reveal: bool = False
    expanded: list[NamedObject] = []
    name: str | None = None
    only_reads: bool = False
    """It comes from a link, so a write is not even tried."""

    async def script(self) -> Script:
        return Script(await statements_in(self.query), self.namespace, self.reveal)


class EditorCursor(msgspec.Struct):
    before: str
    after: str


class Confirmation(_NamedRun):
    ticket: str


class KeptResult(msgspec.Struct):
    run: str
    position: int
    column: int | None = None
    """The one to sort by."""
    descending: bool = False
    form: Literal["csv", "json", "yaml"] = "csv"
    shape: Literal["rows", "document"] = "rows"


class InNamespace(msgspec.Struct):
    namespace: str
