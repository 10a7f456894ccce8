"""The ValidatingAdmissionPolicy and binding that give a write the answer that the webhook would."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence

from kubewright.engine.compile.cel.operands import Operand, stored
from kubewright.engine.compile.cel.statements import rows_of, whole_object
from kubewright.engine.compile.cel.text import (
    FALSE,
    TRUE,
    CelStep,
    Untranslatable,
    all_of,
    any_of,
    either_of,
    exists,
    negated,
    quoted,
)
from kubewright.engine.compile.program import Program
from kubewright.model.clock import clock
from kubewright.model.fields import IDENTITY
from kubewright.model.objects import Obj
from kubewright.model.reader import Reader
from kubewright.model.schema.types import Schema
from kubewright.model.values.selectors import Selector
from kubewright.model.workloads import POD_TEMPLATES
from kubewright.operators.dynamic.policies import matching
from kubewright.operators.dynamic.policies.generated import findings
from kubewright.operators.dynamic.policies.generated.pods import as_pod
from kubewright.operators.dynamic.policies.policy import Policy
from kubewright.operators.dynamic.policies.rows import LONGEST_MESSAGE, clipped
from kubewright.runtime.resources.admission import BINDINGS, POLICIES

_FINDS_NOTHING = '(variables.found == "" && variables.written == "")'


class Translation:
    """Of one policy's `validate`, for one watched kind. Its methods raise Untranslatable."""

    def __init__(self, policy: Policy, schema: Schema) -> None:
        self.policy = policy
        self._schema = schema

    @classmethod
    async def of(
        cls, policy: Policy, reader: Reader, pod_mutators: Sequence[Policy] = ()
    ) -> "Translation":
        if policy.mutations:
            raise Untranslatable("mutate needs the webhook")
        if any(each.uses_clock for each in policy.programs) or any(
            clock.now() < each.until < float("inf") for each in policy.rule.exemptions
        ):
            raise Untranslatable("it depends on the time, which CEL cannot tell")
        if await matching.replicas_path(policy, reader):
            raise Untranslatable("a write to scale does not hold the rest of the object")
        is_narrow = any(not each.is_whole_namespace for each in policy.rule.exemptions)
        if policy.templates and policy.of_request and is_narrow:
            raise Untranslatable("a pod's exemption may be that of its workload")
        for mutator in pod_mutators if policy.templates else ():
            if _share_fields(policy, mutator):
                raise Untranslatable(f"{mutator.name} may change what it reads of a workload's pod")
        if not (schema := await reader.schema(policy.kind)):
            raise Untranslatable(f"{policy.kind.resource} has no schema")
        return cls(policy, schema)

    def resource_rules(self) -> list[Obj]:
        # Workloads have one version. With a wildcard, Kubernetes does not spend seconds on
        # checking the types of each expression against each of their schemas.
        own, *of_workloads = matching.resource_rules(self.policy, "validate")
        return [own, *(each | {"apiVersions": ["*"]} for each in of_workloads)]

    def left_to_the_webhook(self) -> str:
        """In CEL: whether a new pod is one that `manifests` lets in for its workload's sake.

        Only the webhook can tell whether the workload has the same findings.
        """
        policy = self.policy
        if not (policy.denies and policy.templates and policy.of_state):
            return FALSE
        return all_of(_is_made_by_a_controller(policy), self.may_find(policy.of_state))

    def may_find(self, programs: Sequence[Program]) -> str:
        """For `matchConditions`, which have neither variables nor the Namespace."""
        if any(each.reads_other_objects or each.statement.needs_admission for each in programs):
            return TRUE
        judged = self._node("dyn(object)", "pod")
        rows = (row for each in programs for row in rows_of(each, judged))
        found = any_of(*(exists(row.steps, TRUE) for row in rows))
        pod = [CelStep(f"[{matching.template_in('dyn(object)')}]", "pod")]
        return exists(pod, found) if self.policy.templates else found

    def _node(self, text: str, template: str, *, may_be_null: bool = False) -> Operand:
        whole = stored(text, self._schema, may_be_null=may_be_null)
        seen = as_pod(whole, template) if self.policy.templates else whole
        return whole_object(seen, self.policy.kind)

    def variables(self) -> tuple[dict[str, str], str]:
        """Also the condition for a write to pass. The server computes each only if it is read."""
        policy, variables = self.policy, {}
        of_deletes = [each for each in policy.of_request if each.statement.names_operation]
        new_text = "dyn(object == null ? oldObject : object)" if of_deletes else "dyn(object)"
        if policy.templates:
            variables["pod"] = matching.template_in(new_text)
            variables["oldPod"] = matching.template_in("dyn(oldObject)")
        new = self._node(new_text, "variables.pod")
        old = self._node("dyn(oldObject)", "variables.oldPod", may_be_null=True)

        def lines(programs: Sequence[Program], judged: Operand) -> str:
            return findings.joined(
                line
                for each in programs
                for line in findings.lines_of(each, rows_of(each, judged, old), policy.severity)
            )

        is_delete = '(request.operation == "DELETE")' if of_deletes else FALSE
        written = either_of(is_delete, lines(of_deletes, new), lines(policy.of_request, new))
        variables["found"] = either_of(is_delete, '""', lines(policy.of_state, new))
        variables["written"] = written
        was_selected = all_of(old.present, _selects(policy.target.selector, old))
        had = either_of(was_selected, lines(policy.of_state, old), '""')
        # A workload from before the policy must still get its pods.
        had = either_of(_is_made_by_a_controller(policy), "variables.found", had)
        variables["had"] = had if policy.denies else '""'
        variables["escapes"] = findings.ESCAPES
        changed = '(variables.found == variables.had ? "" : variables.{})'.format
        texts = f"[variables.written, {changed('found')}, {changed('had')}]"
        variables["findings"] = findings.parsed(texts, self._path_prefix())
        fresh = findings.beyond("variables.findings[1]", "variables.findings[2]")
        all_new = 'variables.had == "" ? variables.findings[1]'
        variables["told"] = f"variables.findings[0] + ({all_new} : {fresh})"
        is_selected = any_of(_selects(policy.target.selector, new), was_selected)
        holds = any_of(
            negated(is_selected),
            _FINDS_NOTHING,
            self._is_exempt(new, stored(new_text, self._schema)),
            "(size(variables.told) == 0)",
        )
        return variables, holds

    def _path_prefix(self) -> str:
        kinds = self.policy.templates
        prefixes = {each.name: ".".join((*POD_TEMPLATES[each.resource], "")) for each in kinds}
        return f'{json.dumps(prefixes)}[?request.kind.kind].orValue("")' if prefixes else ""

    def _is_exempt(self, seen: Operand, whole: Operand) -> str:
        home = seen.get("name" if self.policy.kind.resource == "namespaces" else "namespace")
        return any_of(
            *(
                all_of(
                    *[f"({home.or_null} == {quoted(each.namespace)})"] * bool(each.namespace),
                    *[f"({seen.get('name').or_null} == {quoted(each.name)})"] * bool(each.name),
                    any_of(_selects(each.selector, seen), _selects(each.selector, whole)),
                )
                for each in self.policy.rule.exemptions
                if clock.now() < each.until and not each.is_whole_namespace
            )
        )


def manifests_of(
    translations: Sequence[Translation], spared: Collection[str], conditions: Sequence[Obj] = ()
) -> list[Obj]:
    """For the kinds of one rule. `spared` are namespaces; `conditions` are `matchConditions`."""
    policies = [each.policy for each in translations]
    policy, kinds = policies[0], [kind for each in policies for kind in each.kinds]
    if len(set(kinds)) < len(kinds):
        raise Untranslatable("a workload is judged both as itself and as its pod")
    if len({each.rule.selection.namespace for each in policies}) > 1:
        raise Untranslatable("its namespace narrows only some of its kinds")
    resource = policy.target.resource
    name = matching.entry_name(resource.namespace, resource.name)
    variables, holds = zip(*(each.variables() for each in translations), strict=True)
    names = dict.fromkeys(key for each in sorted(variables, key=len, reverse=True) for key in each)
    about = f". {clipped(text, LONGEST_MESSAGE)}" if (text := policy.spec.description) else ""
    message = findings.listed("variables.told") + (f" + {quoted(about)}" if about else "")
    validation = {
        "expression": _by_kind(policies, holds),
        # The server computes this also for a write that passes.
        "messageExpression": either_of(_FINDS_NOTHING, '""', message),
        "message": f"it breaks the policy {policy.name}; kubewright scan lists the findings",
        "reason": "Forbidden",
    }
    selector = Selector() if len(kinds) > len(policies) else policy.target.selector
    # The server converts the whole object once for these, and three times for all the rest.
    may_find = _by_kind(policies, [each.may_find(each.policy.programs) for each in translations])
    if may_find != TRUE:
        conditions = [*conditions, {"name": "has-findings", "expression": may_find}]
    spec = {
        "failurePolicy": "Fail" if policy.fails_closed("validate") else "Ignore",
        "matchConstraints": {
            "matchPolicy": "Equivalent",
            "namespaceSelector": matching.namespace_selector(policy, spared),
            "objectSelector": matching.label_selector(selector),
            "resourceRules": [rule for each in translations for rule in each.resource_rules()],
        },
        **({"matchConditions": list(conditions)} if conditions else {}),
        "variables": [
            {"name": key, "expression": _by_kind(policies, [each.get(key) for each in variables])}
            for key in names
        ],
        "validations": [validation],
    }
    binding = {"policyName": name, "validationActions": ["Deny" if policy.denies else "Warn"]}
    return [
        {"apiVersion": of.api_version, "kind": of.name, "metadata": {"name": name}, "spec": body}
        for of, body in ((POLICIES, spec), (BINDINGS, binding))
    ]


def _by_kind(policies: Sequence[Policy], expressions: Sequence[str | None]) -> str:
    """In CEL: of one expression for each policy, that of the kind which is being written."""
    resources: dict[str, list[str]] = defaultdict(list)
    for policy, expression in zip(policies, expressions, strict=True):
        if expression:
            resources[expression] += (f"{kind.plural}.{kind.group}" for kind in policy.kinds)
    *others, chosen = resources
    for other in others:
        written = 'request.resource.resource + "." + request.resource.?group.orValue("")'
        chosen = either_of(f"({written} in {json.dumps(resources[other])})", other, chosen)
    return chosen


def _selects(selector: Selector, obj: Operand) -> str:
    tests = []
    for key, operator, values in selector.requirements:
        value = obj.get("metadata").get("labels").get(key)
        test = all_of(value.present, *[f"({value.text} in {json.dumps(values)})"] * bool(values))
        tests.append(test if operator in ("In", "Exists") else negated(test))
    return all_of(*tests)


def _is_made_by_a_controller(policy: Policy) -> str:
    if not policy.templates:
        return FALSE
    kinds = json.dumps([f"{each.api_version} {each.name}" for each in policy.templates])
    is_workload = f'o.?controller.orValue(false) && o.apiVersion + " " + o.kind in {kinds}'
    user = 'request.userInfo.?username.orValue("")'
    return all_of(
        '(request.operation == "CREATE")',
        any_of(*(f"{user}.startsWith({quoted(each)})" for each in matching.CONTROLLERS)),
        f"dyn(object).metadata.?ownerReferences.orValue([]).exists(o, {is_workload})",
    )


def _share_fields(policy: Policy, mutator: Policy) -> bool:
    read = policy.fields[policy.kind]
    touched = (path for each in mutator.mutations for path in each.fields_of(policy.kind).paths())
    return any(read.reaches(*path) for path in touched if path not in IDENTITY.paths())
