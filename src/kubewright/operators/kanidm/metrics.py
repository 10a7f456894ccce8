"""What only this operator measures. `kaniop_metrics` adds what the runtime does."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

REGISTRY = CollectorRegistry()

_BUCKETS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"kaniop_{name}", meaning, labels, registry=REGISTRY)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"kaniop_{name}", meaning, labels, registry=REGISTRY)


def _seconds(name: str, meaning: str, *labels: str) -> Histogram:
    full = f"kaniop_{name}_duration_seconds"
    return Histogram(full, meaning, labels, registry=REGISTRY, buckets=_BUCKETS)


CALLS = _counter("kanidm_sdk_calls", "Calls to a Kanidm.", "resource", "operation", "outcome")
CALL_SECONDS = _seconds("kanidm_sdk_call", "How long a Kanidm took.", "resource", "operation")

SPEC_REPLICAS = _gauge("spec_replicas", "Replicas asked for.", "controller", "namespace", "name")
RECREATED = _counter(
    "reconcile_deploy_delete_create",
    "Children deleted and made again.",
    "controller",
    "resource_kind",
    "reason",
)

RESTORES = _counter("kanidm_restore_attempts", "Restores begun.")
RESTORE_OUTCOMES = _counter("kanidm_restore_outcomes", "Restores ended.", "result")
RESTORE_SECONDS = _seconds("kanidm_restore", "From a restore's creation to its end.")
