"""Requests as typed values, and failures as JSON."""

from typing import TypeVar

import msgspec
import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from kubewright.language.syntax.source import QueryError
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Obj

T = TypeVar("T")

log = structlog.get_logger()


class Refusal(KubewrightError):
    """A request that is not carried out. `details` join the message in the reply."""

    def __init__(self, status: int, message: str, **details: object) -> None:
        super().__init__(message)
        self.status = status
        self.details = details


async def body_of(request: web.Request, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(await request.read(), type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(400, f"cannot read the request: {error}") from None


def describe(error: KubewrightError) -> Obj:
    """`at` is where the query is at fault, in characters from line 1, column 1.

    `stopped` is what a script that failed part-way did and did not write.
    """
    found: Obj = {"error": str(error)}
    if notes := getattr(error, "__notes__", None):
        found["stopped"] = " ".join(notes)
    if isinstance(error, Refusal):
        found |= error.details
    fault = error.__cause__ if isinstance(error, Refusal) else error
    if isinstance(fault, QueryError):
        place = {"line": fault.line, "column": fault.column, "length": fault.length}
        found["at"] = place | {"message": fault.message}
    return found


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except KubewrightError as error:
        status = error.status if isinstance(error, Refusal) else 500
        return web.json_response(describe(error), status=status)
    except web.HTTPError as error:
        return web.json_response({"error": error.text}, status=error.status)
    except Exception as error:
        log.exception("request failed", path=request.path)
        # Its text could hold anything, a Secret's value included.
        message = f"{type(error).__name__}; the terminal that runs the console has more"
        return web.json_response({"error": message}, status=500)
