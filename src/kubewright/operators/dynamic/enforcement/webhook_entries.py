"""A policy's entry in a webhook configuration, without its `clientConfig`."""

import json
from collections.abc import Collection, Sequence

from kubewright.model.objects import Obj, Ref
from kubewright.model.values.selectors import Selector
from kubewright.operators.dynamic.enforcement.admission import seconds_for
from kubewright.operators.dynamic.enforcement.cached_policy import CachedPolicy
from kubewright.operators.dynamic.policies import matching
from kubewright.operators.dynamic.policies.policy import Policy


def sparing(policy: Policy, certificate: Ref) -> list[Obj]:
    """The `matchConditions` that let the operator write the Secret that its webhook needs."""
    own = json.dumps([certificate.namespace, certificate.name])
    expression = f"[request.namespace, request.?name.orValue('')] != {own}"
    condition = {"name": "not-own-certificate", "expression": expression}
    return [condition] if policy.kind == certificate.kind else []


def entry_of(
    cached: CachedPolicy, webhook: str, spared: Collection[str], conditions: Sequence[Obj]
) -> Obj | None:
    policy, resource = cached.policy, cached.policy.target.resource
    if webhook not in policy.webhooks or matching.why_audit_only(policy, spared):
        return None
    has_templates = webhook == "validate" and bool(policy.templates)
    # Those are reviewed as a workload or a Scale, which do not have the labels in question.
    is_indirect = has_templates or bool(cached.replicas_path)
    selector = policy.target.selector
    if selector and is_indirect:
        expression = _selects(selector, matching.template_in("o") if has_templates else "o")
        conditions = [{"name": "selected", "expression": expression}, *conditions]
    entry = {
        "name": matching.entry_name(resource.namespace, resource.name),
        "admissionReviewVersions": ["v1"],
        "sideEffects": "NoneOnDryRun",
        "matchPolicy": "Equivalent",
        "failurePolicy": "Fail" if policy.fails_closed(webhook) else "Ignore",
        "timeoutSeconds": seconds_for(policy) + 1,
        "rules": matching.resource_rules(policy, webhook, scale=bool(cached.replicas_path)),
        "namespaceSelector": matching.namespace_selector(policy, spared),
        "objectSelector": matching.label_selector(Selector() if is_indirect else selector),
    }
    if conditions:
        entry["matchConditions"] = list(conditions)
    return entry | ({"reinvocationPolicy": "IfNeeded"} if webhook == "mutate" else {})


def for_some_pods(entry: Obj, condition: str) -> Obj:
    """Beside a generated policy, which must not come to depend on the operator."""
    rules = [entry["rules"][0] | {"resources": ["pods"], "operations": ["CREATE"]}]
    conditions = [*entry.get("matchConditions", ()), {"name": "left", "expression": condition}]
    return entry | {"rules": rules, "matchConditions": conditions, "failurePolicy": "Ignore"}


def _selects(selector: Selector, holder: str) -> str:
    """In CEL: whether the old or the new object `o` has these labels, in `holder`."""
    tests = []
    for key, operator, values in selector.requirements:
        test = f"{json.dumps(key)} in l"
        test += f" && l[{json.dumps(key)}] in {json.dumps(values)}" if values else ""
        tests.append(f"({test})" if operator in ("In", "Exists") else f"!({test})")
    labels = f"[{holder}.?metadata.?labels.orValue({{}})]"
    either = f"[object, oldObject].exists(o, o != null && {labels}.exists(l, {' && '.join(tests)}))"
    return f"request.?subResource.orValue('') == 'scale' || {either}"
