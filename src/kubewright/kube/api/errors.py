"""Turning the API server's refusals into errors."""

import re

import msgspec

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
    Unavailable,
)

# The server reports these as its own failure (500), though no retry can help.
_NEVER_ACCEPTED = re.compile(
    "failed to create typed patch object|unable to convert unstructured object"
    "|request is too large|trying to send message larger"
)
_SEVERAL_BUDGETS = "more than one PodDisruptionBudget"
_TOO_NEW = "Too large resource version"
_UNKNOWN_FIELDS = re.compile(r'strict decoding error: ((?:unknown field "[^"]*"(?:, )?)+)$')
_UNDECLARED_FIELD = re.compile(r"(?:\): |\n +)\.(.+): field not declared in schema")
_WHOLE_OBJECT = re.compile(r'^(?: *"" is invalid: patch: )?Invalid value: "\{(?:[^"\\]|\\.)*+": ')
_RBAC_DENIAL = re.compile(
    r'User "[^"]*" cannot \w+ resource "[^"]*" in API group "[^"]*" '
    r'(in the namespace "[^"]*"|at the cluster scope)'
)


_FIXED_AT_CREATION = re.compile(
    r"is immutable|cannot change roleRef|may not change once set|may not be changed"
    r"|updates to [\w ,.'`]+ are forbidden|pod updates may not change"
)
_QUOTES_NO_VALUE = re.compile(
    "|".join(
        (
            r"field is immutable(?: when `immutable` is set)?",
            r"cannot change roleRef|may not change once set|may not be changed",
            r"must have at most \d+ (?:bytes|items)|may not be more than \d+ bytes",
            r"must be no more than \d+ (?:bytes|characters)|request is too large",
            r"a valid config key must consist of alphanumeric characters, '-', '_' or '\.'",
            r"(?:must )?consist of (?:lower case )?alphanumeric characters",
            r"illegal base64 data|invalid character|unexpected end of JSON input",
            r"cannot unmarshal (?:string|number|bool|array|object)"
            r"(?: into Go struct field [\w.]+ of type [\w.\[\]]+)?",
            r"\.[\w./-]+: expected (?:string|numeric|boolean|map|list)",
            r"metadata\.managedFields must be nil|resourceVersion should not be set",
            r'admission webhook "[\w.-]+" denied the request|failed calling webhook "[\w.-]+"',
            r"ValidatingAdmissionPolicy '[\w.-]+' with binding '[\w.-]+' denied request",
            r'violates PodSecurity "[\w.:]+"|exceeded quota: [\w.-]+',
            r'namespaces "[\w-]+" not found|because it is being terminated',
        )
    )
)
"""The server's own wording of common causes. All else in a message may be a secret."""


class Immutable(Invalid):
    """An update was refused since it changes a field that is fixed when the object is created."""


class Expired(ApiError):
    """The server cannot continue from this resourceVersion or page: list again."""


class Absent(NotFound):
    """The resource is served, but an object that the request names does not exist."""


class _StatusCause(msgspec.Struct):
    reason: str = ""
    field: str = ""
    message: str = ""


class _StatusDetails(msgspec.Struct):
    name: str = ""
    causes: list[_StatusCause] | None = None


class _StatusBody(msgspec.Struct):
    message: str
    code: int = 0
    reason: str = ""
    details: _StatusDetails | None = None


def error_from(body: bytes | bytearray, code: int = 0) -> ApiError:
    """The error for a Status. A proxy, or a path that nothing serves, sends some other body."""
    try:
        status = msgspec.json.decode(body, type=_StatusBody)
    except msgspec.DecodeError:
        from http.client import responses  # slow to load

        status = _StatusBody(f"the server answered {code} {responses.get(code, '')}".rstrip())
    code = code or status.code
    details = status.details or _StatusDetails()
    # A patch that cannot be decoded is reported with the whole object that it would have made.
    message = _WHOLE_OBJECT.sub("", status.message)
    causes = [
        Cause(cause.reason, cause.field, _WHOLE_OBJECT.sub("", cause.message))
        for cause in details.causes or ()
    ]
    if unknown := _unknown_fields(message):
        message = f"unknown field {', '.join(unknown)}"
        causes = [Cause("FieldValueUnknown", field, "unknown field") for field in unknown]
    elif code == 401:
        message = "the API server did not accept the credentials (401 Unauthorized)"
    error = Invalid if unknown else _class_of(code, status, details)
    return error(message, code=code, reason=status.reason, causes=causes)


def _class_of(code: int, status: _StatusBody, details: _StatusDetails) -> type[ApiError]:
    match code:
        case 403:
            return Forbidden
        case 404:
            return Absent if details.name else NotFound
        case 409 if status.reason == "AlreadyExists":
            return AlreadyExists
        case 409:
            held = any(cause.reason == "FieldManagerConflict" for cause in details.causes or ())
            return FieldConflict if held else Stale
        case 410:
            return Expired
        case 422 if any(
            # An admission policy's refusal names no field, whatever its text.
            cause.field and _FIXED_AT_CREATION.search(cause.message)
            for cause in details.causes or ()
        ):
            return Immutable
        case 429 if any(cause.reason == "DisruptionBudget" for cause in details.causes or ()):
            return EvictionRefused
        case 500 if _SEVERAL_BUDGETS in status.message:
            return EvictionRefused
        case 400 | 405 | 413 | 414 | 415 | 422 | 431:
            return Invalid
        case 500 if _NEVER_ACCEPTED.search(status.message):
            return Invalid
        case 500 | 504 if _TOO_NEW in status.message:
            return Expired
    return Unavailable if code in (408, 429) or code >= 500 else ApiError


def _unknown_fields(message: str) -> list[str]:
    if found := _UNKNOWN_FIELDS.search(message):
        return re.findall(r'"([^"]*)"', found[1])
    if message.startswith("failed to create typed patch object"):
        return _UNDECLARED_FIELD.findall(message)
    return []


def concealed(error: ApiError, subject: object) -> ApiError:
    """The same failure, with none of the server's text that could quote a value."""
    if not error.code:
        return error  # the server never spoke
    causes = dict.fromkeys(Cause(cause.reason, cause.field, "") for cause in error.causes)
    if isinstance(error, Forbidden) and (denial := _RBAC_DENIAL.search(error.message)):
        message = f"{subject} is forbidden: {denial[0]}"
    else:
        told = dict.fromkeys(_without_values(each) for each in error.causes if each.field)
        why = "; ".join(told) or known_causes(error.message)
        message = (
            f"{subject} was refused: {error.code} {error.reason}".rstrip()
            + (f": {why}" if why else "")
            + " (the server's message is withheld, since it may quote a secret)"
        )
    return type(error)(message, code=error.code, reason=error.reason, causes=causes)


def _without_values(cause: Cause) -> str:
    """As in `type: invalid (field is immutable)`."""
    reason = re.sub("(?<=.)(?=[A-Z])", " ", cause.reason.removeprefix("FieldValue")).lower()
    detail = known_causes(cause.message)
    return f"{cause.field}: {reason}" + (f" ({detail})" if detail else "")


def known_causes(message: str) -> str:
    """The parts of a refusal that are the server's own wording, and quote no value."""
    return ", ".join(dict.fromkeys(_QUOTES_NO_VALUE.findall(message)))
