"""The runtime's own metrics again, under the names and labels that Kaniop's dashboards know."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from prometheus_client import Metric
from prometheus_client.registry import Collector

import kubewright as kw
from kubewright.operators.kanidm.metrics import REGISTRY

_CONTROLLERS = {
    "kanidms": "kanidm",
    "kanidmgroups": "group",
    "kanidmoauth2clients": "oauth2",
    "kanidmpersonaccounts": "person-account",
    "kanidmserviceaccounts": "service-account",
}

Labels: TypeAlias = dict[str, str]
Relabel: TypeAlias = Callable[[Labels], Labels | None]
"""None leaves the series out."""
Term: TypeAlias = tuple[Metric, Relabel, int]
"""One term of a sum, with its sign."""


class KaniopMetrics(Collector):
    """At each scrape, relabels the `builtin` metrics and adds this operator's own."""

    def __init__(self, reconcilers: Sequence[kw.Reconciler[Any]], builtin: Collector) -> None:
        self._builtin = builtin
        self._controllers = {
            each.name: _CONTROLLERS[plural]
            for each in reconcilers
            if (plural := each.kind.kind_info.plural) in _CONTROLLERS
        }

    def collect(self) -> Iterator[Metric]:
        yield from REGISTRY.collect()
        ready = Metric("kaniop_ready", "1 once a controller has its first lists.", "gauge")
        for controller in self._controllers.values():
            ready.add_sample(ready.name, {"controller": controller}, 1)
        yield ready
        builtin = {each.name.removeprefix("kubewright_"): each for each in self._builtin.collect()}
        ours, runs, changing = (
            self._of_controller,
            builtin["reconciles"],
            builtin["reconciles_changing"],
        )
        yield _sum(
            "reconcile_outcome",
            (runs, self._outcome, 1),
            (changing, lambda labels: ours(labels, outcome="changed"), 1),
            (changing, lambda labels: ours(labels, outcome="unchanged"), -1),
        )
        renamed: dict[str, tuple[Metric, Relabel]] = {
            "reconcile_operations": (runs, ours),
            "reconcile_failures": (runs, self._failure),
            "reconcile_duration_seconds": (builtin["queue_work_seconds"], ours),
            "active_reconciles": (builtin["reconciles_active"], ours),
            "objects_in_backoff": (builtin["objects_failing"], ours),
            "triggered": (builtin["reconcile_triggers"], self._trigger),
            "status_update_errors": (builtin["api_requests"], _failed_status),
            "watch_operations_failed": (builtin["watch_failures"], _failed_watch),
            "kubernetes_client_http_requests": (builtin["api_requests"], _answered),
            "kubernetes_client_http_transport_failures": (builtin["api_requests"], _unanswered),
            "kubernetes_client_http_request_duration_seconds": (
                builtin["api_request_duration_seconds"],
                _endpoint,
            ),
            "kubernetes_client_http_transport_failure_duration_seconds": (
                builtin["api_unanswered_seconds"],
                lambda _: {},
            ),
        }
        for name, source in renamed.items():
            yield _sum(name, (*source, 1))

    def _of_controller(self, labels: Labels, **more: str) -> Labels | None:
        controller = self._controllers.get(labels.get("reconciler") or labels["queue"])
        return {"controller": controller, **more} if controller else None

    def _outcome(self, labels: Labels) -> Labels | None:
        failed = labels["outcome"] == "failed"
        return self._of_controller(labels, outcome="error" if failed else "unchanged")

    def _failure(self, labels: Labels) -> Labels | None:
        return self._of_controller(labels) if labels["outcome"] == "failed" else None

    def _trigger(self, labels: Labels) -> Labels | None:
        return self._of_controller(
            labels,
            action="Delete" if labels["cause"] == "deleted" else "Apply",
            triggered_by="dependency" if labels["cause"] == "read" else "resource",
        )


def _sum(name: str, *terms: Term) -> Metric:
    """Series that get the same labels are added up."""
    totals: Counter[tuple[str, tuple[tuple[str, str], ...]]] = Counter()
    for family, relabel, sign in terms:
        for sample in family.samples:
            if (labels := relabel(sample.labels)) is not None:
                labels |= {"le": sample.labels["le"]} if "le" in sample.labels else {}
                key = sample.name.removeprefix(family.name), tuple(labels.items())
                totals[key] += sign * sample.value  # type: ignore[assignment]
    metric = Metric(f"kaniop_{name}", f"From {family.name}.", family.type)
    for (suffix, pairs), value in totals.items():
        metric.add_sample(metric.name + suffix, dict(pairs), value)
    return metric


def _endpoint(labels: Labels) -> Labels:
    return {"endpoint": labels["resource"]}


def _answered(labels: Labels) -> Labels | None:
    return None if labels["code"] == "0" else _endpoint(labels) | {"status": labels["code"]}


def _unanswered(labels: Labels) -> Labels | None:
    return {} if labels["code"] == "0" else None


def _failed_status(labels: Labels) -> Labels | None:
    controller = _CONTROLLERS.get(labels["resource"].removesuffix(".kaniop.rs/status"))
    return {"controller": controller} if controller and labels["code"] != "200" else None


def _failed_watch(labels: Labels) -> Labels:
    """Watches are shared, so those of built-in kinds count as the servers'."""
    return {"controller": _CONTROLLERS.get(labels["resource"].removesuffix(".kaniop.rs"), "kanidm")}
