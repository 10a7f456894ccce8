"""The Writer that carries out changes on the API server."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, Protocol, TypedDict

from kubewright.kube.api.errors import Absent, concealed
from kubewright.kube.api.paths import collection_path, is_addressable, is_segment, object_path
from kubewright.model.changes import (
    Action,
    Apply,
    Change,
    Create,
    Delete,
    Patch,
    Written,
    content_of,
)
from kubewright.model.errors import (
    AlreadyExists,
    ApiError,
    Cause,
    EvictionRefused,
    FieldConflict,
    Forbidden,
    Invalid,
    NotFound,
    Stale,
)
from kubewright.model.objects import (
    Obj,
    Ref,
    finalizers_of,
    is_terminating,
    name_of,
    uid_of,
    version_of,
)
from kubewright.model.values.patches import alters, merge_patch, restrict, same

_MERGE = "application/merge-patch+json"
_APPLY = "application/apply-patch+yaml"
_NO_SUCH_VERSION = str(2**63 - 1)
"""An apply ignores the version when it creates, and so with this one it can only create."""
_STATUS_TRIES = 5
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?")


class _Requests(Protocol):
    """What it needs of a Client, which makes writers and so cannot be imported here."""

    @property
    def request(self) -> Callable[..., Awaitable[Any]]: ...

    async def get(self, ref: Ref) -> Obj | None: ...


class WriterOptions(TypedDict, total=False):
    dry_run: bool
    observe: Callable[[Written], None] | None
    manager: str
    conceals: bool


class ApiWriter:
    """Writes with guards, and refuses fields that the kind does not have.

    `observe` hears of each change that the server carried out, also of the first half of one
    whose status was then refused. It never hears of a dry run. Without `conceals`, an error may
    quote a secret.
    """

    def __init__(
        self,
        client: _Requests,
        *,
        dry_run: bool = False,
        observe: Callable[[Written], None] | None = None,
        manager: str = "kubewright",
        conceals: bool = True,
    ) -> None:
        self._client = client
        self._dry_run = dry_run
        self._observe = observe
        self._conceals = conceals
        self._manager = manager

    async def write(self, change: Change) -> Written:
        only_asks = isinstance(change, Create) and change.dry_run
        attempt = _Attempt(self._client, change, self._dry_run or only_asks, self._manager)
        try:
            written = await attempt.run()
            return Written(change, "unchanged", None) if only_asks else written
        except ApiError as error:
            conceals = self._conceals and change.conceals
            if not conceals or error is attempt.stale or isinstance(error, EvictionRefused):
                raise
            safe = concealed(_naming_bad_base64(error, change), change.ref)
        finally:
            if attempt.written and self._observe and not (self._dry_run or only_asks):
                self._observe(attempt.written)
        raise safe  # out here, so that it does not keep the original as its context


class _Attempt:
    """The one or two requests that make up a change."""

    def __init__(self, client: _Requests, change: Change, dry_run: bool, manager: str) -> None:
        self._client = client
        self._change = change
        self._ref = _address(change)
        self._dry_run = dry_run
        own_manager = None if isinstance(change, Delete) else change.manager
        self._params = {
            "fieldManager": own_manager or manager,
            "fieldValidation": "Strict",
        } | ({"dryRun": "All"} if dry_run else {})
        self.written: Written | None = None
        """What the server has accepted so far."""

    @cached_property
    def stale(self) -> Stale:
        return Stale(f"{self._change.ref} changed after it was read", code=409, reason="Conflict")

    async def run(self) -> Written:
        match change := self._change:
            case Create():
                return await self._create(change)
            case Apply():
                return await self._apply(change)
            case Patch():
                return await self._patch(change)
            case Delete():
                return await self._delete(change)

    async def _create(self, change: Create) -> Written:
        body, status = self._split(_identified(change.body, self._ref))
        path = collection_path(self._ref.kind, self._ref.namespace)
        after = await self._client.request("POST", path, params=self._params, body=body)
        self._ref = self._ref._replace(name=name_of(after))
        written = self._record("created", after)
        if status.get("status"):
            written = self._record("created", await self._first_status(after, status, _MERGE))
        return written

    async def _apply(self, change: Apply) -> Written:
        body, status = self._split(_identified(change.body, self._ref))
        # An empty map here would make every apply to a custom resource count as a change.
        body["metadata"] = {key: value for key, value in body["metadata"].items() if value}
        if status:
            # Withdrawing the last field with `status: {}` is refused; leaving it out works.
            status = _identified(status if status["status"] else {}, self._ref)
        before = change.before
        if before is None:
            guard = {"metadata": {"uid": None, "resourceVersion": _NO_SUCH_VERSION}}
            after = await self._send(merge_patch(body, guard), _APPLY)
            if self._dry_run:
                after = merge_patch(after, {"metadata": {"resourceVersion": None}})
            written = self._record("created", after)
            if status.get("status"):
                written = self._record("created", await self._first_status(after, status, _APPLY))
            return written
        only_status = status and set(change.body) == {"status"}  # needs no right to the rest
        first, below = (status, "/status") if only_status else (body, "")
        after = await self._send(self._guarded(first, before), _APPLY, below)
        written = self._record_update(before, after)
        if status and written.after and not only_status:
            after = await self._then_status(after, status, _APPLY)
            written = self._record_update(before, after)
        if self._dry_run and written.after:
            with suppress(Forbidden):  # `before` may hold only some of the fields
                before = await self._client.get(self._ref) or before
            if not same(_content(before), _content(after)):
                written = self._record("patched", after)
        return written

    async def _patch(self, change: Patch) -> Written:
        before = after = change.before
        main, status = (part if alters(before, part) else {} for part in self._split(change.patch))
        written = Written(change, "unchanged", before)
        if main:
            guarded = self._guarded(main, before, any_version=change.any_version)
            after = await self._send(guarded, _MERGE)
            written = self._record_update(before, after)
        if status and written.after:
            if main:
                after = await self._then_status(after, status, _MERGE)
            elif change.any_version:
                after = await self._status_at_any_version(before, status, _MERGE)
            else:
                after = await self._send(self._guarded(status, before), _MERGE, "/status")
            written = self._record_update(before, after)
        if self._dry_run and written.after:
            named = change.patch
            if not same(restrict(before, named), restrict(after, named)):
                written = self._record("patched", after)
        return written

    async def _delete(self, change: Delete) -> Written:
        if is_terminating(change.before):
            return Written(change, "unchanged", change.before)
        # Beside a body the server ignores options in the URL, dry run among them.
        options = {
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "preconditions": self._guarded({}, change.before)["metadata"],
            "propagationPolicy": "Background",
            "dryRun": ["All"] if self._dry_run else [],
        }
        try:
            if change.evict:
                answer = await self._evict(change, options)
            else:
                answer = await self._client.request("DELETE", object_path(self._ref), body=options)
        except Absent:
            return self._record("unchanged", None)
        except Stale:
            raise self.stale from None
        remains = "metadata" in answer and is_terminating(answer) and _is_held(answer)
        return self._record("deleted", answer if remains else None)

    async def _evict(self, change: Delete, options: Obj) -> Obj:
        """Gives the pod as it stands afterwards, which the server's answer does not hold."""
        ref = self._ref
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": ref.namespace, "name": ref.name},
            "deleteOptions": options,
        }
        try:
            path = f"{object_path(ref)}/eviction"
            await self._client.request("POST", path, body=eviction, never_retry=(EvictionRefused,))
        except EvictionRefused as error:
            why = next((cause.message for cause in error.causes), error.message)
            raise EvictionRefused(f"{ref} was not evicted: {why}", code=429) from None
        with suppress(ApiError):  # it is evicted, whatever this read says
            after = None if self._dry_run else await self._client.get(ref)
            if after and uid_of(after) == uid_of(change.before):
                return after
        return {}

    async def _first_status(self, created: Obj, status: Obj, content_type: str) -> Obj:
        if self._dry_run:  # nothing was stored, so the server has nothing to try it on
            previewed: Obj = merge_patch(created, {"status": status["status"]})
            return previewed
        return await self._status_at_any_version(created, status, content_type)

    async def _then_status(self, main: Obj, status: Obj, content_type: str) -> Obj:
        """The first request checked the version, and may itself have woken a controller."""
        after = await self._status_at_any_version(main, status, content_type)
        if self._dry_run:  # this request did not see the first
            after = _without(main, "status") | restrict(after, {"status": None})
        return after

    async def _status_at_any_version(self, seen: Obj, status: Obj, content_type: str) -> Obj:
        """A custom resource's /status ignores `uid`, so the version has to vouch for it."""
        uid = uid_of(seen)
        for _ in range(_STATUS_TRIES):
            with suppress(Stale):
                return await self._send(self._guarded(status, seen), content_type, "/status")
            # An empty dry-run patch reads the object with no right beyond the one to write it.
            seen = await self._send({}, _MERGE, "/status", dryRun="All")
            if uid_of(seen) != uid:
                break
        raise self.stale

    async def _send(self, body: Obj, content_type: str, below: str = "", **options: str) -> Obj:
        change = self._change
        if isinstance(change, Apply) and content_type == _APPLY and change.force:
            options["force"] = "true"
        try:
            after: Obj = await self._client.request(
                "PATCH",
                object_path(self._ref) + below,
                params=self._params | options,
                body=body,
                content_type=content_type,
            )
        except FieldConflict:
            # The server looks for conflicts before it looks at the guards.
            with suppress(Invalid, Forbidden):
                await self._send(body, content_type, below, force="true", dryRun="All")
            raise
        except ApiError as error:
            creating = body.get("metadata", {}).get("resourceVersion") == _NO_SUCH_VERSION
            if _failed_a_guard(error) or (isinstance(error, NotFound) and not creating):
                raise self.stale from None
            raise
        return after

    def _guarded(self, body: Obj, seen: Obj, *, any_version: bool = False) -> Obj:
        guards = {"uid": uid_of(seen), "resourceVersion": None if any_version else version_of(seen)}
        if "" in guards.values():  # the server would take an empty guard for none
            raise self.stale
        guarded: Obj = merge_patch(body, {"metadata": guards})
        return guarded

    def _split(self, body: Obj) -> tuple[Obj, Obj]:
        """What goes to the object, and what goes to its status subresource."""
        if self._ref.kind.has_status and "status" in body:
            return _without(body, "status"), {"status": body["status"]}
        return body, {}

    def _record_update(self, before: Obj, after: Obj) -> Written:
        if is_terminating(after) and not _is_held(after):
            return self._record("patched", None)  # that was its last finalizer
        moved = not self._dry_run and version_of(after) != version_of(before)
        return self._record("patched" if moved else "unchanged", after)

    def _record(self, action: Action, after: Obj | None) -> Written:
        self.written = Written(self._change, action, after)
        return self.written


def _address(change: Change) -> Ref:
    """The ref at the version that the change is written in, if it can name an object."""
    ref = named = change.ref
    body = change.body if isinstance(change, Create | Apply) else {}
    metadata = body.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise Invalid(f"{ref}: metadata must be a map")
    if isinstance(change, Create) and not ref.name and metadata.get("generateName"):
        named = ref._replace(name="generated")
    if not is_addressable(named):
        place = f" in namespace {ref.namespace!r}" if ref.kind.namespaced else ""
        raise Invalid(f"no {ref.kind} can be named {ref.name!r}{place}")
    if (metadata.get("name") or ref.name) != ref.name:
        raise Invalid(f"{ref}: its body has another name")
    if ref.kind.namespaced and (metadata.get("namespace") or ref.namespace) != ref.namespace:
        raise Invalid(f"{ref}: its body has another namespace")
    stated = change.patch if isinstance(change, Patch) else body
    group, _, version = str(stated.get("apiVersion") or ref.kind.api_version).rpartition("/")
    if group != ref.kind.group or not is_segment(version):
        raise Invalid(f"{ref}: its apiVersion must be like {ref.kind.api_version}")
    return ref._replace(kind=ref.kind.at(version))


def _identified(body: Obj, ref: Ref) -> Obj:
    place = {"name": ref.name, "namespace": ref.namespace if ref.kind.namespaced else None}
    identity = {"apiVersion": ref.kind.api_version, "metadata": place}
    identified: Obj = merge_patch({"kind": ref.kind.name} | body, identity)
    return identified


def _naming_bad_base64(error: ApiError, change: Change) -> ApiError:
    """The server names no field for the commonest mistake in a Secret: plain text under `data`."""
    if "illegal base64" not in error.message or isinstance(change, Delete):
        return error
    body = content_of(change)
    top = "data" if change.ref.kind.resource == "secrets" else "binaryData"
    causes = [
        Cause("FieldValueInvalid", f"{top}[{key}]", "illegal base64 data")
        for key, value in (body.get(top) or {}).items()
        if isinstance(value, str) and not _BASE64.fullmatch(value.replace("\n", ""))
    ]
    return Invalid(error.message, code=error.code, reason=error.reason, causes=causes)


def _failed_a_guard(error: ApiError) -> bool:
    """A reused name shows as an attempt to change the uid."""
    return isinstance(error, Stale | AlreadyExists) or (
        isinstance(error, Invalid) and any(cause.field == "metadata.uid" for cause in error.causes)
    )


def _is_held(terminating: Obj) -> bool:
    """Whether a finalizer or a grace period keeps the object in storage."""
    is_namespace = (terminating["apiVersion"], terminating["kind"]) == ("v1", "Namespace")
    return bool(
        finalizers_of(terminating)
        or terminating["metadata"].get("deletionGracePeriodSeconds")
        or (is_namespace and terminating.get("spec", {}).get("finalizers"))
    )


def _content(obj: Obj) -> Any:
    return merge_patch(obj, {"metadata": {"managedFields": None, "generation": None}})


def _without(obj: Obj, key: str) -> Obj:
    return {each: value for each, value in obj.items() if each != key}
