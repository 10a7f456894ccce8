"""The logging flags of controller-runtime's operators, which `kubewright run` takes too."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

import typer


class ZapEncoder(StrEnum):
    JSON = "json"
    CONSOLE = "console"


class ZapLevel(StrEnum):
    INFO = "info"
    ERROR = "error"
    PANIC = "panic"


class ZapTime(StrEnum):
    EPOCH = "epoch"
    MILLIS = "millis"
    NANOS = "nanos"
    ISO8601 = "iso8601"
    RFC3339 = "rfc3339"
    RFC3339NANO = "rfc3339nano"


def _choice(meaning: str) -> Any:
    return typer.Option(case_sensitive=False, help=meaning)


def _zap_level(text: str) -> str:
    if text.isdecimal() and text.strip("0"):  # a verbosity
        return "debug"
    if text.lower() not in ("debug", *ZapLevel):
        raise typer.BadParameter("expected debug, info, error, panic or a number above 0")
    return text.lower()


@dataclass(frozen=True, slots=True)
class ZapFlags:
    zap_devel: Annotated[bool, typer.Option(help="Default to text logs at debug level.")] = False
    zap_encoder: Annotated[ZapEncoder | None, _choice("As --log-format.")] = None
    zap_log_level: Annotated[
        str | None, typer.Option(parser=_zap_level, metavar="LEVEL", help="As --loglevel.")
    ] = None
    zap_stacktrace_level: Annotated[
        ZapLevel, _choice("Add the stack to log lines from this level up.")
    ] = ZapLevel.PANIC
    zap_time_encoding: Annotated[ZapTime, _choice("How log lines give the time.")] = (
        ZapTime.RFC3339NANO
    )
