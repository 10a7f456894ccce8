"""The routes that Cyphernetes' `web` has, for scripts."""

import asyncio
import json

import msgspec
from aiohttp import web

from kubewright.engine.execute.results import Result
from kubewright.engine.execute.subgraph import Subgraph
from kubewright.language.editor.suggestions import suggest
from kubewright.model.errors import AmbiguousKind, UnknownKind
from kubewright.model.fields import IDENTITY
from kubewright.model.objects import Obj, name_of
from kubewright.model.reader import Selection, find_kind
from kubewright.web.console import CONSOLE, context_of
from kubewright.web.messages import Refusal, body_of
from kubewright.web.queries.script import ClusterAccess, ConsoleRun, Previews, Script, statements_in

routes = web.RouteTableDef()


class _QueryBody(msgspec.Struct):
    query: str
    reveal: bool = False


class _DryRunBody(msgspec.Struct, rename="camel"):
    dry_run: bool


class _NamespaceBody(msgspec.Struct):
    namespace: str


@routes.post("/api/query")
async def query(request: web.Request) -> web.Response:
    console, asked = request.app[CONSOLE], await body_of(request, _QueryBody)
    script = Script(await statements_in(asked.query), console.namespace, asked.reveal)
    access = (
        Previews().access
        if console.dry_run
        else lambda each: ClusterAccess(each.live, each.writer())
    )
    finishing = ConsoleRun(console, script, access, stores=not console.dry_run).finish()
    # A caller who goes away must not leave a write half done.
    run = await (asyncio.shield(finishing) if script.writes else finishing)
    result = run.results[-1][1] if run.results else Result()
    reply = {
        "result": json.dumps(result.data, sort_keys=True),
        "graph": json.dumps(_graph(result.graph or Subgraph())),
    }
    remarks = {"hidden": run.hides, "notices": run.notices}
    return web.json_response(reply | {key: value for key, value in remarks.items() if value})


def _graph(graph: Subgraph) -> Obj:
    return {
        "Nodes": [
            {"Id": variable, "Kind": kind.name, "Name": name, "Namespace": namespace}
            for (kind, namespace, name), variable in graph.nodes.items()
        ],
        "Edges": [
            {"From": f"{start.kind}/{start.name}", "To": f"{end.kind}/{end.name}", "Type": rule}
            for start, end, rule in graph.edges
        ],
    }


@routes.get("/api/autocomplete")
async def autocomplete(request: web.Request) -> web.Response:
    text, position = request.query.get("query", ""), request.query.get("position", "")
    if not (position.isdecimal() and len(position) < 10 and int(position) <= len(text)):
        raise Refusal(400, "position must be a number from 0 to the query's length")
    before, after = text[: int(position)], text[int(position) :]
    try:
        choices = (await suggest(before, after, request.app[CONSOLE].home.live())).choices
    except (UnknownKind, AmbiguousKind):
        choices = []
    return web.json_response({"suggestions": choices})


@routes.get("/api/convert-resource-name")
async def convert_resource_name(request: web.Request) -> web.Response:
    name = request.query.get("name", "")
    try:
        kind = await find_kind(
            request.app[CONSOLE].home.live(), lambda catalog: catalog.resolve(name)
        )
    except (UnknownKind, AmbiguousKind) as error:
        raise Refusal(400, str(error)) from None
    return web.json_response({"singular": kind.plural})  # sic, as Cyphernetes answers


@routes.get("/api/context")
async def context(request: web.Request) -> web.Response:
    console = request.app[CONSOLE]
    return web.json_response({"context": context_of(console.home), "namespace": console.namespace})


@routes.get("/api/health")
async def health(request: web.Request) -> web.Response:
    return web.json_response({"status": "ok"})


@routes.get("/api/config")
@routes.post("/api/config")
async def config(request: web.Request) -> web.Response:
    console = request.app[CONSOLE]
    if request.method == "POST":
        console.set_dry_run((await body_of(request, _DryRunBody)).dry_run)
    return web.json_response({"dryRun": console.dry_run})


@routes.get("/api/namespaces")
async def namespaces(request: web.Request) -> web.Response:
    console = request.app[CONSOLE]
    reader = console.home.live()
    kind = (await reader.catalog()).resolve("core.namespaces")
    found = (await reader.open(Selection(kind, fields=IDENTITY))).all()
    return web.json_response(
        {"namespaces": list(map(name_of, found)), "current": console.namespace}
    )


@routes.post("/api/namespace")
async def set_namespace(request: web.Request) -> web.Response:
    console = request.app[CONSOLE]
    console.set_namespace((await body_of(request, _NamespaceBody)).namespace)
    return web.json_response({"namespace": console.namespace})
