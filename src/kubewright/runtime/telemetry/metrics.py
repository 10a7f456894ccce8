"""The process's own metrics. No label holds the name of an object, a namespace or a user."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

OWN = CollectorRegistry()
"""A collector of all that follows."""

_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"kubewright_{name}", meaning, labels, registry=OWN)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"kubewright_{name}", meaning, labels, registry=OWN)


def _seconds(name: str, meaning: str, *labels: str) -> Histogram:
    return Histogram(f"kubewright_{name}_seconds", meaning, labels, registry=OWN, buckets=_BUCKETS)


QUEUE_DEPTH = _gauge("queue_depth", "Keys that are due and have not begun.", "queue")
QUEUE_WAIT = _seconds("queue_wait", "How long a key was due before its work began.", "queue")
QUEUE_WORK = _seconds("queue_work", "How long the work for one key took.", "queue")
QUEUE_RETRIES = _counter("queue_retries", "Work that failed and will be tried again.", "queue")

RUNS = _counter("reconciles", "Runs of a reconciler, by how they ended.", "reconciler", "outcome")
RUNS_ACTIVE = _gauge("reconciles_active", "Runs of a reconciler under way.", "reconciler")
RUNS_CHANGING = _counter("reconciles_changing", "Runs that changed something.", "reconciler")
OBJECTS_FAILING = _gauge("objects_failing", "Objects whose last run failed.", "reconciler")
TRIGGERS = _counter("reconcile_triggers", "Reasons to run a reconciler.", "reconciler", "cause")

WATCHES = _gauge("watches", "Watches, by whether they are ok or broken.", "resource", "state")
WATCH_EVENTS = _counter("watch_events", "Changes that watches have told of.", "resource")
WATCH_FAILURES = _counter("watch_failures", "Watches that ended in an error.", "resource")
CACHE_OBJECTS = _gauge("cache_objects", "Objects held in caches.", "resource")
CACHE_LISTS = _counter("cache_lists", "Lists made to fill a cache.", "resource")

API_REQUESTS = _counter(
    "api_requests", "Requests to the API server; code 0 is no answer.", "method", "resource", "code"
)
API_SECONDS = _seconds("api_request_duration", "How long an answer took.", "method", "resource")
API_UNANSWERED_SECONDS = _seconds("api_unanswered", "How long a request took to get no answer.")

LEADER = _gauge("leader", "1 while this process holds the Lease.", "lease")
LEASE_FAILURES = _counter("lease_failures", "Failed tries to take or renew the Lease.", "lease")

LOOP_LAG = _seconds("event_loop_lag", "How late the event loop ran a timer.")
