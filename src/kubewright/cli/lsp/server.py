"""Speaks the Language Server Protocol on stdin and stdout."""

import asyncio
import re
from bisect import bisect_right
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from kubewright.cli.lsp.analysis import FileAnalysis
from kubewright.cli.lsp.schemas import DescribedKinds, crds_below, crds_in
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.kube.manifests import Manifest

_LINE_END = re.compile(r"\r\n?|\n")
_IS_YAML = {".yaml": True, ".yml": True, ".cypher": False}
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class _Positions:
    """Between offsets and the client's lines and columns. pygls also ends lines at U+2028."""

    def __init__(self, source: str, encoding: str) -> None:
        self._source = source
        self._starts = [0, *(each.end() for each in _LINE_END.finditer(source))]
        self._codec, self._unit = _UNITS[encoding]

    def range(self, start: int, end: int) -> lsp.Range:
        return lsp.Range(self._position(start), self._position(end))

    def offset(self, position: lsp.Position) -> int:
        if position.line >= len(self._starts):
            return len(self._source)
        start = self._starts[position.line]
        line = _LINE_END.split(self._source[start : start + position.character])[0]
        before = line.encode(self._codec, "replace")[: position.character * self._unit]
        return start + len(before.decode(self._codec, "ignore"))

    def _position(self, offset: int) -> lsp.Position:
        line = bisect_right(self._starts, offset) - 1
        before = self._source[self._starts[line] : offset]
        return lsp.Position(line, len(before.encode(self._codec, "replace")) // self._unit)


class _QueryServer(LanguageServer):
    def __init__(self, custom: Sequence[CustomRelationship]) -> None:
        super().__init__("kubewright", version("kubewright"), lsp.TextDocumentSyncKind.Full)
        self._custom = custom
        self._crds: dict[Path, list[Manifest]] = {}
        self._kinds = DescribedKinds([])

    def opened(self, uri: str) -> tuple[FileAnalysis, _Positions]:
        document = self.workspace.get_text_document(uri)
        by_name = _IS_YAML.get(Path(uri).suffix.lower())
        is_yaml = "yaml" in (document.language_id or "") if by_name is None else by_name
        encoding = lsp.PositionEncodingKind(self.workspace.position_encoding or "utf-16").value
        analysis = FileAnalysis(document.source, self._kinds, self._custom, is_yaml=is_yaml)
        return analysis, _Positions(document.source, encoding)

    async def learn(self, crds: dict[Path, list[Manifest]]) -> bool:
        """Takes in the CRDs of these files. If any is news, it checks each open file again."""
        is_news = any(found != self._crds.get(path, []) for path, found in crds.items())
        if is_news:
            self._crds |= crds
            self._kinds = DescribedKinds([each for found in self._crds.values() for each in found])
            for uri in list(self.workspace.text_documents):
                await self.check(uri)
        return is_news

    async def check(self, uri: str) -> None:
        checked = self.workspace.get_text_document(uri).version
        analysis, positions = self.opened(uri)
        severities = {True: lsp.DiagnosticSeverity.Error, False: lsp.DiagnosticSeverity.Warning}
        diagnostics = [
            lsp.Diagnostic(positions.range(*span), message, severities[is_error], source=self.name)
            for span, message, is_error in await analysis.faults()
        ]
        latest = self.workspace.text_documents.get(uri)
        if latest and latest.version == checked:
            self.text_document_publish_diagnostics(
                lsp.PublishDiagnosticsParams(uri, diagnostics, checked)
            )


def serve(custom: Sequence[CustomRelationship]) -> None:
    server = _QueryServer(custom)

    @server.feature(lsp.INITIALIZED)
    async def started(_: lsp.InitializedParams) -> None:
        uris = filter(None, (*server.workspace.folders, server.workspace.root_uri))
        folders = {Path(path) for path in map(to_fs_path, uris) if path}
        await server.learn(await asyncio.to_thread(crds_below, folders))

    @server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
    @server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
    async def stored(params: lsp.DidOpenTextDocumentParams | lsp.DidSaveTextDocumentParams) -> None:
        document = server.workspace.get_text_document(params.text_document.uri)
        if not await server.learn({Path(document.path): crds_in(document.source)}):
            await server.check(params.text_document.uri)

    @server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
    async def changed(params: lsp.DidChangeTextDocumentParams) -> None:
        await server.check(params.text_document.uri)

    @server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: lsp.DidCloseTextDocumentParams) -> None:
        server.text_document_publish_diagnostics(
            lsp.PublishDiagnosticsParams(params.text_document.uri, [])
        )

    @server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions([".", ":", "|"]))
    async def complete(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
        analysis, positions = server.opened(params.text_document.uri)
        offset = positions.offset(params.position)
        typed, choices = await analysis.completions(offset)
        replaced = positions.range(max(0, offset - len(typed)), offset)
        return [
            lsp.CompletionItem(each, sort_text=f"{n:04}", text_edit=lsp.TextEdit(replaced, each))
            for n, each in enumerate(choices)
        ]

    @server.feature(lsp.TEXT_DOCUMENT_HOVER)
    async def hover(params: lsp.HoverParams) -> lsp.Hover | None:
        analysis, positions = server.opened(params.text_document.uri)
        text = await analysis.hover(positions.offset(params.position))
        # As plain text, since a CRD's description could hold any markup.
        return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.PlainText, text)) if text else None

    server.start_io()
