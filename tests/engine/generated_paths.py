"""Random paths, subqueries and unions, with their rows worked out from a list of all edges.

Each form gives a query's text and its rows. Nothing here is shared with the engine.
"""

from typing import NamedTuple

from tests.engine.generated import (
    KINDS,
    at,
    exposes,
    mounts,
    name,
    protects,
    random_graph,
    space,
)
from tests.harness.offline import reference

STARTS = ["Deployment", "ReplicaSet", "Pod", "Service", "Secret"]


def label(o):
    return f"{o['kind']}/{space(o) or ''}/{name(o)}"


def spelt(variable):
    """What `label` gives, in the query language."""
    return f'{variable}.kind + "/" + coalesce({variable}.namespace, "") + "/" + {variable}.name'


def types_between(a, b):
    owners = at(b, "metadata.ownerReferences") or ()
    kinds = a["kind"], b["kind"]
    # These workloads have no template, so their pods would have no labels.
    labelled = b if b["kind"] == "Pod" else {"metadata": {"namespace": space(b)}}
    is_workload = b["kind"] in ("Pod", "ReplicaSet", "Deployment")
    holds = {
        "OWNS": reference(a) in owners and space(a) in (None, space(b)),
        "SELECTS": (kinds == ("Service", "Pod") and exposes(a, b))
        or (a["kind"] == "PodDisruptionBudget" and is_workload and protects(a, labelled)),
        "REFERENCES": (kinds == ("Pod", "Secret") and mounts(a, b))
        or (kinds == ("Pod", "Node") and at(a, "spec.nodeName") == name(b)),
        "CONTAINS": a["kind"] == "Namespace" and space(b) == name(a),
    }
    return [each for each in holds if holds[each]]


class Graph:
    """With ownership between any kinds, circles too."""

    def __init__(self, rng):
        self.objects = objects = random_graph(rng)
        for owned in rng.sample([each for each in objects if space(each)], 12):
            owner = rng.choice([each for each in objects if space(each) in (None, space(owned))])
            owned["metadata"].setdefault("ownerReferences", []).append(reference(owner))
        self.steps = {label(each): [] for each in objects}
        for a in objects:
            for b in objects:
                for type_ in types_between(a, b):
                    self.steps[label(a)].append((type_, 1, b))
                    self.steps[label(b)].append((type_, -1, a))


class RandomPath(NamedTuple):
    start: str
    types: list
    direction: int
    least: int
    most: int
    ends: list
    is_single: bool

    @classmethod
    def choose(cls, rng, start=None):
        types = rng.sample(["OWNS", "SELECTS", "REFERENCES", "CONTAINS"], rng.choice([0, 1, 1, 2]))
        is_single = bool(types) and rng.random() < 0.25
        least, most = (1, 1) if is_single else (rng.choice([0, 1, 1, 2]), rng.choice([2, 3]))
        ends = rng.sample(KINDS, rng.choice([0, 1, 2]))
        start = start or rng.choice(STARTS)
        return cls(start, types, rng.choice([1, 1, -1, 0]), least, most, ends, is_single)

    def text(self, *, bound=False, variable=""):
        hops = "" if self.is_single else f"*{self.least}..{self.most}"
        edge = f"[{variable}{':' * bool(self.types)}{'|'.join(self.types)}{hops}]"
        arrow = f"{'<' * (self.direction < 0)}-{edge}-{'>' * (self.direction > 0)}"
        start = "(a)" if bound else f"(a:{self.start})"
        return f"{start}{arrow}(b{':' * bool(self.ends)}{'|'.join(self.ends)})"

    def starts(self, graph, namespace):
        return [o for o in graph.objects if o["kind"] == self.start and namespace in ("", space(o))]

    def walks(self, graph, start, namespace, *, each_edge=True):
        """The objects and edge types of each. They keep to `namespace`, unless it is empty."""
        found, pending = [], [([start], [])]
        for nodes, types in pending:
            if len(types) >= self.least and (not self.ends or nodes[-1]["kind"] in self.ends):
                found.append((nodes, types))
            for type_, direction, far in graph.steps[label(nodes[-1])] * (len(types) < self.most):
                fits = type_ in self.types if self.types else type_ != "CONTAINS"
                is_new = self.is_single or all(far is not each for each in nodes)
                in_scope = not namespace or space(far) in (None, namespace)
                if fits and self.direction in (0, direction) and is_new and in_scope:
                    pending.append(([*nodes, far], [*types, type_]))
        if self.is_single and not each_edge:
            return list({label(nodes[-1]): (nodes, types) for nodes, types in found}.values())
        return found

    def pairs(self, graph, namespace, **how):
        return [
            [label(start), label(nodes[-1])]
            for start in self.starts(graph, namespace)
            for nodes, _ in self.walks(graph, start, namespace, **how)
        ]


def every_path(rng, graph, namespace):
    path = RandomPath.choose(rng)
    cells = f"[n IN nodes(p) | {spelt('n')}], [r IN relationships(p) | type(r)]"
    return f"MATCH p = {path.text()} RETURN {cells}", [
        [list(map(label, nodes)), types]
        for start in path.starts(graph, namespace)
        for nodes, types in path.walks(graph, start, namespace)
    ]


def ends(rng, graph, namespace):
    path, distinct = RandomPath.choose(rng), rng.random() < 0.5
    pairs = path.pairs(graph, namespace, each_edge=False)
    text = f"MATCH {path.text()} RETURN {'DISTINCT' * distinct} {spelt('a')}, {spelt('b')}"
    return text, _distinct(pairs) if distinct else pairs


def shortest(rng, graph, namespace):
    path, every = RandomPath.choose(rng)._replace(least=1, is_single=False), rng.random() < 0.5
    rows = []
    for start in path.starts(graph, namespace):
        lengths = {}
        for nodes, types in path.walks(graph, start, namespace):
            lengths.setdefault(label(nodes[-1]), []).append(len(types))
        for end, found in lengths.items():
            rows += [[label(start), end, min(found)]] * (found.count(min(found)) if every else 1)
    function = "allShortestPaths" if every else "shortestPath"
    text = f"MATCH p = {function}({path.text()}) RETURN {spelt('a')}, {spelt('b')}, length(p)"
    return text, rows


def expression(rng, graph, namespace):
    """From a bound variable, it looks in every namespace."""
    path = RandomPath.choose(rng)
    path = path._replace(ends=path.ends or ["Pod"])  # with no kind, mere signs of use would count
    pattern, rows = path.text(bound=True), []
    for start in path.starts(graph, namespace):
        names = [name(nodes[-1]) for nodes, _ in path.walks(graph, start, "", each_edge=False)]
        webs = names.count("web")
        rows.append([label(start), bool(names), bool(webs), len(names), sorted(names), webs])
    cells = [
        spelt("a"),
        pattern.replace("(b", "("),
        f'EXISTS {{ {pattern} WHERE b.name = "web" }}',
        f"COUNT {{ {pattern} }}",
        f"COLLECT {{ MATCH {pattern} RETURN b.name ORDER BY b.name }}",
        f'size([{pattern} WHERE b.name = "web" | b])',
    ]
    return f"MATCH (a:{path.start}) RETURN {', '.join(cells)}", rows


def union(rng, graph, namespace):
    first, keeps_all = RandomPath.choose(rng), rng.random() < 0.5
    paths = [first, RandomPath.choose(rng, first.start)]
    rows = [pair for path in paths for pair in path.pairs(graph, namespace, each_edge=False)]
    between = " UNION ALL " if keeps_all else " UNION "
    if rng.random() < 0.5:
        text = between.join(
            f"MATCH {p.text()} RETURN {spelt('a')} AS x, {spelt('b')} AS y" for p in paths
        )
    else:
        body = between.join(f"MATCH {path.text(bound=True)} RETURN b" for path in paths)
        text = f"MATCH (a:{first.start}) CALL (a) {{ {body} }} RETURN {spelt('a')}, {spelt('b')}"
    return text, rows if keeps_all else _distinct(rows)


def _distinct(rows):
    return list(map(list, set(map(tuple, rows))))


PATH_FORMS = [every_path, ends, shortest, expression, union]
