"""The series for each policy. `rule` is its namespace and name."""

from collections.abc import Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from kubewright.model.findings import SEVERITIES

_RESULTS = ("allowed", "warned", "denied", "mutated", "error")
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10)


class PolicyMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._findings = Gauge(
            "kubewright_findings",
            "Findings that are not exempt, on the leader.",
            ("rule", "severity"),
            registry=registry,
        )
        self._reviews = Counter(
            "kubewright_admission_reviews",
            "Writes that a policy has reviewed, by its answer.",
            ("rule", "result"),
            registry=registry,
        )
        self._seconds = Histogram(
            "kubewright_admission_duration_seconds",
            "How long a review takes.",
            ("rule",),
            registry=registry,
            buckets=_BUCKETS,
        )

    def found(self, rule: str, by_severity: Mapping[str, int] | None) -> None:
        """None once the rule is no longer audited here."""
        for severity in SEVERITIES:
            self._findings.labels(rule, severity).set((by_severity or {}).get(severity, 0))
            if by_severity is None:
                self._findings.remove(rule, severity)

    def reviewed(self, rule: str, result: str, seconds: float) -> None:
        self._reviews.labels(rule, result).inc()
        self._seconds.labels(rule).observe(seconds)

    def reviewing(self, rule: str, *, is_on: bool) -> None:
        """Makes the series ahead, since a counter that first appears at 1 shows no increase."""
        series = [(self._seconds, [rule]), *((self._reviews, [rule, each]) for each in _RESULTS)]
        for metric, labels in series:
            metric.labels(*labels)
            if not is_on:
                metric.remove(*labels)
