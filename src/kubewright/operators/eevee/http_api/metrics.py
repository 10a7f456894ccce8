"""The metrics of `/api/metrics`, under the names that eevee's dashboards know."""

import asyncio
from contextlib import suppress
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

import kubewright as kw

_APP = "eevee-operator"
_BUCKETS = (0.01, 0.05, 0.1, 0.5, 1, 5)
_REWATCH_SECONDS = 5


class ApiMetrics:
    """In a registry of their own, since they are served to anyone."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        common: kw.JsonDict = {"namespace": "eevee_operator", "registry": self.registry}
        self._requests = Counter(
            "api_requests", "HTTP requests.", ["app", "method", "route", "status_code"], **common
        )
        self._durations = Histogram(
            "api_request_duration_seconds",
            "Time taken to answer an HTTP request.",
            ["app", "method", "route"],
            buckets=_BUCKETS,
            **common,
        )
        self._events = Counter(
            "k8s_resource_events",
            "Changes seen to eevee resources.",
            ["app", "resource_type", "event_type"],
            **common,
        )
        self._restarts = Counter(
            "module_restarts",
            "Restarts asked for over HTTP.",
            ["app", "module_name", "namespace", "success"],
            **common,
        )
        watches = Gauge("k8s_active_watches", "Kinds being watched.", ["app"], **common)
        self._watches = watches.labels(_APP)

    def answered(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(_APP, method, route, status).inc()
        self._durations.labels(_APP, method, route).observe(seconds)

    def restarted(self, module: str, namespace: str, *, success: bool) -> None:
        self._restarts.labels(_APP, module, namespace, str(success).lower()).inc()

    async def watch(
        self, kind: type[kw.Resource[Any, Any]], namespace: str, manager: kw.Manager
    ) -> None:
        """Counts changes until cancelled. It shares the reconcilers' watch, or warms it."""
        while True:
            with suppress(kw.KubewrightError):
                async with manager.watching(kind, namespace) as events:
                    with self._watches.track_inprogress():
                        async for change, _ in events:
                            self._events.labels(_APP, kind.kind_info.plural, change).inc()
            await asyncio.sleep(_REWATCH_SECONDS)
