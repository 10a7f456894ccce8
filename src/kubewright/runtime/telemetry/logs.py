"""Structured logs, on stderr."""

import logging
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from json import JSONEncoder

import structlog
from structlog.typing import EventDict, Processor

from kubewright.model.clock import timestamp
from kubewright.model.errors import KubewrightError
from kubewright.runtime.telemetry.traces import trace_fields


def _now(precision: str) -> str:
    return datetime.now(UTC).isoformat(timespec=precision).replace("+00:00", "Z")


_ENCODER = JSONEncoder(default=repr)
_LEVELS = ("debug", "info", "warning", "error", "critical")
_TIMES: dict[str, Callable[[], object]] = {
    "epoch": time.time,
    "millis": lambda: time.time() * 1000,
    "nanos": time.time_ns,
    "iso8601": partial(_now, "milliseconds"),
    "rfc3339": timestamp,
    "rfc3339nano": partial(_now, "microseconds"),
}


def _as_json(_: object, method: str, line: EventDict) -> str:
    return _ENCODER.encode(line)


def configure_logging(
    level: str,
    json: bool,
    *,
    colours: bool = True,
    stacks_from: str = "critical",
    times: str = "rfc3339nano",
) -> None:
    """One JSON object a line, or text for people. Tracebacks never show local variables."""
    if level.lower() not in _LEVELS:
        raise KubewrightError(f"a log level is one of {', '.join(_LEVELS)}, not {level}")
    with_stacks = _LEVELS[_LEVELS.index(stacks_from) : -1]  # a last word needs no stack

    def annotate(_: object, method: str, line: EventDict) -> EventDict:
        stack = {"stack_info": True} if line["level"] in with_stacks else {}
        return {**line, "timestamp": _TIMES[times](), **trace_fields(), **stack}

    renderer: Processor = (
        _as_json
        if json
        else structlog.dev.ConsoleRenderer(
            colors=colours and sys.stderr.isatty(),
            exception_formatter=structlog.dev.plain_traceback,
        )
    )
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            annotate,
            structlog.processors.StackInfoRenderer(),
            structlog.processors.format_exc_info,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(getattr(logging, level.upper())),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
    # Never below warnings: libraries' debug lines can hold headers and bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[_FromLibraries()])
    logging.captureWarnings(True)


class _FromLibraries(logging.Handler):
    """Passes what libraries write to `logging` on to our own log."""

    def emit(self, record: logging.LogRecord) -> None:
        level = min(record.levelno // 10 * 10, logging.ERROR)
        structlog.get_logger().log(
            level, record.getMessage(), logger=record.name, exc_info=record.exc_info
        )
