"""What the API server asks an admission webhook, and what it answers."""

from base64 import b64encode
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

from kubewright.model.objects import Obj
from kubewright.model.values.patches import same
from kubewright.model.values.text import printable

_ABSENT: Any = object()


class ReviewedResource(msgspec.Struct, frozen=True):
    group: str = ""
    resource: str = ""
    """The plural."""


class Requester(msgspec.Struct, frozen=True):
    username: str = ""
    groups: list[str] | None = None


class AdmissionRequest(msgspec.Struct, frozen=True, rename="camel"):
    """One write that the API server has not yet stored."""

    uid: str
    operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]
    resource: ReviewedResource = ReviewedResource()
    sub_resource: str = ""
    namespace: str = ""
    name: str = ""
    user_info: Requester = Requester()
    object: Obj | None = None
    """None for a delete."""
    old_object: Obj | None = None
    """None for a creation."""
    dry_run: bool = False


class AdmissionResponse(NamedTuple):
    """With no arguments, it lets the write through as it is."""

    refusal: str | None = None
    warnings: Sequence[str] = ()
    mutated: Obj | None = None
    """From a mutating webhook: the object to store in place of the request's."""


Reviewer: TypeAlias = Callable[[AdmissionRequest], Awaitable[AdmissionResponse]]


class _Review(msgspec.Struct):
    request: AdmissionRequest


_DECODER = msgspec.json.Decoder(_Review)


def decode_review(body: bytes) -> AdmissionRequest:
    """Raises ValueError, whose text may quote the body."""
    try:
        request = _DECODER.decode(body).request
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError from error
    for obj, needed_by in ((request.object, "CREATE"), (request.old_object, "DELETE")):
        if obj is None and request.operation in (needed_by, "UPDATE"):
            raise ValueError
        if obj is not None and type(obj.setdefault("metadata", {})) is not dict:
            raise ValueError
    return request


def encode_review(request: AdmissionRequest, response: AdmissionResponse) -> bytes:
    answer: Obj = {"uid": request.uid, "allowed": response.refusal is None}
    if response.refusal is not None:
        answer["status"] = {"code": 403, "reason": "Forbidden", "message": response.refusal}
    elif response.mutated and (patch := list(_operations(request.object, response.mutated, ""))):
        answer |= {"patchType": "JSONPatch", "patch": b64encode(_encode(patch)).decode()}
    if response.warnings:  # the server drops one that has a control character
        answer["warnings"] = list(map(printable, response.warnings))
    header = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    return _encode(header | {"response": answer})


_encode = msgspec.json.Encoder().encode


def _operations(before: Any, after: Any, path: str) -> Iterator[Obj]:
    """The JSON Patch from one to the other. A list is replaced whole."""
    if type(before) is dict and type(after) is dict:
        for key in {**before, **after}:
            below = f"{path}/{key.replace('~', '~0').replace('/', '~1')}"
            yield from _operations(before.get(key, _ABSENT), after.get(key, _ABSENT), below)
    elif after is _ABSENT:
        yield {"op": "remove", "path": path}
    elif not same(before, after):
        yield {"op": "add", "path": path, "value": after}
