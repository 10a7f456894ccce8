"""A policy's entry in a webhook configuration: no wider than the rule, and never a lock-out."""

import json

from kubewright.model.objects import Obj, Ref
from kubewright.model.values.patches import short_digest
from kubewright.model.values.selectors import Requirement, Selector
from kubewright.operators.dynamic.enforcement.admission import seconds_for
from kubewright.operators.dynamic.enforcement.cached_policy import CachedPolicy
from kubewright.operators.dynamic.policies.policy import SPARED_NAMESPACES, Policy
from kubewright.operators.dynamic.settings import WebhookEndpoint

_NAME_LABEL = "kubernetes.io/metadata.name"
_LONGEST_NAME = 150
_POD_SUBRESOURCES = ("pods/ephemeralcontainers", "pods/resize")
_TEMPLATE = "o.?spec.?jobTemplate.?spec.?template.or(o.?spec.?template).or(o.?template).orValue(o)"


def entry_name(namespace: str, name: str) -> str:
    """The API server shows it with each refusal."""
    if len(name) > _LONGEST_NAME:
        name = f"{name[:_LONGEST_NAME].rstrip('.-')}-{short_digest(name)}"
    return f"{name}.{namespace}.kubewright.dev"


def why_audit_only(policy: Policy, endpoint: WebhookEndpoint) -> str:
    """Empty if a webhook can cover anything of the rule."""
    if policy.is_spared_kind:
        return f"no webhook covers {policy.kind.resource}, so they are only audited"
    if (namespace := policy.rule.selection.namespace) in _spared(endpoint):
        return f"no webhook covers the namespace {namespace}, so it is only audited"
    return ""


def entry_of(
    cached: CachedPolicy, webhook: str, endpoint: WebhookEndpoint, secret: Ref
) -> Obj | None:
    """Without its `clientConfig`. `secret` holds the certificate that the webhook needs."""
    policy, resource = cached.policy, cached.policy.target.resource
    if webhook not in policy.webhooks or why_audit_only(policy, endpoint):
        return None
    has_templates = webhook == "validate" and bool(policy.templates)
    # Those are reviewed as a workload or a Scale, which do not have the labels in question.
    is_indirect = has_templates or bool(cached.replicas_path)
    selector, conditions = policy.target.selector, {}
    if selector and is_indirect:
        conditions["selected"] = _selects(selector, _TEMPLATE if has_templates else "o")
    if policy.kind == secret.kind:
        own = json.dumps([secret.namespace, secret.name])
        conditions["not-own-certificate"] = (
            f"[request.namespace, request.?name.orValue('')] != {own}"
        )
    entry = {
        "name": entry_name(resource.namespace, resource.name),
        "admissionReviewVersions": ["v1"],
        "sideEffects": "NoneOnDryRun",
        "matchPolicy": "Equivalent",
        "failurePolicy": "Fail" if policy.fails_closed(webhook) else "Ignore",
        "timeoutSeconds": seconds_for(policy) + 1,
        "rules": _rules(cached, webhook),
        "namespaceSelector": _label_selector(_namespaces(policy, endpoint)),
        "objectSelector": _label_selector(Selector() if is_indirect else selector),
    }
    if conditions:
        entry["matchConditions"] = [{"name": n, "expression": e} for n, e in conditions.items()]
    return entry | ({"reinvocationPolicy": "IfNeeded"} if webhook == "mutate" else {})


def _rules(cached: CachedPolicy, webhook: str) -> list[Obj]:
    policy, rules = cached.policy, []
    deletes = any(each.statement.names_operation for each in policy.of_request)
    for kind in policy.kinds if webhook == "validate" else [policy.kind]:
        resources, operations = [kind.plural], ["CREATE", "UPDATE"]
        if kind == policy.kind:
            resources += _POD_SUBRESOURCES if kind.resource == "pods" else ()
            resources += [f"{kind.plural}/scale"] * bool(cached.replicas_path)
            operations += ["DELETE"] * (deletes and webhook == "validate")
        versioned = {"apiGroups": [kind.group], "apiVersions": [kind.version]}
        scope = "Namespaced" if kind.namespaced else "Cluster"
        rules.append(versioned | {"resources": resources, "operations": operations, "scope": scope})
    return rules


def _spared(endpoint: WebhookEndpoint) -> set[str]:
    return {*SPARED_NAMESPACES, *[endpoint.namespace] * endpoint.runs_in_namespace}


def _namespaces(policy: Policy, endpoint: WebhookEndpoint) -> Selector:
    exempt = {each.namespace for each in policy.rule.exemptions if each.is_whole_namespace}
    wanted = [Requirement(_NAME_LABEL, "NotIn", tuple(sorted(_spared(endpoint) | exempt)))]
    if namespace := policy.rule.selection.namespace:
        wanted.append(Requirement(_NAME_LABEL, "In", (namespace,)))
    return Selector(tuple(wanted))


def _label_selector(selector: Selector) -> Obj:
    expressions = [
        {"key": key, "operator": operator} | ({"values": list(values)} if values else {})
        for key, operator, values in selector.requirements
    ]
    return {"matchExpressions": expressions} if expressions else {}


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
