"""The calls that the operator makes."""

import json
from base64 import urlsafe_b64decode
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, TypeAlias, get_args
from urllib.parse import quote

import kubewright as kw
from kubewright.operators.kanidm import metrics
from kubewright.operators.kanidm.images import ImageFile
from kubewright.operators.kanidm.rest.session import KanidmSession, Refused

Collection: TypeAlias = Literal["person", "group", "service_account", "oauth2"]
ScopeMapName: TypeAlias = Literal["_scopemap", "_sup_scopemap"]
Attributes: TypeAlias = Mapping[str, Sequence[str]]
Effect: TypeAlias = Callable[[str, Callable[[], Awaitable[Any]]], Awaitable[Any]]


@dataclass(frozen=True)
class KanidmEntry:
    attributes: Mapping[str, list[str]]

    def __getitem__(self, attribute: str) -> list[str]:
        """Empty if the entry lacks it."""
        return self.attributes.get(attribute, [])

    def one(self, attribute: str) -> str | None:
        return next(iter(self[attribute]), None)

    @property
    def is_built_in(self) -> bool:
        return (self.one("uuid") or "").startswith("00000000-0000-0000-0000-")


class Token(NamedTuple):
    """What Kanidm remembers of an API token."""

    id: str
    label: str
    purpose: str
    expiry: datetime | None


def token_id_of(token: str) -> str | None:
    """The ID within an API token; None if the text is no token. The signature is not checked."""
    try:
        return str(json.loads(urlsafe_b64decode(token.split(".")[1] + "=="))["token_id"])
    except (ValueError, LookupError, TypeError):
        return None


class KanidmClient:
    """Raises KanidmError. Each call that changes something goes through `effect` by itself."""

    def __init__(self, session: KanidmSession, effect: Effect) -> None:
        self._session = session
        self._effect = effect

    async def get(self, kind: Collection, name: str) -> KanidmEntry | None:
        found = await self._call("read", "GET", (kind, name))
        return None if found is None else KanidmEntry(found["attrs"])

    async def find(self, name: str) -> KanidmEntry | None:
        """The entry of any kind that has this name or UUID."""
        for kind in get_args(Collection):
            if found := await self.get(kind, name):
                return found
        return None

    async def create(
        self, kind: Collection, name: str, attributes: Attributes, *, public: bool = False
    ) -> None:
        """`public` is for OAuth2 clients."""
        path = (kind, "_public" if public else "_basic") if kind == "oauth2" else (kind,)
        await self._change("create", "POST", path, {"attrs": {"name": [name], **attributes}})

    async def update(self, kind: Collection, name: str, attributes: Attributes) -> None:
        """Replaces each attribute that is named. An empty list clears it."""
        await self._change("update", "PATCH", (kind, name), {"attrs": attributes})

    async def delete(self, kind: Collection, name: str) -> None:
        await self._remove("delete", (kind, name))

    async def add_values(
        self, kind: Collection, name: str, attribute: str, values: Sequence[str]
    ) -> None:
        await self._change("add", "POST", (kind, name, "_attr", attribute), values)

    async def remove_values(
        self, kind: Collection, name: str, attribute: str, values: Sequence[str]
    ) -> None:
        if values:  # to Kanidm, none means all
            await self._change("remove", "DELETE", (kind, name, "_attr", attribute), values)

    async def set_posix(
        self, kind: Collection, name: str, gidnumber: int | None, shell: str | None = None
    ) -> None:
        """What is None stays as it is."""
        body = {"gidnumber": gidnumber} | ({} if kind == "group" else {"shell": shell})
        await self._change("set", "POST", (kind, name, "_unix"), body)

    async def credential_ids(self, kind: Collection, name: str) -> list[str]:
        """The primary credential's ID, if there is one. Passkeys are attributes of the entry."""
        status = await self._call("read", "GET", (kind, name, "_credential", "_status"))
        return [each["uuid"] for each in status["creds"]]

    async def issue_reset_token(self, person: str, seconds: int) -> tuple[str, datetime]:
        """A token with which to set credentials, and its expiry."""
        path = ("person", person, "_credential", "_update_intent", str(seconds))
        issued = await self._change("issue_reset_token", "GET", path)
        return issued["token"], datetime.fromtimestamp(issued["expiry_time"], UTC)

    async def generate_password(self, account: str) -> str:
        """Ends the password before it."""
        path = ("service_account", account, "_credential", "_generate")
        return str(await self._change("generate_password", "GET", path))

    async def tokens(self, account: str) -> list[Token]:
        found = await self._call("list_tokens", "GET", ("service_account", account, "_api_token"))
        return [
            Token(
                each["token_id"],
                each["label"],
                each["purpose"],
                None if each["expiry"] is None else datetime.fromtimestamp(each["expiry"], UTC),
            )
            for each in found
        ]

    async def issue_token(
        self, account: str, label: str, *, read_write: bool, expiry: datetime | None = None
    ) -> str:
        """Kanidm shows the token this once. Labels need not differ, so a repeat makes another."""
        seconds = expiry and int(expiry.timestamp())
        body = {"label": label, "expiry": seconds, "read_write": read_write, "compact": False}
        path = ("service_account", account, "_api_token")
        return str(await self._change("issue_token", "POST", path, body))

    async def revoke_token(self, account: str, token_id: str) -> None:
        await self._remove("revoke_token", ("service_account", account, "_api_token", token_id))

    async def client_secret(self, client: str) -> str | None:
        """None for a public client."""
        secret: str | None = await self._call("read", "GET", ("oauth2", client, "_basic_secret"))
        return secret

    async def reset_client_secret(self, client: str) -> None:
        await self.update("oauth2", client, {"oauth2_rs_basic_secret": []})

    async def set_scopes(
        self, client: str, which: ScopeMapName, group: str, scopes: Sequence[str]
    ) -> None:
        """No scopes take the group out of the map."""
        await self._set_or_drop(("oauth2", client, which, group), scopes)

    async def set_claim(self, client: str, claim: str, group: str, values: Sequence[str]) -> None:
        """No values take the group out of the claim."""
        await self._set_or_drop(("oauth2", client, "_claimmap", claim, group), values)

    async def set_claim_join(self, client: str, claim: str, strategy: str) -> None:
        await self._change("set", "POST", ("oauth2", client, "_claimmap", claim), strategy)

    async def set_client_image(self, client: str, file: ImageFile | None) -> None:
        await self._set_or_drop(("oauth2", client, "_image"), file)

    async def domain(self) -> KanidmEntry:
        """This and the other domain calls are for the user `admin`."""
        return KanidmEntry((await self._call("read", "GET", ("domain",)))[0]["attrs"])

    async def set_domain_display_name(self, name: str) -> None:
        await self._change("set", "PUT", ("domain", "_attr", "domain_display_name"), [name])

    async def set_domain_image(self, file: ImageFile | None) -> None:
        await self._set_or_drop(("domain", "_image"), file)

    async def _set_or_drop(self, path: Sequence[str], body: object) -> None:
        await (self._change("set", "POST", path, body) if body else self._remove("drop", path))

    async def _remove(self, operation: str, path: Sequence[str]) -> None:
        try:
            await self._change(operation, "DELETE", path)
        except Refused as error:
            if error.code != 404:
                raise

    async def _change(
        self, operation: str, method: str, path: Sequence[str], body: object = None
    ) -> Any:
        name = f"Kanidm: {operation} {'/'.join(path)}"
        return await self._effect(name, lambda: self._call(operation, method, path, body))

    async def _call(
        self, operation: str, method: str, path: Sequence[str], body: object = None
    ) -> Any:
        what = f"{operation.replace('_', ' ')} {'/'.join(path)}"
        if {"", ".", ".."} & set(path):
            raise Refused(f"cannot {what}: that is not a name", 400)
        escaped = "/".join(quote(part, safe="") for part in path)
        outcome = "error"
        try:
            with (
                kw.span("kanidm", resource=path[0], operation=operation),
                metrics.CALL_SECONDS.labels(path[0], operation).time(),
            ):
                answer = await self._session.call(what, method, f"/v1/{escaped}", body)
            outcome = "success"
            return answer
        finally:
            metrics.CALLS.labels(path[0], operation, outcome).inc()
