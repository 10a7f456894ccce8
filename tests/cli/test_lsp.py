"""`kubewright lsp`, through pygls' client over stdio. In a text, ¦ marks the cursor."""

import asyncio
import random
import sys
from contextlib import asynccontextmanager
from itertools import count

import pytest
import pytest_asyncio
from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

from tests.examples.shipped import EXAMPLES

pytestmark = pytest.mark.asyncio(loop_scope="module")

HEAD = """\
# Größe 🚀
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: a}
spec:
  resourceKind: deployments
"""
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Editor:
    def __init__(self, folder, encoding):
        self.client = LanguageClient("test", "1")
        self.folder = folder
        self.codec, self.unit = CODECS[encoding]
        self.errors = []
        self._versions = count(1)
        self._published = asyncio.Queue()
        self._open = set()
        self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda params: self._published.put_nowait(params)
        )
        self.client.feature(lsp.WINDOW_SHOW_MESSAGE)(lambda params: self.errors.append(params))

    async def type(self, text, name):
        """Returns the diagnostics."""
        uri, version, text = self.uri(name), next(self._versions), text.replace("¦", "")
        if uri in self._open:
            self.client.text_document_did_change(
                lsp.DidChangeTextDocumentParams(
                    lsp.VersionedTextDocumentIdentifier(version, uri),
                    [lsp.TextDocumentContentChangeWholeDocument(text)],
                )
            )
        else:
            self._open.add(uri)
            item = lsp.TextDocumentItem(uri, name.partition(".")[2], version, text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        try:
            async with asyncio.timeout(20):
                while (published := await self._published.get()).version != version:
                    pass
        except TimeoutError:
            pytest.fail(f"no diagnostics for {text!r}: {self.errors}")
        return published.diagnostics

    async def marked(self, text, name="a.yaml"):
        """What each diagnostic underlines, and its message."""
        return [
            (self.under(text, each.range), each.message) for each in await self.type(text, name)
        ]

    def under(self, text, span):
        line = text.replace("¦", "").split("\n")[span.start.line].encode(self.codec)
        start, end = (each.character * self.unit for each in (span.start, span.end))
        return line[start:end].decode(self.codec)

    def uri(self, name):
        return (self.folder / name).as_uri()

    async def _at_cursor(self, text, name):
        await self.type(text, name)
        *above, line = text.partition("¦")[0].split("\n")
        position = lsp.Position(len(above), len(line.encode(self.codec)) // self.unit)
        return lsp.TextDocumentIdentifier(self.uri(name)), position

    async def completions(self, text, name="a.yaml"):
        """Each with the text that it would replace."""
        params = lsp.CompletionParams(*await self._at_cursor(text, name))
        items = await self.client.text_document_completion_async(params)
        return {each.label: self.under(text, each.text_edit.range) for each in items}

    async def hover(self, text, name="a.yaml"):
        params = lsp.HoverParams(*await self._at_cursor(text, name))
        found = await self.client.text_document_hover_async(params)
        return found.contents.value if found else ""


@asynccontextmanager
async def opened(folder, encoding):
    editor = Editor(folder, encoding)
    await editor.client.start_io(sys.executable, "-m", "kubewright", "lsp")
    offered = lsp.GeneralClientCapabilities(position_encodings=[encoding])
    await editor.client.initialize_async(
        lsp.InitializeParams(lsp.ClientCapabilities(general=offered), root_uri=folder.as_uri())
    )
    editor.client.initialized(lsp.InitializedParams())
    try:
        yield editor
    finally:
        await editor.client.shutdown_async(None)
        editor.client.exit(None)
        await editor.client.stop()
    assert editor.errors == []


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def editor(tmp_path_factory):
    async with opened(tmp_path_factory.mktemp("project"), "utf-16") as editor:
        yield editor


SPELLINGS = {
    "literal": '  reconcile: |\n    // é\n    WITH "🚀" AS a\n    WHERE a = "é🚀" OR {} RETURN a\n',
    "indented": '  reconcile: |2-  # 🚀\n       WITH "🚀" AS a WHERE {}\n    RETURN a\n',
    "folded": '  reconcile: >\n    WITH "🚀" AS a\n\n    WHERE a = "🚀" AND {}\n    RETURN a\n',
    "plain": '  reconcile: WITH "🚀" AS a\n    WHERE a = "🚀" AND {} RETURN a\n',
    "single": "  reconcile: 'WITH ''🚀'' AS a WHERE {} RETURN a'\n",
    "double": '  reconcile: "WITH \\"\\u00e9🚀\\" AS a\\nWHERE\\t{} RETURN a"\n',
    "anchored": '  reconcile: &query |\n    WITH "🚀" AS a WHERE {} RETURN a\n',
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("style", SPELLINGS)
async def test_positions_are_right_in_each_style_of_scalar(editor, style, ending):
    def rule(condition):
        return (HEAD + SPELLINGS[style].format(condition)).replace("\n", ending)

    assert await editor.marked(rule("self.spec.replicas > 1")) == []
    ((word, message),) = await editor.marked(rule("self.spec.replcas > 1"))
    assert word == "replcas" and "did you mean replicas" in message
    assert await editor.completions(rule("self.spec.repl¦")) == {"replicas": "repl"}
    assert "Number of desired pods" in await editor.hover(rule("self.spec.rep¦licas > 1"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-32"])
async def test_columns_are_counted_as_the_editor_asks(tmp_path, encoding):
    text = '\ufeffMATCH (p:Pod)\nWHERE p.name = "é🚀\u2028" AND p.spec.nodeNam¦ = "a" RETURN q'
    async with opened(tmp_path, encoding) as editor:
        assert [word for word, _ in await editor.marked(text, "a.cypher")] == ["nodeNam", "q"]
        assert await editor.completions(text, "a.cypher") == {"nodeName": "nodeNam"}


@pytest.mark.parametrize(
    ("text", "offered"),
    [
        ("MATCH (d:Deploym¦", "Deployment"),
        ("MATCH (d:Deployment)-[:OW¦", "OWNS"),
        ("MATCH (d:Deployment) RETURN d.spec.template.spec.containers[0].¦", "image"),
        ("MATCH (d:Deployment) RETURN coal¦", "coalesce("),
    ],
)
async def test_it_completes_kinds_edges_fields_and_functions(editor, text, offered):
    assert offered in await editor.completions(text, "a.cypher")


async def test_it_describes_kinds_and_functions(editor):
    text = "MATCH (d:Deployment) RETURN toLower(d.name)"
    assert "declarative updates" in await editor.hover(text.replace("ploy", "pl¦oy"), "a.cypher")
    assert "toLower(" in await editor.hover(text.replace("Low", "L¦ow"), "a.cypher")
    assert await editor.hover(text.replace("RET", "R¦ET"), "a.cypher") == ""


async def test_it_checks_the_rest_of_a_rule_and_leaves_other_yaml_alone(editor):
    text = HEAD.replace("resourceKind: deployments", "resourceKinds: [pods, deploymnts]")
    marked = await editor.marked(text + "  onCraete: RETURN 1\n")
    assert [word for word, _ in marked] == ["deploymnts", "onCraete"]
    assert "StatefulSet" in await editor.completions(HEAD.replace("deployments", "statef¦"))
    assert await editor.marked("kind: Other\nspec: {reconcile: nonsense, a: [}\n") == []


async def test_it_learns_custom_kinds_from_the_folder(tmp_path):
    crd = (EXAMPLES / "crds/tenants.yaml").read_text()
    (tmp_path / "crd.yaml").write_text(
        crd.replace("memory: {", "memory: {description: Its quota., ")
    )
    text = "MATCH (t:Tenant) RETURN t.spec.mem¦ory, t.spec.evns"
    async with opened(tmp_path, "utf-16") as editor:
        async with asyncio.timeout(20):
            while (marked := await editor.marked(text, "a.cypher"))[0][0] == "Tenant":
                pass
        assert [word for word, _ in marked] == ["evns"]
        assert "Its quota." in await editor.hover(text, "a.cypher")


async def test_it_survives_half_typed_text(editor):
    rng = random.Random(0)
    for path in sorted(EXAMPLES.glob("*.yaml")):
        whole = path.read_text()
        query = whole.rpartition(": |\n")[2]
        for name, text in [("a.yaml", whole), ("a.cypher", query)] * 4:
            at = rng.randrange(len(text) // 3, len(text))
            typed = rng.choice(["", "", *"\"'`([{.:|&*\\\t\0🚀", "{{", "/*", "\n- ", "\r"])
            half = text[:at] + typed + "¦" + rng.choice(["", text[at:], text[at + 9 :]])
            params = await editor._at_cursor(half, name)
            await editor.client.text_document_completion_async(lsp.CompletionParams(*params))
            await editor.client.text_document_hover_async(lsp.HoverParams(*params))
    for text in ("(" * 5000, "kind: DynamicOperator\nspec: " + "[" * 500, "a" * (2 << 20)):
        await editor.type(text, "a.cypher")
        await editor.type(text, "a.yaml")
    assert [word for word, _ in await editor.marked("RETURN x", "a.cypher")] == ["x"]
