"""Functions that know how Kubernetes' objects are laid out."""

from typing import Any

from kubewright.language.functions.declaration import declare
from kubewright.language.values.arithmetic import calculate
from kubewright.language.values.basic import BadValue, GraphNode, to_text
from kubewright.language.values.times import Duration, StatementTime, Time
from kubewright.model.errors import KubewrightError
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj
from kubewright.model.readiness import READINESS_PATHS, readiness
from kubewright.model.schema.types import ANY, Schema
from kubewright.model.values.patches import value_at
from kubewright.model.values.selectors import Selector
from kubewright.model.workloads import pod_spec_path

_CONDITIONS = ("status", "conditions")
_CREATED = ("metadata", "creationTimestamp")


def _container_paths(kind: Kind) -> list[tuple[str, ...]]:
    lists = ("initContainers", "containers", "ephemeralContainers")
    return [(*pod_spec_path(kind), each) for each in lists]


def _maps_at(node: GraphNode, path: tuple[str, ...]) -> list[Obj]:
    found = value_at(node.obj, path)
    return [each for each in found if type(each) is dict] if type(found) is list else []


@declare(
    "containers",
    {"x": GraphNode},
    "a list of parts",
    "All containers of a Pod or of a workload's template: init, ordinary and ephemeral",
    reads="nothing",
    parts=_container_paths,
)
def _containers(node: GraphNode) -> list[Obj]:
    return [each for path in _container_paths(node.kind) for each in _maps_at(node, path)]


@declare(
    "podSpec",
    {"x": GraphNode},
    "a part",
    "The `spec` of a Pod, or of a workload's template",
    reads="nothing",
    parts=lambda kind: [pod_spec_path(kind)],
)
def _pod_spec(node: GraphNode) -> Any:
    return value_at(node.obj, pod_spec_path(node.kind))


@declare(
    "condition",
    {"x": GraphNode, "type": str},
    "a part",
    'That entry of `status.conditions`, as in `condition(p, "Ready").status = "True"`',
    parts=lambda kind: [_CONDITIONS],
    # Few schemas say so, and `status != true` would match every object.
    schema=Schema("object", {"status": Schema("string", enum=("True", "False", "Unknown"))}, ANY),
)
def _condition(node: GraphNode, wanted: str) -> Obj | None:
    return next((each for each in _maps_at(node, _CONDITIONS) if each.get("type") == wanted), None)


@declare(
    "ready",
    {"x": GraphNode},
    bool,
    "Whether an object is [ready](../tasks/lifecycle.md#readiness): rolled out, complete, "
    "bound or `Ready`",
    reads="nothing",
    parts=lambda kind: list(READINESS_PATHS),
)
def _ready(node: GraphNode) -> bool:
    return readiness(node.obj).is_ready


@declare(
    "age",
    {"x": object},
    Duration,
    "The time since an object was created, or since a time",
    purity="clock",
    parts=lambda kind: [_CREATED],
)
def _age(clock: StatementTime, value: Any) -> Duration | None:
    if type(value) is GraphNode and (value := value_at(value.obj, _CREATED)) is None:
        return None
    since = Time.parse(value.strip(), clock.zone) if type(value) is str else value
    if type(since) is not Time:
        raise BadValue("age() needs an object or a time, not", value)
    age: Duration = calculate("-", Time(clock.now, drift=1), since)
    return age


@declare(
    "selects",
    {"selector": dict, "labels": dict},
    bool,
    "Whether a label selector, or a plain map of labels, matches. `{}` matches all",
    takes_null=True,
)
def _selects(selector: Obj | None, labels: Obj | None) -> bool | None:
    """An object with no labels has null there, and `NotIn` does match it."""
    if selector is None:
        return None
    is_plain = not selector.keys() <= {"matchLabels", "matchExpressions"}
    try:
        parsed = Selector.parse({"matchLabels": selector} if is_plain else selector)
        values = [value for each in parsed.requirements for value in each.values]
        if all(type(value) is str for value in values):
            return parsed.matches({key: to_text(value) for key, value in (labels or {}).items()})
    except (KubewrightError, AttributeError, TypeError):
        pass
    raise BadValue("selects() needs matchLabels and matchExpressions, or a map of strings")
