"""OTLP traces. Until an endpoint is set nothing is imported, and a span costs next to nothing.

Spans hold names, and of a failure only its class: a message could quote a Secret.
"""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from kubewright.model.errors import KubewrightError

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

_FLUSH_SECONDS = 3
_UNTRACED = nullcontext()

_tracer: "Tracer | None" = None


def _setting(name: str) -> str:
    variables = (f"OTEL_EXPORTER_OTLP_TRACES_{name}", f"OTEL_EXPORTER_OTLP_{name}")
    return next(filter(None, map(os.environ.get, variables)), "")


@contextmanager
def tracing() -> Iterator[None]:
    """Exports spans during the block, if the standard OTEL_ variables ask for that."""
    global _tracer
    if not _setting("ENDPOINT") or os.environ.get("OTEL_TRACES_EXPORTER", "").lower() == "none":
        yield
        return
    if (protocol := _setting("PROTOCOL")).lower() not in ("", "http/protobuf"):
        raise KubewrightError(f"the OTLP protocol must be http/protobuf, not {protocol}")
    from threading import Thread

    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create({"service.name": "kubewright"})
    resource = resource.merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    _tracer = provider.get_tracer("kubewright")
    try:
        yield
    finally:
        _tracer = None
        # The SDK would wait out a collector that is down, past the pod's grace period.
        flush = Thread(target=provider.shutdown, daemon=True)
        flush.start()
        flush.join(_FLUSH_SECONDS)


def span(name: str, **about: str) -> AbstractContextManager[None]:
    """Requests and log lines within the block belong to this span."""
    return _traced(_tracer, name, about) if _tracer else _UNTRACED


@contextmanager
def _traced(tracer: "Tracer", name: str, about: dict[str, str]) -> Iterator[None]:
    with tracer.start_as_current_span(
        name,
        attributes={f"kubewright.{key}": value for key, value in about.items()},
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        try:
            yield
        except Exception as error:
            _fail(current, type(error).__name__)
            raise


def trace_request(method: str, resource: str, status: int, seconds: float) -> None:
    """Records an API call that has just ended."""
    if _tracer is None:
        return
    from opentelemetry.trace import SpanKind

    call = _tracer.start_span(
        f"{method} {resource}".strip(),
        kind=SpanKind.CLIENT,
        attributes={"http.request.method": method, "kubewright.resource": resource},
        start_time=time.time_ns() - int(seconds * 1e9),
    )
    if status:
        call.set_attribute("http.response.status_code", status)
    if not 0 < status < 400:
        _fail(call, str(status or "NoAnswer"))
    call.end()


def trace_fields() -> dict[str, str]:
    """What ties a log line to the current span."""
    if _tracer is None:
        return {}
    from opentelemetry.trace import get_current_span

    ids = get_current_span().get_span_context()
    if not ids.is_valid:
        return {}
    return {"trace_id": f"{ids.trace_id:032x}", "span_id": f"{ids.span_id:016x}"}


def _fail(failed: "Span", kind: str) -> None:
    from opentelemetry.trace import StatusCode

    failed.set_attribute("error.type", kind)
    failed.set_status(StatusCode.ERROR)
