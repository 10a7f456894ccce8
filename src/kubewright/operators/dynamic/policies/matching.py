"""Which writes a policy covers at admission: no more than its rule, and never a lock-out."""

from collections.abc import Collection

from kubewright.model.fields import Fields
from kubewright.model.objects import Obj, Ref
from kubewright.model.reader import Reader, read_one
from kubewright.model.values.patches import short_digest, value_at
from kubewright.model.values.selectors import Requirement, Selector
from kubewright.operators.dynamic.policies.policy import Policy, fields_read
from kubewright.runtime.resources.crds import CRDS

CONTROLLERS = ("system:kube-controller-manager", "system:serviceaccount:kube-system:")
"""How the names of the users that make workloads' pods begin."""
_NAME_LABEL = "kubernetes.io/metadata.name"
_LONGEST_NAME = 150
_POD_SUBRESOURCES = ("pods/ephemeralcontainers", "pods/resize")
_SCALABLE = ("deployments.apps", "replicasets.apps", "statefulsets.apps", "replicationcontrollers")
_SUBRESOURCES = Fields.of("spec.versions.name", "spec.versions.subresources")


def entry_name(namespace: str, name: str) -> str:
    """Of a rule's webhook or generated policy. The API server shows it with each refusal."""
    if len(name) > _LONGEST_NAME:
        name = f"{name[:_LONGEST_NAME].rstrip('.-')}-{short_digest(name)}"
    return f"{name}.{namespace}.kubewright.dev"


def why_audit_only(policy: Policy, spared: Collection[str]) -> str:
    """Empty if admission can cover anything of the rule."""
    if policy.is_spared_kind:
        return f"no write of {policy.kind.resource} is ever refused, so they are only audited"
    if (namespace := policy.rule.selection.namespace) in spared:
        return f"no write in the namespace {namespace} is ever refused, so it is only audited"
    return ""


def resource_rules(policy: Policy, webhook: str, *, scale: bool = False) -> list[Obj]:
    deletes, rules = any(each.statement.names_operation for each in policy.of_request), []
    for kind in policy.kinds if webhook == "validate" else [policy.kind]:
        resources, operations = [kind.plural], ["CREATE", "UPDATE"]
        if kind == policy.kind:
            resources += _POD_SUBRESOURCES if kind.resource == "pods" else ()
            resources += [f"{kind.plural}/scale"] * scale
            operations += ["DELETE"] * (deletes and webhook == "validate")
        versioned = {"apiGroups": [kind.group], "apiVersions": [kind.version]}
        scope = "Namespaced" if kind.namespaced else "Cluster"
        rules.append(versioned | {"resources": resources, "operations": operations, "scope": scope})
    return rules


def namespace_selector(policy: Policy, spared: Collection[str]) -> Obj:
    exempt = {each.namespace for each in policy.rule.exemptions if each.is_whole_namespace}
    wanted = [Requirement(_NAME_LABEL, "NotIn", tuple(sorted(exempt.union(spared))))]
    if namespace := policy.rule.selection.namespace:
        wanted.append(Requirement(_NAME_LABEL, "In", (namespace,)))
    return label_selector(Selector(tuple(wanted)))


def label_selector(selector: Selector) -> Obj:
    expressions = [
        {"key": key, "operator": operator} | ({"values": list(values)} if values else {})
        for key, operator, values in selector.requirements
    ]
    return {"matchExpressions": expressions} if expressions else {}


def template_in(o: str) -> str:
    """In CEL: the pod template of a workload, or a pod itself."""
    cron = f"{o}.?spec.?jobTemplate.?spec.?template"
    return f"{cron}.or({o}.?spec.?template).or({o}.?template).orValue({o})"


async def replicas_path(policy: Policy, reader: Reader) -> tuple[str, ...]:
    """What `scale` sets, if the kind has that and it could change a verdict."""
    kind = policy.kind
    path: tuple[str, ...] = ()
    if kind.resource in _SCALABLE:
        path = ("spec", "replicas")
    elif "." in kind.group:
        crd = await read_one(reader, Ref(CRDS, "", kind.resource), _SUBRESOURCES)
        for version in crd["spec"]["versions"] if crd else ():
            stated = value_at(version, ("subresources", "scale", "specReplicasPath"))
            if stated and version["name"] == kind.version:
                path = tuple(stated.split(".")[1:])
    names_request = any(each.statement.needs_admission for each in policy.programs)
    return path if names_request or fields_read(policy.programs, kind).reaches(*path) else ()
