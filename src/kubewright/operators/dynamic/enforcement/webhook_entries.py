"""A policy's entry in a webhook configuration, without its `clientConfig`."""

import json
from collections.abc import Collection, Iterable, Sequence

from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref
from kubewright.model.values.selectors import Selector
from kubewright.operators.dynamic.enforcement.admission import seconds_for
from kubewright.operators.dynamic.enforcement.cached_policy import CachedPolicy
from kubewright.operators.dynamic.policies import matching


def sparing(kinds: Collection[Kind], certificate: Ref) -> list[Obj]:
    """The `matchConditions` that let the operator write the Secret that its webhook needs."""
    own = json.dumps([certificate.namespace, certificate.name])
    expression = f"[request.namespace, request.?name.orValue('')] != {own}"
    condition = {"name": "not-own-certificate", "expression": expression}
    return [condition] if certificate.kind in kinds else []


def entry_of(
    cached: Sequence[CachedPolicy], webhook: str, spared: Collection[str], conditions: Sequence[Obj]
) -> Obj | None:
    """`cached` has one for each kind that the rule judges at admission."""
    if not cached or webhook not in cached[0].policy.webhooks:
        return None
    policy = min((each.policy for each in cached), key=lambda each: each.rule.selection.namespace)
    resource, selector = policy.target.resource, policy.target.selector
    holders = dict.fromkeys(
        matching.template_in("o") if webhook == "validate" and each.policy.templates else "o"
        for each in cached
    )
    # Those are reviewed as a workload or a Scale, which do not have the labels in question.
    is_indirect = list(holders) != ["o"] or any(each.replicas_path for each in cached)
    if selector and is_indirect:
        conditions = [{"name": "selected", "expression": _selects(selector, holders)}, *conditions]
    rules = [
        rule
        for each in cached
        for rule in matching.resource_rules(each.policy, webhook, scale=bool(each.replicas_path))
    ]
    entry = {
        "name": matching.entry_name(resource.namespace, resource.name),
        "admissionReviewVersions": ["v1"],
        "sideEffects": "NoneOnDryRun",
        "matchPolicy": "Equivalent",
        "failurePolicy": "Fail" if policy.fails_closed(webhook) else "Ignore",
        "timeoutSeconds": seconds_for(policy) + 1,
        "rules": rules,
        "namespaceSelector": matching.namespace_selector(policy, spared),
        "objectSelector": matching.label_selector(Selector() if is_indirect else selector),
    }
    if conditions:
        entry["matchConditions"] = list(conditions)
    return entry | ({"reinvocationPolicy": "IfNeeded"} if webhook == "mutate" else {})


def for_some_pods(entry: Obj, condition: str) -> Obj:
    """Beside a generated policy, which must not come to depend on the operator."""
    of_pods = next(each for each in entry["rules"] if "pods" in each["resources"])
    rules = [of_pods | {"resources": ["pods"], "operations": ["CREATE"]}]
    conditions = [*entry.get("matchConditions", ()), {"name": "left", "expression": condition}]
    return entry | {"rules": rules, "matchConditions": conditions, "failurePolicy": "Ignore"}


def _selects(selector: Selector, holders: Iterable[str]) -> str:
    """In CEL: whether the old or the new object `o` has these labels, in one of `holders`."""
    tests = []
    for key, operator, values in selector.requirements:
        test = f"{json.dumps(key)} in l"
        test += f" && l[{json.dumps(key)}] in {json.dumps(values)}" if values else ""
        tests.append(f"({test})" if operator in ("In", "Exists") else f"!({test})")
    labels = "[" + ", ".join(f"{each}.?metadata.?labels.orValue({{}})" for each in holders) + "]"
    either = f"[object, oldObject].exists(o, o != null && {labels}.exists(l, {' && '.join(tests)}))"
    return f"request.?subResource.orValue('') == 'scale' || {either}"
