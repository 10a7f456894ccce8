"""What each Job's program does: read its variables, stop on a signal, and say how it ended."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import kubewright as kw
from kubewright.operators.s3.bucket import Bucket

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False, "": False}


class _Stopped(BaseException):
    """Not an Exception, which the S3 client would take for a reason to try again."""


def run(what: str, program: Callable[[], None]) -> None:
    _on_stop(_stop)
    try:
        program()
    except (kw.KubewrightError, OSError, _Stopped) as error:
        # One line, whatever a file's name holds.
        reason = f"The {what} failed: {error}"[:800]
        line = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in reason)
        set_termination_message(line)
        sys.exit(line)


def set_termination_message(line: str) -> None:
    """For the pod's status. The kubelet provides the file; elsewhere none is made."""
    with suppress(OSError), os.fdopen(os.open("/dev/termination-log", os.O_WRONLY), "wb") as log:
        log.write(f"{line}\n".encode())


def ignore_signals() -> None:
    _on_stop(signal.SIG_IGN)


def bucket_from_variables() -> Bucket:
    return Bucket(
        required("S3_ENDPOINT"),
        required("S3_BUCKET"),
        required("S3_ACCESS_ID"),
        required("S3_SECRET_KEY"),
        prefix=os.environ.get("S3_PREFIX", ""),
        region=os.environ.get("S3_REGION", "").strip(),
        path_style=flag("S3_PATH_STYLE"),
        signature_v2=flag("S3_SIGNATURE_V2"),
        ca_bundle=os.environ.get("S3_CA_BUNDLE"),
        patient=True,
    )


def required(variable: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    raise kw.KubewrightError(f"{variable} is not set")


def required_name(variable: str) -> str:
    value = required(variable)
    if "/" in value or value in (".", ".."):
        raise kw.KubewrightError(f"{variable} must be a name, not a path")
    return value


def flag(variable: str) -> bool:
    try:
        return _BOOLEANS[os.environ.get(variable, "").strip().lower()]
    except KeyError:
        raise kw.KubewrightError(f"{variable} must be true or false") from None


def _on_stop(handler: "signal._HANDLER") -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handler)


def _stop(number: int, _: object) -> NoReturn:
    ignore_signals()  # a second signal must not cut the cleaning up short
    raise _Stopped(f"it was stopped by {signal.Signals(number).name}")
