"""The part of Kanidm's REST API that the tests use. test_rest.py holds it to the real one."""

import asyncio
import json
import re
import time
from base64 import b64decode, urlsafe_b64encode
from contextlib import contextmanager
from hashlib import sha256
from secrets import token_hex
from threading import Thread
from urllib.parse import unquote
from uuid import uuid4

from aiohttp import web

from tests.operators.kanidm.kanidmd import Server
from tests.operators.kanidm.stand_in_directory import (
    CLASSES,
    SECRET,
    VALIDITY,
    Directory,
    Fault,
    Record,
)
from tests.operators.kanidm.wire import serving

_LOGIN = "X-KANIDM-AUTH-SESSION-ID"
_JOINS = {"csv": ",", "ssv": " ", "array": ";"}


class StandIn:
    def __init__(self):
        self.directory, self.domain = Directory(), Record(str(uuid4()), ["domain_info"])
        self.logins, self.sessions, self.api_tokens, self.resets = {}, {}, {}, {}

    async def handle(self, request):
        path = [unquote(part) for part in request.raw_path.split("/")[1:]]
        try:
            if request.content_type == "multipart/form-data":
                body = (await request.post())["image"].file.read()
            elif request.content_type == "application/json":
                body = await request.json()
            else:
                body = None
            if path == ["v1", "auth"]:
                return self._log_in(body["step"], request.headers.get(_LOGIN))
            authorization = request.headers.get("Authorization", "")
            return web.json_response(self._route(request.method, path, body, authorization))
        except Fault as fault:
            return web.Response(status=fault.code, text=json.dumps(fault.body))

    def _log_in(self, step, login):
        match step:
            case {"init2": {"username": name}}:
                login = token_hex()
                record = self.logins[login] = self.directory.need(name)
                state = {"choose": ["password"]} if record.password else {"denied": "no credential"}
            case {"begin": "password"}:
                state = {"continue": ["password"]}
            case {"cred": {"password": password}} if password == self.logins[login].password:
                self.sessions[token := token_hex()] = self.logins[login]
                state = {"success": token}
            case _:
                state = {"denied": "incorrect password"}
        return web.json_response({"state": state}, headers={_LOGIN: login})

    def _user(self, bearer):
        account, token_id = self.api_tokens.get(bearer, (None, None))
        user = account if account and token_id in account.tokens else self.sessions.get(bearer)
        if not user or user.uuid not in self.directory.records:
            raise Fault(401, "notauthenticated")
        return user

    def _route(self, method, path, body, authorization):
        directory = self.directory
        match path:
            case ["oauth2", "token"]:
                name, secret = b64decode(authorization.split()[1]).decode().split(":")
                client = directory.find(name, "oauth2")
                if not client or client[SECRET] != [secret]:
                    raise Fault(401, None)
                return {"access_token": token_hex()}
            case ["v1", "credential", "_exchange_intent"]:
                return [{"token": body}, {"spn": self.resets[body]["name"][0]}]
            case ["v1", "credential", "_update"]:
                return self.resets[body[1]["token"]].set_password(body[0]["password"]) and {}
            case ["v1", "credential", "_commit"]:
                return self.resets.pop(body["token"]) and None
        bearer = authorization.removeprefix("Bearer ")
        user = self._user(bearer)
        match method, *path[1:]:
            case "GET", "self":
                return {"youare": directory.shown(user)}
            case "GET", "logout":
                del self.sessions[bearer]
            case "GET", "domain":
                return [{"attrs": self.domain.attributes}]
            case _, "domain", *rest:
                return self._of_any(self.domain, method, rest, body)
            case "POST", "oauth2", "_basic" | "_public" as sort:
                directory.create(
                    [*CLASSES["oauth2"], f"oauth2_resource_server{sort}"], body["attrs"]
                )
            case "POST", kind:
                directory.create(CLASSES[kind], body["attrs"])
            case "GET", kind, name:
                return (record := directory.find(name, kind)) and directory.shown(record)
            case _, kind, name, *rest:
                return self._of_any(directory.need(name, kind), method, rest, body)
        return None

    def _of_any(self, record, method, path, body):
        directory = self.directory
        match method, *path:
            case ("PATCH",):
                if VALIDITY & body["attrs"].keys() and not directory.is_in_our_charge(record):
                    raise Fault(403, "accessdenied")
                directory.change(record, body["attrs"])
            case ("DELETE",):
                directory.delete(record)
            case "PUT", "_attr", attribute:
                directory.change(record, {attribute: body})
            case "POST", "_attr", attribute:
                directory.change(record, {attribute: record[attribute] + body})
            case "DELETE", "_attr", attribute:
                gone = [directory.stored(attribute, each) for each in body or record[attribute]]
                directory.change(record, {attribute: list({*record[attribute]} - {*gone})})
            case "POST", "_unix":
                posix = "posixgroup" if "group" in record["class"] else "posixaccount"
                picked = record["gidnumber"] or [0x7000_0000 | int(record.uuid[-7:], 16)]
                wanted = {"class": [*record["class"], posix]}
                wanted["gidnumber"] = [str(body["gidnumber"] or picked[0])]
                wanted["loginshell"] = (
                    [body["shell"]] if body.get("shell") else record["loginshell"]
                )
                directory.change(record, wanted)
            case _, "_image":
                record.attributes["image"] = [sha256(body).hexdigest()] if body else []
            case _, "_api_token" | "_credential", *_:
                return self._of_credentials(record, method, path, body)
            case _:
                return self._of_client(record, method, path, body)
        return None

    def _of_credentials(self, record, method, path, body):
        is_allowed = self.directory.is_in_our_charge(record)
        match method, *path:
            case "GET", "_api_token":
                return list(record.tokens.values()) if is_allowed else []
            case "GET", "_credential", "_status":
                return {"creds": [{"uuid": record.credential_id}] if record.password else []}
            case _ if not is_allowed:
                raise Fault(403, "accessdenied")
            case "GET", "_credential", "_generate":
                return record.set_password(token_hex(24))
            case "GET", "_credential", "_update_intent", seconds:
                self.resets[token := token_hex(10)] = record
                lasts = min(max(int(seconds), 300), 86400)
                return {"token": token, "expiry_time": int(time.time()) + lasts}
            case "POST", "_api_token":
                facts = {"token_id": str(uuid4()), "label": body["label"], "expiry": body["expiry"]}
                facts["purpose"] = "readwrite" if body["read_write"] else "readonly"
                record.tokens[facts["token_id"]] = facts
                middle = urlsafe_b64encode(json.dumps(facts).encode()).decode().rstrip("=")
                self.api_tokens[token := f"e30.{middle}.{token_hex()}"] = record, facts["token_id"]
                return token
            case "DELETE", "_api_token", token_id if token_id in record.tokens:
                del record.tokens[token_id]
                return None
        raise Fault(404, "nomatchingentries")

    def _of_client(self, record, method, path, body):
        match path:
            case ["_basic_secret"]:
                return next(iter(record[SECRET]), None)
            case ["_claimmap", claim]:
                record.joins[claim] = _JOINS[body]
                return None
            case ["_claimmap", claim, group]:
                if not any(record.claims.get(claim, ())):
                    record.joins.pop(claim, None)
                by_group = record.claims.setdefault(claim, {})
            case [which, group]:
                by_group = record.scopes[f"oauth2_rs{which.replace('map', '_map')}"]
        uuid = self.directory.need(group).uuid
        if method == "DELETE":
            by_group.pop(uuid, None)
        elif all(re.fullmatch(r"\w[\w:-]*", each) for each in body):
            by_group[uuid] = body
        else:
            raise Fault(400, {"invalidattribute": "syntax"})
        return None


@contextmanager
def running_stand_in(folder):
    """On a thread of its own, since each test has its own event loop."""
    stand_in = StandIn()
    users = ("admin", "idm_admin")
    passwords = {user: stand_in.directory.find(user).set_password(token_hex()) for user in users}
    loop, server = asyncio.new_event_loop(), serving(stand_in.handle, folder)
    url, tls = loop.run_until_complete(server.__aenter__())
    thread = Thread(target=loop.run_forever)
    thread.start()
    try:
        yield Server(url, tls, passwords, is_real=False)
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.run_until_complete(server.__aexit__(None, None, None))
        loop.close()
