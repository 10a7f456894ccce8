"""The routes of the console's own page. They are private, and change with it.

Each request names its namespace, so that one tab never moves another's writes.
"""

import asyncio
import json
from contextlib import aclosing

import msgspec
from aiohttp import web

from kubewright.engine.compile.compiler import compile_statement
from kubewright.language.editor.suggestions import suggest
from kubewright.model.documents.yaml_text import to_yaml
from kubewright.model.errors import KubewrightError, UnknownKind
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj, Ref
from kubewright.model.reader import find_kind, read_one
from kubewright.model.schema.sensitivity import is_sensitive
from kubewright.model.values.patches import merge_patch
from kubewright.operators.dynamic.api import DynamicOperator
from kubewright.operators.dynamic.rule import RuleTarget, prepare
from kubewright.web.console import CONSOLE, Console, context_of
from kubewright.web.masking import Masked
from kubewright.web.messages import Refusal, body_of, describe
from kubewright.web.queries.live import updates
from kubewright.web.queries.proposals import Proposals
from kubewright.web.queries.script import ClusterAccess, ConsoleRun, Script, statements_in
from kubewright.web.rules.drafts import draft_rule
from kubewright.web.rules.status import list_rules, plan_of
from kubewright.web.views.graph import neighbours

PROPOSALS = web.AppKey("proposals", Proposals)

routes = web.RouteTableDef()


class _NamedObject(msgspec.Struct, rename="camel"):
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


class _PageQuery(msgspec.Struct):
    query: str
    namespace: str
    reveal: bool = False
    expanded: list[_NamedObject] = []
    name: str = "my-rule"

    async def script(self) -> Script:
        return Script(await statements_in(self.query), self.namespace, self.reveal)


class _Cursor(msgspec.Struct):
    before: str
    after: str


class _Ticket(msgspec.Struct):
    ticket: str


@routes.get("/api/page/settings")
async def settings(request: web.Request) -> web.Response:
    console = request.app[CONSOLE]
    place = {"context": context_of(console.home), "namespace": console.namespace}
    return web.json_response(place | {"dryRun": console.dry_run, "readOnly": console.read_only})


@routes.post("/api/page/complete")
async def complete(request: web.Request) -> web.Response:
    cursor = await body_of(request, _Cursor)
    try:
        found = await suggest(cursor.before, cursor.after, request.app[CONSOLE].home.live())
    except KubewrightError:  # running the query will say what is wrong
        return web.json_response({"typed": "", "choices": []})
    return web.json_response(found._asdict())


@routes.post("/api/page/check")
async def check(request: web.Request) -> web.Response:
    """Finds faults without reading any object."""
    console, asked = request.app[CONSOLE], await body_of(request, _PageQuery)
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
    console, script = request.app[CONSOLE], await (await body_of(request, _PageQuery)).script()
    if not script.writes:
        ran = await ConsoleRun(
            console, script, lambda cluster: ClusterAccess(cluster.live)
        ).finish()
        return web.json_response(await ran.view(console.home.live()))
    ran, differences, ticket = await request.app[PROPOSALS].propose(script)
    if not differences:
        return web.json_response(await ran.view(console.home.live()) | {"written": []})
    proposal = {"differences": differences, "ticket": None if console.dry_run else ticket}
    return web.json_response({"proposal": proposal | {"notices": ran.notices}})


@routes.post("/api/page/confirm")
async def confirm(request: web.Request) -> web.Response:
    ticket = (await body_of(request, _Ticket)).ticket
    ran, written = await asyncio.shield(request.app[PROPOSALS].confirm(ticket))
    view = await ran.view(request.app[CONSOLE].home.live())
    return web.json_response(view | {"written": written})


@routes.post("/api/page/live")
async def live(request: web.Request) -> web.StreamResponse:
    """One line of JSON for each state of the result, until the page hangs up."""
    console, asked = request.app[CONSOLE], await body_of(request, _PageQuery)
    script, expanded = await asked.script(), [await each.ref(console) for each in asked.expanded]
    if script.writes:
        raise Refusal(400, "a query that writes cannot be live")
    response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
    await response.prepare(request)
    async with aclosing(updates(console, script, expanded)) as states:
        async for state in states:
            try:
                await response.write(json.dumps(state).encode() + b"\n")
            except ConnectionError:
                break
    return response


@routes.post("/api/page/object")
async def show_object(request: web.Request) -> web.Response:
    console, asked = request.app[CONSOLE], await body_of(request, _NamedObject)
    obj = merge_patch(await asked.read(console), {"metadata": {"managedFields": None}})
    hidden = is_sensitive((await asked.ref(console)).kind) and not asked.reveal
    return web.json_response({"yaml": to_yaml(obj), "hidden": hidden})


@routes.post("/api/page/neighbours")
async def show_neighbours(request: web.Request) -> web.Response:
    console, asked = request.app[CONSOLE], await body_of(request, _NamedObject)
    found = await neighbours(await asked.ref(console), console.home.live(), console.custom)
    return web.json_response(found)


@routes.get("/api/page/rules")
async def rules(request: web.Request) -> web.Response:
    found = await list_rules(request.app[CONSOLE], request.query.get("namespace", ""))
    return web.json_response(found)


@routes.post("/api/page/plan")
async def plan(request: web.Request) -> web.Response:
    console, asked = request.app[CONSOLE], await body_of(request, _NamedObject)
    if asked.kind != DynamicOperator.kind_info.name:
        raise Refusal(400, "only a rule has a plan")
    return web.json_response(await plan_of(console, await asked.read(console), reveal=asked.reveal))


@routes.post("/api/page/draft")
async def draft(request: web.Request) -> web.Response:
    console, asked = request.app[CONSOLE], await body_of(request, _PageQuery)
    manifest, notes = await _draft(console, asked)
    await prepare(
        RuleTarget(DynamicOperator.from_dict(manifest)), console.home.live(), console.custom
    )
    return web.json_response({"yaml": to_yaml(manifest), "notes": notes})


@routes.post("/api/page/draft-plan")
async def draft_plan(request: web.Request) -> web.Response:
    console, asked = request.app[CONSOLE], await body_of(request, _PageQuery)
    manifest, _ = await _draft(console, asked)
    return web.json_response(await plan_of(console, manifest, reveal=asked.reveal))


async def _draft(console: Console, asked: _PageQuery) -> tuple[Obj, list[str]]:
    return await draft_rule(console, asked.query, await asked.script(), asked.name)
