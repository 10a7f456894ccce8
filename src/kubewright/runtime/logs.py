"""Structured logs, on stderr."""

import logging
import sys

import structlog
from structlog.typing import Processor

from kubewright.model.errors import KubewrightError

_LEVELS = ("debug", "info", "warning", "error")


def configure_logging(level: str, json: bool) -> None:
    """One JSON object a line, or text for people. Tracebacks never show local variables."""
    if level.lower() not in _LEVELS:
        raise KubewrightError(f"a log level is one of {', '.join(_LEVELS)}, not {level}")
    renderer: Processor = (
        structlog.processors.JSONRenderer()
        if json
        else structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
        )
    )
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(getattr(logging, level.upper())),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
