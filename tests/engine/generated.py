"""Random graphs and queries, and an evaluator for them that shares no code with the engine.

It tries every combination of whole objects, and tests each relationship by its definition.
"""

import itertools
import json
from collections.abc import Callable
from typing import NamedTuple

from tests.harness.offline import obj

SPACES = ["shop", "staging"]
NAMES = ["web", "cart", "tools", "volume"]
MACHINES = ["node-1", "node-2"]
CLUSTER_SCOPED = ("Node", "Namespace")


def random_graph(rng):
    def labels():
        return {key: rng.choice(NAMES[:2]) for key in ("app", "tier") if rng.random() < 0.6}

    def some(kind, fields=dict, owners=()):
        places = [f"{space}/{name}" for space in SPACES for name in NAMES if rng.random() < 0.7]
        return [
            obj(kind, at, labels(), rng.choice([None, *owners]), {"uid": kind + at}, **fields())
            for at in places
        ]

    def replicas():
        return {"replicas": rng.choice([0, 1, 2, "2", None])}

    def pod():
        volumes = [{"secret": {"secretName": n}} for n in rng.sample(NAMES, rng.randrange(3))]
        spec = {"nodeName": rng.choice([*MACHINES, None]), "volumes": volumes, **replicas()}
        return {"spec": spec, "status": {"phase": rng.choice(["Pending", "Running"])}}

    def budget():
        test = {"key": "app", "operator": rng.choice(["In", "NotIn"]), "values": ["web"]}
        selectors = [None, {}, {"matchLabels": labels()}, {"matchExpressions": [test]}]
        return {"spec": {"selector": rng.choice(selectors)}}

    deployments = some("Deployment", lambda: {"spec": replicas()})
    sets = some("ReplicaSet", lambda: {"spec": replicas()}, deployments)
    return [
        *(obj("Namespace", name, labels()) for name in SPACES),
        *(obj("Node", name, labels()) for name in MACHINES),
        *deployments,
        *sets,
        *some("Pod", pod, sets),
        *some("Service", lambda: {"spec": {"selector": labels()}}),
        *some("PodDisruptionBudget", budget),
        *some("Secret"),
    ]


def at(value, path):
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def name(o):
    return at(o, "metadata.name")


def space(o):
    return at(o, "metadata.namespace")


def has_labels(o, labels):
    return all(at(o, f"metadata.labels.{key}") == value for key, value in labels.items())


def owns(a, b):
    owners = at(b, "metadata.ownerReferences") or []
    return space(a) == space(b) and at(a, "metadata.uid") in [owner["uid"] for owner in owners]


def exposes(service, pod):
    selector = at(service, "spec.selector")
    return space(service) == space(pod) and bool(selector) and has_labels(pod, selector)


def protects(budget, pod):
    selector = at(budget, "spec.selector")
    if selector is None or space(budget) != space(pod):
        return False
    return has_labels(pod, selector.get("matchLabels", {})) and all(
        has_labels(pod, {"app": "web"}) == (test["operator"] == "In")
        for test in selector.get("matchExpressions", [])
    )


def mounts(pod, secret):
    mounted = [at(volume, "secret.secretName") for volume in at(pod, "spec.volumes")]
    return space(pod) == space(secret) and name(secret) in mounted


RELATED = {
    ("Deployment", "ReplicaSet"): owns,
    ("ReplicaSet", "Pod"): owns,
    ("Service", "Pod"): exposes,
    ("PodDisruptionBudget", "Pod"): protects,
    ("Pod", "Secret"): mounts,
    ("Pod", "Node"): lambda pod, node: at(pod, "spec.nodeName") == name(node),
    ("Pod", "Namespace"): lambda pod, namespace: space(pod) == name(namespace),
    ("Secret", "Namespace"): lambda secret, namespace: space(secret) == name(namespace),
}
RELATED |= {(b, a): lambda x, y, test=test: test(y, x) for (a, b), test in RELATED.items()}
KINDS = sorted({a for a, _ in RELATED})


class Expr(NamedTuple):
    text: str
    value: Callable
    """Of a row."""
    uses: frozenset = frozenset()


class Pattern(NamedTuple):
    slot: str
    kind: str
    properties: dict
    bound: bool

    def __str__(self):
        given = ", ".join(f"{key}: {value.text}" for key, value in self.properties.items())
        variable = "" if self.slot.startswith("_") else self.slot
        return f"({variable}{'' if self.bound else ':' + self.kind} {{{given}}})".replace(" {}", "")


def constant(value):
    return Expr(json.dumps(value), lambda row: value)


def field(variable, path):
    return Expr(f"{variable}.{path}", lambda row: at(row[variable], path), frozenset([variable]))


def equal(a, b):
    return None if a is None or b is None else str(a) == str(b)


def at_most(a, b):
    """The only numbers here are single digits, which order as their text does."""
    return None if a is None or b is None else str(a).encode() <= str(b).encode()


def negation(value):
    return None if value is None else not value


FIELDS = {
    "metadata.name": NAMES + MACHINES,
    "metadata.namespace": SPACES,
    "metadata.labels.app": NAMES[:2],
    "spec.nodeName": MACHINES,
    "status.phase": ["Pending", "Running"],
    "spec.replicas": [0, 1, 2],
}


class Query:
    """`text` is the query, and `rows()` its rows."""

    def __init__(self, rng, objects, *, one_match=False):
        self.rng, self.objects = rng, objects
        self.namespace = rng.choice([*SPACES, ""])
        self.kinds, self.clauses, self.slots = {}, [], itertools.count()
        texts = []
        for position in range(1 if one_match else rng.choice([1, 1, 2])):
            earlier = dict(self.kinds)
            optional = position > 0 and rng.random() < 0.5
            chains = [self._chain(earlier) for _ in range(rng.choice([1, 1, 2 - position]))]
            conditions = [self._condition() for _ in range(rng.choice([0, 1, 1, 2]))]
            self.clauses.append((optional, chains, conditions))
            written = ", ".join("->".join(map(str, chain)) for chain in chains)
            where = " WHERE " + " AND ".join(c.text for c in conditions) if conditions else ""
            texts.append(f"{'OPTIONAL ' * optional}MATCH {written}{where}")
        self.text = " ".join(texts)

    def _chain(self, earlier, *, in_where=False):
        rng, chain = self.rng, []
        if in_where or (self.kinds and rng.random() < 0.5):
            slot = rng.choice(list(self.kinds))
            chain.append(Pattern(slot, self.kinds[slot], {}, bound=True))
        for _ in range(rng.choice([1, 1, 2, 3 - len(chain)])):
            kind = rng.choice([k for k in KINDS if not chain or (chain[-1].kind, k) in RELATED])
            again = [slot for slot in self.kinds if self.kinds[slot] == kind]
            if chain and again and rng.random() < 0.2:
                chain.append(Pattern(rng.choice(again), kind, {}, bound=True))
                break
            hidden = in_where or (bool(chain) and rng.random() < 0.3)
            slot = f"{'_' * hidden}v{next(self.slots)}"
            chain.append(Pattern(slot, kind, self._properties(kind, earlier), bound=False))
        self.kinds |= {node.slot: node.kind for node in chain if not node.slot.startswith("_")}
        once = len({node.slot for node in chain}) == len(chain)
        return chain[::-1] if once and rng.random() < 0.5 else chain

    def _properties(self, kind, earlier):
        rng = self.rng
        names = {"Node": MACHINES, "Namespace": SPACES}.get(kind, NAMES)
        choices = {"name": names, "app": NAMES[:2]}
        if kind not in CLUSTER_SCOPED:
            choices["namespace"] = [*SPACES, ""]
        given = {key: constant(rng.choice(choices[key])) for key in choices if rng.random() < 0.15}
        if earlier and rng.random() < 0.25:
            key = rng.choice(list(choices))
            path = "metadata.labels.app" if key == "app" else f"metadata.{key}"
            given[key] = field(rng.choice(list(earlier)), path)
        return given

    def _condition(self):
        rng = self.rng
        path = rng.choice(list(FIELDS))
        a, other = (field(rng.choice(list(self.kinds)), path) for _ in range(2))
        b = rng.choice([constant(rng.choice(FIELDS[path])), other])
        uses, form = a.uses | b.uses, rng.randrange(9)
        if form < 2:
            test = Expr(f"{a.text} = {b.text}", lambda r: equal(a.value(r), b.value(r)), uses)
        elif form == 2:
            test = Expr(f"{a.text} <= {b.text}", lambda r: at_most(a.value(r), b.value(r)), uses)
        elif form == 3:
            test = Expr(f"{a.text} = NULL", lambda r: a.value(r) is None, a.uses)
        elif form < 6:
            test = self._exists(self._chain(self.kinds, in_where=True))
        elif form == 6:
            items = rng.sample(FIELDS[path], 2)
            found = Expr("", lambda r: any(equal(a.value(r), item) for item in items))
            test = Expr(f"{a.text} IN {json.dumps(items)}", _unless_null(a, found), a.uses)
        elif form == 7:
            text = f"toString({a.text}) = toString({b.text})"
            test = Expr(text, lambda r: equal(a.value(r), b.value(r)), uses)
        else:
            x, y = self._condition(), self._condition()
            text = f"({x.text} OR {y.text})"
            test = Expr(text, lambda r: _either(x.value(r), y.value(r)), x.uses | y.uses)
        if rng.random() < 0.3:
            return Expr(f"NOT {test.text}", lambda r: negation(test.value(r)), test.uses)
        return test

    def _exists(self, chain):
        bound = frozenset(node.slot for node in chain if node.bound)

        def value(row):
            if any(row[slot] is None for slot in bound):
                return None
            return bool(self._extend(row, chain, None))

        return Expr("->".join(map(str, chain)), value, bound)

    def rows(self, clauses=None):
        rows = [{}]
        for optional, chains, conditions in clauses or self.clauses:
            nodes = [node for chain in chains for node in chain]
            sweeping = set()
            for chain in chains:
                root = chain[_root(chain)]
                if root.kind == "Namespace" and not root.bound and "name" not in root.properties:
                    sweeping.add(root.slot)
            longer = []
            for row in rows:
                found = [row]
                for chain in chains:
                    found = [new for each in found for new in self._extend(each, chain, sweeping)]
                found = [each for each in found if all(c.value(each) for c in conditions)]
                nothing = row | {node.slot: None for node in nodes if not node.bound}
                longer += found or [nothing] * optional
            rows = longer
        return rows

    def sets(self):
        """The objects of each variable, where only connected chains restrict each other."""
        ((_, chains, conditions),) = self.clauses
        ties = [{node.slot for node in chain} for chain in chains] + [c.uses for c in conditions]
        found = {}
        for variable in self.kinds:
            group = {variable}
            for tie in ties * len(ties):
                group |= tie if tie & group else set()
            mine = [chain for chain in chains if chain[0].slot in group]
            rows = self.rows([(False, mine, [c for c in conditions if c.uses & group])])
            found[variable] = sorted({(space(r[variable]) or "", name(r[variable])) for r in rows})
        return found

    def _extend(self, row, chain, sweeping):
        """`sweeping` is None for a pattern in WHERE."""
        rows = [row]
        for position, node in enumerate(chain):
            before = chain[position - 1]
            pool = [o for o in self.objects if o["kind"] == node.kind and _fits(o, node, row)]
            rows = [
                each | {node.slot: o}
                for each in rows
                for o in pool
                if (not node.bound or row.get(node.slot) is o)
                and (not position or RELATED[before.kind, node.kind](each[before.slot], o))
            ]
        return [each for each in rows if self._in_scope(each, chain, sweeping)]

    def _in_scope(self, row, chain, sweeping):
        """Only a root, or a step away from a Node or an unnamed Namespace, has a choice."""
        root = _root(chain)
        start = chain[root]
        for arm in (chain[root:], chain[root::-1]):
            scope = "" if sweeping is None else self.namespace
            if sweeping is not None and (start.bound or "name" in start.properties):
                o = row[start.slot]
                scope = name(o) if start.kind == "Namespace" else scope and (space(o) or scope)
            for before, node in zip([None, *arm], arm, strict=False):
                o, wanted = row[node.slot], ""
                if "namespace" in node.properties:
                    scope = node.properties["namespace"].value(row)
                elif before is None or before.slot in (sweeping or ()):
                    wanted = self.namespace
                elif before.kind == "Node":
                    wanted = scope
                if not node.bound and wanted and space(o) not in (None, wanted):
                    return False
        return True


def _root(chain):
    def rank(node):
        telling = "name" if node.kind == "Namespace" else "namespace"
        return 0 if node.bound else 1 if telling in node.properties else 2

    return min(range(len(chain)), key=lambda position: rank(chain[position]))


def _fits(o, node, row):
    actual = {"name": name(o), "namespace": space(o), "app": at(o, "metadata.labels.app")}
    return all(
        equal(actual[key], value.value(row)) or (key, value.text) == ("namespace", '""')
        for key, value in node.properties.items()
    )


def _unless_null(operand, test):
    return lambda row: None if operand.value(row) is None else test.value(row)


def _either(a, b):
    return True if a or b else None if None in (a, b) else False
