"""The routes of the console's own page. They are private, and change with it.

Each request names its namespace, so that one tab never moves another's writes.
"""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import asdict
from functools import partial

from aiohttp import web

from kubewright.engine.compile.compiler import compile_statement
from kubewright.engine.execute.results import Result
from kubewright.language.editor.suggestions import suggest
from kubewright.model.documents.yaml_text import to_yaml
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Obj
from kubewright.model.schema.sensitivity import is_sensitive
from kubewright.model.values.patches import merge_patch
from kubewright.operators.dynamic.api import DynamicOperator
from kubewright.operators.dynamic.why.explanation import explain
from kubewright.web.console import CONSOLE, Console, context_of
from kubewright.web.messages import Refusal, body_of, describe
from kubewright.web.queries.kept import KeptRuns
from kubewright.web.queries.live import updates
from kubewright.web.queries.proposals import Proposals
from kubewright.web.queries.script import ClusterAccess, ConsoleRun, statements_in
from kubewright.web.routes.requests import (
    Confirmation,
    EditorCursor,
    InNamespace,
    KeptResult,
    NamedObject,
    PageQuery,
)
from kubewright.web.rules.drafts import Draft, draft_rule
from kubewright.web.rules.status import list_rules, plan_of
from kubewright.web.views.findings import LiveFindings
from kubewright.web.views.graph import neighbours
from kubewright.web.views.ordering import in_order
from kubewright.web.views.results import exported, rows_view

PROPOSALS = web.AppKey("proposals", Proposals)
KEPT = web.AppKey("kept", KeptRuns)

routes = web.RouteTableDef()


@routes.get("/api/page/settings")
async def settings(request: web.Request) -> web.Response:
    console = request.app[CONSOLE]
    place = {"context": context_of(console.home), "namespace": console.namespace}
    return web.json_response(place | {"dryRun": console.dry_run, "readOnly": console.read_only})


@routes.post("/api/page/complete")
async def complete(request: web.Request) -> web.Response:
    cursor = await body_of(request, EditorCursor)
    try:
        found = await suggest(cursor.before, cursor.after, request.app[CONSOLE].home.live())
    except KubewrightError:  # running the query will say what is wrong
        return web.json_response({"typed": "", "choices": []})
    return web.json_response(found._asdict())


@routes.post("/api/page/check")
async def check(request: web.Request) -> web.Response:
    """Finds faults without reading any object."""
    console, asked = request.app[CONSOLE], await body_of(request, PageQuery)
    try:
        for statement in await statements_in(asked.query):
            if not statement.contexts:
                await compile_statement(statement, console.home.live(), console.custom)
    except KubewrightError as error:
        return web.json_response({"at": describe(error).get("at")})
    return web.json_response({})


@routes.post("/api/page/run")
async def run(request: web.Request) -> web.Response:
    """Never writes: for a write it gives the diff, and a ticket to confirm it with."""
    console, asked = request.app[CONSOLE], await body_of(request, PageQuery)
    script = await asked.script()
    if not script.writes:
        ran = await ConsoleRun(console, script, lambda each: ClusterAccess(each.live)).finish()
        return web.json_response(await _shown(request, ran, asked))
    if asked.only_reads:
        return web.json_response({"held": True})
    ran, differences, ticket = await request.app[PROPOSALS].propose(script)
    if not differences:
        return web.json_response(await _shown(request, ran, asked) | {"written": []})
    proposal = {"differences": differences, "ticket": None if console.dry_run else ticket}
    return web.json_response({"proposal": proposal | {"notices": ran.notices}, "hidden": ran.hides})


@routes.post("/api/page/confirm")
async def confirm(request: web.Request) -> web.Response:
    asked = await body_of(request, Confirmation)
    ran, written = await asyncio.shield(request.app[PROPOSALS].confirm(asked.ticket))
    return web.json_response(await _shown(request, ran, asked) | {"written": written})


async def _shown(request: web.Request, ran: ConsoleRun, asked: PageQuery | Confirmation) -> Obj:
    view = await ran.view(request.app[CONSOLE].home.live())
    request.app[KEPT].keep(asked.run, ran, asked.replaces)
    return view


@routes.post("/api/page/rows")
async def rows(request: web.Request) -> web.Response:
    result, at_home = await _sorted(request, await body_of(request, KeptResult))
    return web.json_response({"rows": await asyncio.to_thread(rows_view, result, at_home)})


@routes.post("/api/page/export")
async def export(request: web.Request) -> web.Response:
    asked = await body_of(request, KeptResult)
    result, _ = await _sorted(request, asked)
    text = await asyncio.to_thread(exported, result, asked.form, as_rows=asked.shape == "rows")
    return web.Response(body=text.encode(errors="replace"), content_type="text/plain")


async def _sorted(request: web.Request, asked: KeptResult) -> tuple[Result, bool]:
    result, at_home = request.app[KEPT].result(asked.run, asked.position)
    ordered = await asyncio.to_thread(in_order, result, asked.column, descending=asked.descending)
    return ordered, at_home


@routes.post("/api/page/live")
async def live(request: web.Request) -> web.StreamResponse:
    console, asked = request.app[CONSOLE], await body_of(request, PageQuery)
    script, expanded = await asked.script(), [await each.ref(console) for each in asked.expanded]
    if script.writes:
        raise Refusal(400, "a query that writes cannot be live")
    keep = partial(request.app[KEPT].keep, asked.run)
    return await _streamed(request, updates(console, script, expanded, keep))


@routes.post("/api/page/findings")
async def findings(request: web.Request) -> web.StreamResponse:
    namespace = (await body_of(request, InNamespace)).namespace
    return await _streamed(request, LiveFindings(request.app[CONSOLE], namespace).updates())


async def _streamed(request: web.Request, states: AsyncGenerator[Obj]) -> web.StreamResponse:
    """One line of JSON for each state, until the page hangs up."""
    response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
    await response.prepare(request)
    async with aclosing(states):
        async for state in states:
            try:
                await response.write(json.dumps(state).encode() + b"\n")
            except ConnectionError:
                break
    return response


@routes.post("/api/page/why")
async def why(request: web.Request) -> web.Response:
    console, asked = request.app[CONSOLE], await body_of(request, NamedObject)
    found = await explain(await asked.ref(console), console.home.live(), console.custom)
    return web.json_response(asdict(found))


@routes.post("/api/page/object")
async def show_object(request: web.Request) -> web.Response:
    console, asked = request.app[CONSOLE], await body_of(request, NamedObject)
    obj = merge_patch(await asked.read(console), {"metadata": {"managedFields": None}})
    hidden = is_sensitive((await asked.ref(console)).kind) and not asked.reveal
    return web.json_response({"yaml": to_yaml(obj), "hidden": hidden})


@routes.post("/api/page/neighbours")
async def show_neighbours(request: web.Request) -> web.Response:
    console, asked = request.app[CONSOLE], await body_of(request, NamedObject)
    found = await neighbours(await asked.ref(console), console.home.live(), console.custom)
    return web.json_response(found)


@routes.get("/api/page/rules")
async def rules(request: web.Request) -> web.Response:
    found = await list_rules(request.app[CONSOLE], request.query.get("namespace", ""))
    return web.json_response(found)


@routes.post("/api/page/plan")
async def plan(request: web.Request) -> web.Response:
    console, asked = request.app[CONSOLE], await body_of(request, NamedObject)
    if asked.kind != DynamicOperator.kind_info.name:
        raise Refusal(400, "only a rule has a plan")
    return web.json_response(await plan_of(console, await asked.read(console), reveal=asked.reveal))


@routes.post("/api/page/draft")
async def draft(request: web.Request) -> web.Response:
    made = await _draft(request.app[CONSOLE], await body_of(request, PageQuery))
    # The account comes first, so that the rule has its rights from its first run.
    documents = [*(to_yaml(each, compact=True) for each in made.rights), to_yaml(made.rule)]
    name = made.rule["metadata"]["name"]
    return web.json_response({"name": name, "documents": documents, "notes": made.notes})


@routes.post("/api/page/draft-plan")
async def draft_plan(request: web.Request) -> web.Response:
    console, asked = request.app[CONSOLE], await body_of(request, PageQuery)
    manifest = (await _draft(console, asked)).as_the_user
    return web.json_response(await plan_of(console, manifest, reveal=asked.reveal))


async def _draft(console: Console, asked: PageQuery) -> Draft:
    return await draft_rule(console, asked.query, await asked.script(), asked.name)
