"""The kinds of openreports.io, and CRDs for them where a cluster has none."""

from kubewright.model.findings import SEVERITIES
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj
from kubewright.runtime.resources.crds import CRDS

REPORTS = Kind("openreports.io", "v1alpha1", "Report", "reports", short_names=("reps",))
CLUSTER_REPORTS = Kind(
    "openreports.io", "v1alpha1", "ClusterReport", "clusterreports", False, short_names=("creps",)
)
RESULTS = ("pass", "fail", "warn", "error", "skip")


def report_crds() -> list[Obj]:
    return [_crd(REPORTS), _crd(CLUSTER_REPORTS)]


def _crd(kind: Kind) -> Obj:
    """Open to the fields that Kubewright does not write, since other tools may come to share it."""
    text, number = {"type": "string"}, {"type": "integer"}
    reference = ("apiVersion", "kind", "namespace", "name", "uid", "fieldPath")
    result = _open(
        **dict.fromkeys(("source", "policy", "rule", "message"), text),
        result=text | {"enum": list(RESULTS)},
        severity=text | {"enum": list(SEVERITIES)},
        timestamp=_open(seconds=number, nanos=number),
        resources={"type": "array", "items": _open(**dict.fromkeys(reference, text))},
        properties={"type": "object", "additionalProperties": text},
    )
    schema = _open(
        source=text,
        summary=_open(**dict.fromkeys(RESULTS, number)),
        results={"type": "array", "items": result},
    )
    columns = [{"name": each.title(), "jsonPath": f".summary.{each}"} | number for each in RESULTS]
    columns.append({"name": "Age", "jsonPath": ".metadata.creationTimestamp", "type": "date"})
    version = {"name": kind.version, "served": True, "storage": True}
    names = {"kind": kind.name, "plural": kind.plural, "shortNames": list(kind.short_names)}
    return {
        "apiVersion": CRDS.api_version,
        "kind": CRDS.name,
        "metadata": {"name": kind.resource},
        "spec": {
            "group": kind.group,
            "names": names,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "versions": [
                version
                | {"schema": {"openAPIV3Schema": schema}, "additionalPrinterColumns": columns}
            ],
        },
    }


def _open(**fields: Obj) -> Obj:
    return {"type": "object", "properties": fields, "x-kubernetes-preserve-unknown-fields": True}
