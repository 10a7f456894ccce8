"""A rule's `validate` and `mutate`, and all that follows from them without reading an object."""

from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from operator import or_

from msgspec.structs import replace

from kubewright.engine.compile.program import Program
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.findings import Severity
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj, Ref, namespace_of
from kubewright.model.reader import Selection
from kubewright.model.workloads import POD_TEMPLATES
from kubewright.operators.dynamic.api import LEDGERS, RULES
from kubewright.operators.dynamic.policies.known_findings import KnownFindings
from kubewright.operators.dynamic.policies.pod_templates import template_fields
from kubewright.operators.dynamic.rule import CompiledRule

SPARED_NAMESPACES = ("kube-node-lease", "kube-system")
_SPARED_GROUPS = (
    "admissionregistration.k8s.io",
    "authentication.k8s.io",
    "authorization.k8s.io",
    "coordination.k8s.io",
    "events.k8s.io",
    "openreports.io",
)
_SPARED_RESOURCES = ("nodes", "events", RULES.resource, LEDGERS.resource)
_OWNERS = Fields.of("metadata.ownerReferences")


def template_kinds(kind: Kind, catalog: Catalog) -> list[Kind]:
    """The workloads that a policy on this kind also judges."""
    served = filter(None, map(catalog.get, POD_TEMPLATES if kind.resource == "pods" else ()))
    return [each for each in served if each != kind]


class Policy:
    """`templates` are those of `template_kinds` that its reader may list."""

    def __init__(self, rule: CompiledRule, templates: Sequence[Kind] = ()) -> None:
        self.rule = rule
        self.target = rule.target
        self.spec = spec = rule.target.spec
        self.name = rule.target.name
        self.kind = rule.kind
        self.templates = templates
        self.kinds = (rule.kind, *templates)
        self.severity: Severity = spec.severity or "medium"
        self.denies = spec.enforcement == "Deny" and not spec.dry_run
        validations, self.mutations = (
            [rule.programs[each] for each in rule.queries.get(field, ())]
            for field in ("validate", "mutate")
        )
        self.of_state = [each for each in validations if not each.statement.needs_admission]
        """The statements that judge an object as it is."""
        self.of_request = [each for each in validations if each.statement.needs_admission]
        """Those that judge a write, and so run only at admission."""
        self.known = KnownFindings(self.of_state)
        self.programs = [*validations, *self.mutations]

    @cached_property
    def webhooks(self) -> list[str]:
        """Which of `validate` and `mutate` it asks to have run at admission."""
        validates = self.spec.enforcement in ("Warn", "Deny") and "validate" in self.rule.queries
        return ["validate"] * validates + ["mutate"] * bool(self.mutations)

    @property
    def is_spared_kind(self) -> bool:
        """A webhook on these could keep a cluster, or the operator, from recovering."""
        return self.kind.group in _SPARED_GROUPS or self.kind.resource in _SPARED_RESOURCES

    @property
    def mutates_pods(self) -> bool:
        return bool(self.mutations) and self.kind.resource == "pods" and not self.spec.dry_run

    def fails_closed(self, webhook: str) -> bool:
        default = "Fail" if webhook == "mutate" or self.denies else "Ignore"
        return not self.spec.dry_run and (self.spec.failure_policy or default) == "Fail"

    @cached_property
    def fields(self) -> dict[Kind, Fields]:
        """What it needs of each kind that it judges or reads."""
        kinds = {kind for each in self.programs for kind in (*each.kinds, *each.fields)}
        fields = {kind: fields_read(self.programs, kind) for kind in kinds.union(self.kinds)}
        labelled = self.target.selector or any(each.selector for each in self.rule.exemptions)
        own = Fields.of("metadata.labels") if labelled else IDENTITY
        of_self = fields[self.kind] | own
        for kind in self.templates:
            fields[kind] |= template_fields(kind, of_self) | own | _OWNERS
        return fields | {self.kind: of_self | _OWNERS if self.templates else of_self}

    def selection_of(self, kind: Kind, namespace: str | None = None) -> Selection:
        """By default, in the namespace that the rule watches."""
        namespace = self.rule.selection.namespace if namespace is None else namespace
        return Selection(kind, namespace if kind.namespaced else "", fields=self.fields[kind])

    def controller_of(self, obj: Obj) -> tuple[Ref, str] | None:
        """The workload that made it, with its uid, if the policy judges that workload too."""
        for owner in obj["metadata"].get("ownerReferences") or ():
            for kind in self.templates if owner.get("controller") else ():
                if (owner.get("apiVersion"), owner.get("kind")) == (kind.api_version, kind.name):
                    return Ref(kind, namespace_of(obj), owner.get("name", "")), owner.get("uid", "")
        return None


def with_mutators_fields(workloads: Selection, pod_mutators: Iterable[Policy]) -> Selection:
    """Other policies change a workload's pod before it is judged, and may read more of it."""
    needs = (template_fields(workloads.kind, each.fields[each.kind]) for each in pod_mutators)
    return replace(workloads, fields=reduce(or_, needs, workloads.fields))


def fields_read(programs: Iterable[Program], kind: Kind) -> Fields:
    return reduce(or_, (each.fields_of(kind) for each in programs), IDENTITY)
