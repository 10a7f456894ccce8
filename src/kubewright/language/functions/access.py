"""`can()`: what Kubernetes' RBAC authorizer would answer, from the roles and bindings alone."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from kubewright.language.functions.declaration import ObjectLookup, declare
from kubewright.language.values.basic import BadValue, GraphNode
from kubewright.model.errors import AmbiguousKind, KubewrightError, UnknownKind, did_you_mean
from kubewright.model.kinds import Catalog
from kubewright.model.limits.pacing import paced
from kubewright.model.objects import Obj, labels_of, name_of, namespace_of
from kubewright.model.reader import BY_KEY, Index
from kubewright.model.values.selectors import Selector

_ROLES, _CLUSTER_ROLES, _BINDINGS, _CLUSTER_BINDINGS = (
    f"{plural}.rbac.authorization.k8s.io"
    for plural in ("roles", "clusterroles", "rolebindings", "clusterrolebindings")
)
_ACCOUNT = "system:serviceaccount:"
_EVERYTHING = {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "nonResourceURLs": ["*"]}
_DEFAULT_ROLES = ("admin", "edit", "view")
"""Every server has these, and so a set of files without them cannot tell what they grant."""
_ONLY_IN_RBAC = ("users", "groups")
"""What one may impersonate, though no kind has these names."""
_VERBS = (
    *("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"),
    *("impersonate", "bind", "escalate", "approve", "sign", "attest", "use"),
    *("post", "put", "head", "options"),
)


class AccessRequest(NamedTuple):
    """What is asked for. With a `url`, only the verb counts besides."""

    verb: str
    group: str = ""
    resource: str = ""
    subresource: str = ""
    name: str = ""
    namespace: str = ""
    url: str = ""


@declare(
    "can",
    {"subject": object, "verb": str, "resource": object, "namespace": str},
    bool,
    "Whether [RBAC allows it](#can)",
    purity="cluster",
    reads="identity",
    optional=1,
    looks_up={
        _ROLES: [("rules",)],
        _CLUSTER_ROLES: [("rules",), ("aggregationRule",), ("metadata", "labels")],
        _BINDINGS: [("subjects",), ("roleRef",)],
        _CLUSTER_BINDINGS: [("subjects",), ("roleRef",)],
    },
)
def _can(
    cluster: ObjectLookup, subject: Any, verb: str, resource: Any, namespace: str | None = None
) -> bool | None:
    identities = _identities(subject)
    request = _request(cluster.catalog, _verb(verb), resource, namespace)
    if ("Group", "system:masters") in identities:
        return True  # the server lets this group pass before it asks RBAC
    answer: bool | None = False
    for binding in paced(_bindings(cluster, identities, request.namespace)):
        rules = _rules_of(cluster, binding)
        if rules is None:
            answer = None
        elif any(_allows(rule, request) for rule in paced(rules)):
            return True
    return answer


def _verb(verb: str) -> str:
    """RBAC takes any word as a verb, so a typo would only ever be refused."""
    from difflib import get_close_matches

    if verb not in _VERBS and get_close_matches(verb.lower(), _VERBS, 1, 0.8):
        raise BadValue(f"this looks like a misspelt verb{did_you_mean(verb, _VERBS)}")
    return verb


def _identities(subject: Any) -> list[tuple[str, str]]:
    """The user, and each group that it has when it has authenticated."""
    user, groups = "", []
    match subject:
        case GraphNode() if subject.kind.resource == "serviceaccounts":
            user = f"{_ACCOUNT}{namespace_of(subject.obj)}:{name_of(subject.obj)}"
        case {"kind": "ServiceAccount", "name": str(name), "namespace": str(namespace)}:
            user = f"{_ACCOUNT}{namespace}:{name}"
        case {"kind": "Group", "name": str(name)}:
            groups = [name]
        case str(name) | {"kind": "User", "name": str(name)}:
            user = name
        case {"user": str(user), "groups": list(given)} if all(type(g) is str for g in given):
            groups = list(given)
        case _:
            raise BadValue(
                "a subject is a ServiceAccount, a user's name, {user, groups}, or {kind, name} "
                "with a ServiceAccount's namespace, not",
                subject,
            )
    if user.startswith(_ACCOUNT):
        groups += ["system:serviceaccounts", f"system:serviceaccounts:{user.split(':')[2]}"]
    is_anonymous = user == "system:anonymous" or "system:unauthenticated" in groups
    groups.append("system:unauthenticated" if is_anonymous else "system:authenticated")
    return [("User", user), *(("Group", group) for group in groups)]


def _request(catalog: Catalog, verb: str, resource: Any, namespace: str | None) -> AccessRequest:
    match resource:
        case GraphNode():
            kind, home, name = resource.ref
            # A request for a Namespace counts as one in it.
            home = name if kind.resource == "namespaces" else home
            return AccessRequest(verb, kind.group, kind.plural, "", name, home or namespace or "")
        case str(url) if url.startswith("/"):
            return AccessRequest(verb, url=url)
        case str(spelling):
            name = ""
        case {"resource": str(spelling), "name": str(name)}:
            pass
        case _:
            raise BadValue(
                'a resource is an object, "pods/log", "/healthz" or {resource, name}, not', resource
            )
    spelling, _, subresource = spelling.partition("/")
    group, plural = _resource(catalog, spelling)
    return AccessRequest(verb, group, plural, subresource, name, namespace or "")


def _resource(catalog: Catalog, spelling: str) -> tuple[str, str]:
    """Its group and plural. With its group it need not be served, since RBAC does not care."""
    if spelling == "*":
        return "*", "*"
    try:
        kind = catalog.resolve(spelling)
    except AmbiguousKind:
        raise BadValue("several groups have this resource; add the group to", spelling) from None
    except UnknownKind:
        plural, dot, group = spelling.partition(".")
        if not dot and plural not in _ONLY_IN_RBAC:
            raise BadValue("there is no resource", spelling) from None
        return group, plural
    return kind.group, kind.plural


def _subjects(binding: Obj) -> Iterator[Hashable]:
    home = namespace_of(binding)
    for each in binding.get("subjects") or ():
        if each.get("kind") != "ServiceAccount":
            yield home, each.get("kind"), each.get("name")
        elif namespace := each.get("namespace") or home:
            yield home, "User", f"{_ACCOUNT}{namespace}:{each.get('name')}"


_BY_SUBJECT = Index("RBAC subjects", _subjects)


def _bindings(
    cluster: ObjectLookup, identities: list[tuple[str, str]], namespace: str
) -> Iterator[Obj]:
    for home in dict.fromkeys(("", namespace)):
        table = cluster.table(_BINDINGS if home else _CLUSTER_BINDINGS, home)
        for identity in identities:
            yield from table.find(_BY_SUBJECT, (home, *identity))


def _rules_of(cluster: ObjectLookup, binding: Obj) -> list[Obj] | None:
    """None where they cannot be known."""
    reference = binding.get("roleRef") or {}
    name, home = reference.get("name"), namespace_of(binding)
    if reference.get("kind") == "Role":
        roles = cluster.table(_ROLES, home).find(BY_KEY, (home, name)) if home else ()
        return [rule for role in roles for rule in role.get("rules") or ()]
    if (_CLUSTER_ROLES, name) not in cluster.memo:
        cluster.memo[_CLUSTER_ROLES, name] = _cluster_rules(cluster, str(name))
    rules: list[Obj] | None = cluster.memo[_CLUSTER_ROLES, name]
    return rules


def _cluster_rules(cluster: ObjectLookup, name: str) -> list[Obj] | None:
    """With those that it aggregates, since in files no controller has copied them into it."""
    table = cluster.table(_CLUSTER_ROLES, "")
    roles = list(table.find(BY_KEY, ("", name)))
    if not roles:
        return [_EVERYTHING] if name == "cluster-admin" else None if name in _DEFAULT_ROLES else []
    seen = {name}
    for role in paced(roles):
        for written in (role.get("aggregationRule") or {}).get("clusterRoleSelectors") or ():
            try:
                selector = Selector.parse(written)
            except KubewrightError:
                raise BadValue("this ClusterRole has a malformed selector:", name) from None
            for other in paced(table.all()):
                if name_of(other) not in seen and selector.matches(labels_of(other)):
                    seen.add(name_of(other))
                    roles.append(other)
    return [rule for role in roles for rule in role.get("rules") or ()]


def _allows(rule: Obj, request: AccessRequest) -> bool:
    def lists(field: str, *values: str) -> bool:
        return any(each in ("*", *values) for each in rule.get(field) or ())

    if not lists("verbs", request.verb):
        return False
    if url := request.url:
        return any(
            each == url or (each.endswith("*") and url.startswith(each.rstrip("*")))
            for each in rule.get("nonResourceURLs") or ()
        )
    resource, below = request.resource, request.subresource
    resources = (f"{resource}/{below}", f"*/{below}") if below else (resource,)
    names = rule.get("resourceNames")
    return (
        lists("apiGroups", request.group)
        and lists("resources", *resources)
        and (not names or request.name in names)
    )
