"""The rights that a rule needs, worked out from its Programs, and the RBAC that grants them."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from kubewright.engine.compile.access import Access, Reach, accesses_of
from kubewright.language.syntax.statement import Dialect
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj, Ref
from kubewright.model.values.patches import value_at
from kubewright.operators.dynamic.policies.policy import template_kinds
from kubewright.operators.dynamic.rule import CompiledRule, dialect_of
from kubewright.runtime.ownership.inventory import is_job
from kubewright.runtime.ownership.marks import may_prune

if TYPE_CHECKING:
    from kubewright.kube.api.client import Client

_RBAC = "rbac.authorization.k8s.io"
_VERBS = ("get", "list", "watch", "create", "patch", "delete", "bind")
_READ = ("list", "watch")


class Right(NamedTuple):
    """An empty namespace or name stands for all."""

    namespace: str
    group: str
    resource: str
    name: str
    verb: str

    def widenings(self) -> set["Right"]:
        """The other rights that include this one."""
        wider = {
            self._replace(namespace=namespace, name=name)
            for namespace in ("", self.namespace)
            for name in ("", self.name)
        }
        return wider - {self}

    @property
    def subject(self) -> str:
        """As in `secrets named a in shop`."""
        plural, slash, below = self.resource.partition("/")
        words = ".".join(filter(None, (plural, self.group))) + slash + below
        words += f" named {self.name}" * bool(self.name)
        return words + (f" in {self.namespace}" if self.namespace else ", cluster-wide")


class RuleRights:
    """For the kinds of one rule. `unknown` tells of each right that only a run could name."""

    def __init__(self, rules: Sequence[CompiledRule], catalog: Catalog) -> None:
        self.unknown: dict[str, None] = {}
        self.needed = narrowest(right for rule in rules for right in self._of_rule(rule, catalog))

    def _of_rule(self, rule: CompiledRule, catalog: Catalog) -> Iterator[Right]:
        target, spec = rule.target, rule.target.spec
        home = spec.namespace or ""
        if not target.watches_itself:
            judged = template_kinds(rule.kind, catalog) if "validate" in rule.queries else []
            for kind in (rule.kind, *judged):
                yield from _rights(_READ, Reach(kind, home))
        if rule.handles_deletion:
            yield from _rights(["patch"], Reach(rule.kind, home))
        if spec.report_status:
            yield from _rights(["patch"], Reach(rule.kind, home), "/status")
        if spec.notify:
            yield Right(target.resource.namespace, "", "secrets", spec.notify.secret_name, "get")
        for field, statements in rule.queries.items():
            for statement in statements:
                where = f"{field}, line {statement.span.line}"
                if not (program := rule.programs.get(statement)):
                    self.unknown[f"{where}: a kind is computed, so it is left out"] = None
                    continue
                if statement.has_paths:
                    self.unknown[f"{where}: a path also reads each kind that is on its way"] = None
                elif program.matches_any_kind:
                    self.unknown[f"{where}: a node with no kind may also read custom kinds"] = None
                for access in accesses_of(program):
                    if access.verb == "READ" or field != "mutate":
                        yield from self._of_access(_placed(access, rule, field), field, where)

    def _of_access(self, access: Access, field: str, where: str) -> Iterator[Right]:
        verb, reach, is_status, stated = access
        reconciles, kind = dialect_of(field) is Dialect.RECONCILE, reach.kind
        match verb:
            case "READ":
                yield from _rights(_READ, reach)
            case "CREATE":
                yield from _rights(["create"], reach._replace(name=None))  # a POST names nothing
                if reconciles:
                    yield from _rights(_READ, reach)
                elif kind.resource == "namespaces" and not reach.name:
                    yield from _rights(["get"], reach)  # to tell whose it is, if it exists
            case "MERGE":
                if reconciles and is_job(kind):  # its finalizer is released by a watch on all
                    reach = reach._replace(name=None)
                prunes = reconciles and may_prune(kind, stated or {})
                yield from _rights([*_READ, "create", "patch", *["delete"] * prunes], reach)
            case "DELETE":
                yield from _rights(["delete"], reach)
            case "EVICT":
                yield from _rights(["create"], reach, "/eviction")
            case _:
                yield from _rights(["patch"], reach, "/status" * (is_status and kind.has_status))
        if stated is not None and kind.group == _RBAC:
            yield from self._to_grant(reach, stated, where)

    def _to_grant(self, reach: Reach, stated: Obj, where: str) -> Iterator[Right]:
        """Kubernetes lets nobody hand out rights that they lack."""
        kind, name = (value_at(stated, ("roleRef", key)) for key in ("kind", "name"))
        if not reach.kind.name.endswith("Binding"):
            self.unknown[f"{where}: it needs the rights of the {reach.kind} that it makes"] = None
        elif kind in ("Role", "ClusterRole") and isinstance(name, str):
            namespace = reach.namespace or "" if reach.kind.namespaced else ""
            yield Right(namespace, _RBAC, f"{kind.lower()}s", name, "bind")
        else:
            self.unknown[f"{where}: it needs the verb bind on a role that is computed"] = None


def _placed(access: Access, rule: CompiledRule, field: str) -> Access:
    """With the namespace that the query runs in, where that is always the same."""
    if access.reach.namespace is not None:
        return access
    namespace = rule.target.spec.namespace or ""
    if rule.kind.resource == "namespaces" and dialect_of(field) is not Dialect.HANDLER:
        namespace = ""
    elif access.stated is not None and (rule.target.watches_itself or not rule.kind.namespaced):
        namespace = namespace or "default"
    return access._replace(reach=access.reach._replace(namespace=namespace))


def _rights(verbs: Iterable[str], reach: Reach, below: str = "") -> list[Right]:
    kind, namespace, name = reach
    place = namespace or "" if kind.namespaced else ""
    return [Right(place, kind.group, kind.plural + below, name or "", verb) for verb in verbs]


def narrowest(rights: Iterable[Right]) -> list[Right]:
    """Without those that another includes. Whoever may list can do without get."""
    given = set(rights)
    implied = {each._replace(verb="get") for each in given if each.verb == "list"}
    kept = (each for each in given - implied if each.widenings().isdisjoint(given | implied))
    return sorted(kept, key=lambda each: (each[:4], _VERBS.index(each.verb)))


def rbac_manifests(namespace: str, account: str, rights: Iterable[Right]) -> list[Obj]:
    """The ServiceAccount, and a role with its binding for the cluster and for each namespace."""
    verbs: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for right in narrowest(rights):
        verbs[right[:4]].append(right.verb)
    roles: dict[str, dict[tuple[str, ...], Obj]] = defaultdict(dict)
    for (place, group, resource, name), granted in verbs.items():
        rule = {"apiGroups": [group], "resources": []}
        rule |= {"resourceNames": [name]} if name else {}
        rule = roles[place].setdefault((group, name, *granted), rule | {"verbs": granted})
        rule["resources"].append(resource)
    subject = {"name": account, "namespace": namespace}
    manifests: list[Obj] = [{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": subject}]
    for place, rules in roles.items():
        role, title = "Role" if place else "ClusterRole", f"kubewright:{namespace}:{account}"
        metadata = {"name": title} | ({"namespace": place} if place else {})
        binding = {
            "roleRef": {"apiGroup": _RBAC, "kind": role, "name": title},
            "subjects": [{"kind": "ServiceAccount"} | subject],
        }
        for kind, body in ((role, {"rules": list(rules.values())}), (f"{role}Binding", binding)):
            manifests.append(
                {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": metadata} | body
            )
    return manifests


async def missing_rights(client: "Client", rights: Sequence[Right]) -> list[Right]:
    """Those that the client's user does not have."""

    async def is_granted(right: Right) -> bool:
        plural, _, below = right.resource.partition("/")
        ref = Ref(Kind(right.group, "", "", plural), right.namespace, right.name)
        return await client.is_allowed(right.verb, ref, below)

    granted = await asyncio.gather(*map(is_granted, rights))
    return [right for right, has_it in zip(rights, granted, strict=True) if not has_it]
