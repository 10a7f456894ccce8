"""The DynamicOperator resource, and the one in which the operator keeps each rule's progress."""

from datetime import datetime
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from kubewright.model.findings import Severity
from kubewright.model.objects import Obj, Ref
from kubewright.runtime.resources.crds import Column
from kubewright.runtime.resources.models import LabelSelector, Model, Resource, Rule, Status

SHARD_LABEL = "kubewright.dev/shard"
NEEDS_A_SCHEDULE = "onSchedule and schedule go together"
NEEDS_A_KIND = "resourceKind or resourceKinds is required, unless onSchedule is the only query"
ONE_WAY_TO_NAME_KINDS = "give resourceKind or resourceKinds, and not both"

_IS_QUERY = object()
Query: TypeAlias = Annotated[str | None, _IS_QUERY]
"""A field that holds a query. The module of its name in `triggers` says when it runs."""


class DeleteLimit(Model):
    """Deletes and prunes stop at `count` within `per`, until the rule's spec is edited."""

    count: int = Field(ge=0)
    per: str
    """A duration, such as 10m, 1h or 7d."""


class Notify(Model):
    """Where to post the rows that a handler returns."""

    secret_name: str = Field(min_length=1)
    """A Secret in the rule's namespace, with the address under the key `url`."""


class Exemption(Model):
    """Objects that a policy neither refuses nor changes. All that is given must match."""

    namespace: str | None = None
    name: str | None = None
    """An object's, or that of the workload that makes it."""
    selector: LabelSelector | None = None
    until: str | None = None
    """When it ends: 2030-01-01, or 2030-01-01T12:00:00Z."""
    reason: str | None = None


class DynamicOperatorSpec(Model):
    """What to watch, and the queries to run for each watched object."""

    resource_kind: str | None = None
    """The kind to watch: pods, Deployment, svc, backups.acme.io. Only onSchedule can do without."""
    resource_kinds: list[str] | None = Field(None, min_length=1, max_length=64)
    """Several kinds to watch, in place of resourceKind."""
    namespace: str | None = None
    """The namespace to watch. Empty means all of them."""
    selector: LabelSelector | None = None
    """Watch only objects with these labels."""
    on_create: Query = None
    """Runs once for each object, including those that exist when the rule first starts."""
    on_update: Query = None
    """Runs after any change to an object."""
    on_delete: Query = None
    """Runs when an object is deleted. A finalizer holds the object until then."""
    reconcile: Query = None
    """Kept true for each object: runs again whenever anything that it read changes."""
    on_schedule: Query = None
    """Runs at each tick of the schedule: for each object, or once if there is no resourceKind."""
    validate_: str | None = Field(None, alias="validate")
    """Judges each object. Every row that it returns is a finding, with a `message`."""
    mutate: str | None = None
    """Sets and removes fields of each object as it is written."""
    enforcement: Literal["Audit", "Warn", "Deny"] | None = None
    """Audit, the default, reports findings. Warn also tells the writer, and Deny refuses."""
    failure_policy: Literal["Fail", "Ignore"] | None = None
    """For a write that gets no verdict. The default is Fail for Deny and for mutate."""
    exemptions: list[Exemption] | None = Field(None, max_length=1000)
    severity: Severity | None = None
    """Of a finding that states none. The default is medium."""
    description: str | None = Field(None, max_length=1024)
    """What the policy is for. It is shown with each finding."""
    schedule: str | None = None
    """A cron expression."""
    time_zone: str | None = None
    """For the schedule and the parts of a time: Europe/Lisbon, say. The default is UTC."""
    service_account_name: str | None = Field(None, pattern=r"^[a-z0-9.-]*$", max_length=253)
    """A ServiceAccount in the rule's namespace, whose rights are all that the rule has."""
    dry_run: bool = False
    """Report what would change, and change nothing."""
    suspend: bool = False
    """Run nothing and prune nothing. The rule catches up when it is resumed."""
    delete_limit: DeleteLimit | None = None
    deletion_policy: Literal["Orphan", "Delete"] = "Orphan"
    """Whether what the rule owns stays or goes when the rule is deleted."""
    timeout: str = "60s"
    """The longest that one run may take."""
    report_status: bool = False
    """Give each watched object an observedGeneration and a Ready condition."""
    adopt: bool = False
    """Let MERGE take over objects that no controller and no existing rule owns."""
    max_hold: str | None = None
    """The longest that onDelete may keep a deleted object, such as 1h."""
    notify: Notify | None = None
    finalizer: bool | None = None
    """Accepted for Cyphernetes' manifests, and ignored."""


SPEC_FIELDS = [field.alias or name for name, field in DynamicOperatorSpec.model_fields.items()]
QUERY_FIELDS = {
    field.alias or name: name
    for name, field in DynamicOperatorSpec.model_fields.items()
    if _IS_QUERY in field.metadata
}
"""From each one's name in a manifest to its name in Python."""
POLICY_FIELDS = ("validate", "mutate")
STATEMENT_FIELDS = (*QUERY_FIELDS, *POLICY_FIELDS)
NEEDS_A_QUERY = f"at least one of {', '.join(STATEMENT_FIELDS)} must be specified"
DynamicOperatorSpec.rules = (
    Rule(
        " || ".join(f"(has(self.{name}) && size(self.{name}) > 0)" for name in STATEMENT_FIELDS),
        NEEDS_A_QUERY,
    ),
    Rule("has(self.onSchedule) == has(self.schedule)", NEEDS_A_SCHEDULE),
    Rule("!has(self.resourceKind) || !has(self.resourceKinds)", ONE_WAY_TO_NAME_KINDS),
    Rule(
        "has(self.resourceKind) || has(self.resourceKinds) || "
        + " && ".join(f"!has(self.{name})" for name in STATEMENT_FIELDS if name != "onSchedule"),
        NEEDS_A_KIND,
    ),
)


class ChangeRecord(Model):
    time: datetime
    action: str
    object: str
    fields: list[str] | None = None
    """The paths that a patch changed. Values are never shown."""
    trigger: str
    """The watched object whose run made the change."""
    query: str | None = None
    """The field of the spec that ran, such as onCreate."""


class FailureRecord(Model):
    time: datetime
    object: str
    """The watched object whose run failed."""
    reason: str
    message: str


class NoticeRecord(Model):
    time: datetime
    object: str
    """The watched object whose run gave the notice."""
    message: str


class FindingCounts(Model):
    fail: int = 0
    skip: int = 0
    """Those of exempt objects."""
    error: int = 0
    """Statements that gave no verdict."""
    pass_: int = Field(0, alias="pass")
    """Objects with no finding."""
    unlisted: int = 0
    """Those of the first three for which the reports had no room."""


class DynamicOperatorStatus(Status):
    active_watchers: int = 0
    """1 while the rule is watching."""
    last_executed_query: str | None = None
    """As written in the spec, with no value filled in."""
    last_execution_time: datetime | None = None
    runs: int = 0
    changes: int = 0
    errors: int = 0
    failing_objects: int | None = None
    """With reportStatus: how many watched objects cannot become Ready as they are."""
    waiting_objects: int | None = None
    """With reportStatus: how many are on their way."""
    last_schedule_time: datetime | None = None
    next_schedule_time: datetime | None = None
    recent_changes: list[ChangeRecord] | None = None
    recent_failures: list[FailureRecord] | None = None
    notices: list[NoticeRecord] | None = None
    """What runs had to tell although they did not fail, such as why nothing was written."""
    would_change: list[ChangeRecord] | None = None
    """Under dryRun, the latest changes that were not made."""
    findings: FindingCounts | None = None
    enforced_generation: int | None = None
    """The version of the policy that is in force: the last one that compiled."""
    admission: Literal["APIServer", "Webhook"] | None = None
    """What judges a write: the API server by itself, or the operator."""
    admission_reason: str | None = None
    lease: str | None = None
    """The namespace and name of a Lease that the rule's operator renews for as long as it runs."""
    shard: str | None = None
    """The shard that runs the rule. Another takes over only once this is released."""


_READY = '.status.conditions[?(@.type=="Ready")]'


class DynamicOperator(
    Resource[DynamicOperatorSpec, DynamicOperatorStatus],
    api="cyphernetes-operator.cyphernet.es/v1",
    columns=[
        Column("ResourceKind", ".spec.resourceKind"),
        Column("ResourceKinds", ".spec.resourceKinds", priority=1),
        Column("Namespace", ".spec.namespace"),
        Column("ActiveWatchers", ".status.activeWatchers", "integer"),
        Column("Ready", f"{_READY}.status"),
        Column("Changes", ".status.changes", "integer"),
        Column("Enforcement", ".spec.enforcement"),
        Column("Findings", ".status.findings.fail", "integer"),
        Column("Reason", f"{_READY}.reason"),
        Column("Message", f"{_READY}.message"),
    ],
):
    """A rule: queries that run for the objects of the kinds that it watches."""


class RuleLedgerSpec(Model):
    version: int
    """The format of `records`."""
    rule: str
    """The namespace and name of the rule, whose uid is in this object's name."""
    records: str


class RuleLedger(
    Resource[RuleLedgerSpec, None],
    api="kubewright.dev/v1",
    scope="Cluster",
    columns=[Column("Rule", ".spec.rule")],
):
    """One chunk of what a rule has handled and what it owns. Only the operator may write it."""


RULES = DynamicOperator.kind_info
LEDGERS = RuleLedger.kind_info


def is_policy(spec: Obj) -> bool:
    return any(map(spec.get, POLICY_FIELDS))


def rule_ref(name: str) -> Ref:
    """From a rule's `namespace/name`."""
    namespace, _, name = name.partition("/")
    return Ref(RULES, namespace, name)
