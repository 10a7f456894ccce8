"""EXPLAIN: what a statement would do, and the API calls that it would make."""

from collections.abc import Iterator

from kubewright.engine.compile.steps import (
    AssignStep,
    CompiledClause,
    CreateStep,
    DeleteStep,
    MatchStep,
    NodeStep,
    Search,
)
from kubewright.engine.execute.decision import Decision
from kubewright.engine.execute.results import Result
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj
from kubewright.model.reader import Selection


def explain(decision: Decision) -> Result:
    """It only asks `decision` which reads it would make. Nothing is read or written."""
    program = decision.program
    known_reads: dict[NodeStep, list[Selection]] = {}
    for step, selection in decision.tables.known_reads():
        known_reads.setdefault(step, []).append(selection)

    def searching(search: Search) -> Iterator[Obj]:
        for step in search.steps:
            if step.bound and not step.near:
                yield _entry(f"start from {step.span.text}")
            else:
                calls = [_call(selection) for selection in known_reads.get(step, ())]
                if not calls and len(step.kinds) == 1:
                    calls = [f"GET {_path(step.kinds[0], '{namespace}')}, as rows need it"]
                paths = {
                    ".".join(p) or "*" for k in step.kinds for p in program.fields_of(k).paths()
                }
                yield _entry(_action(step), calls, sorted(paths))
            yield from (_entry(f"filter {check.span.text}") for check in step.checks)
        for condition in search.last_checks:
            yield _entry(f"filter {condition.span.text}")

    entries: list[Obj] = []
    for clause in program.all_clauses:
        searches = [clause.patterns[offset] for offset in sorted(clause.patterns)]
        if clause.steps and isinstance(match := clause.steps[0], MatchStep):
            searches[:0] = match.searches
        else:
            text = " ".join(clause.span.text.split()) or "RETURN the rows of all parts"
            entries.append(_entry(text, _writes(clause)))
        entries += (entry for each in searches for entry in searching(each))
    for kind in program.looked_up:
        calls = [f"GET {_path(kind, '{namespace}')}, as rows need it"]
        fields = sorted(".".join(path) for path in program.fields_of(kind).paths())
        entries.append(_entry(f"look up {kind.plural} for a function", calls, fields))
    rows = [[e["step"], "\n".join(e["calls"]), ", ".join(e["fields"])] for e in entries]
    return Result({"plan": entries}, ["step", "calls", "fields"], rows)


def _entry(step: str, calls: list[str] | None = None, fields: list[str] | None = None) -> Obj:
    return {"step": step, "calls": calls or [], "fields": fields or []}


def _action(step: NodeStep) -> str:
    node = step.span.text
    if step.near and (hops := step.hops):
        types = " or ".join(sorted(hops.edge.types)) or "any"
        way = {1: "forwards", -1: "backwards", 0: "both ways"}[hops.edge.direction]
        paths = "shortest paths" if hops.shortest else "paths"
        return (
            f"join {node} to {step.near.span.text} by {paths} of {hops.least} to {hops.most} "
            f"{types} edges, {way}, reading each kind on the way"
        )
    if step.near:
        links = (link for each in step.links.values() for found in each.values() for link in found)
        names = list(dict.fromkeys(link.relationship.name for link in links))
        how = ", ".join(names) if len(step.kinds) == 1 else "every relationship"
        return f"join {node} to {step.near.span.text} through indexes on {how}"
    if step.joins:
        fields = " or ".join(own.text for each in step.joins for own, _ in each.equalities)
        return f"join {node} through an index on {fields}"
    return f"{'look up' if step.name else 'scan'} {node}"


def _path(kind: Kind, namespace: str) -> str:
    prefix = f"/apis/{kind.api_version}" if kind.group else f"/api/{kind.version}"
    within = f"/namespaces/{namespace}" if namespace and kind.namespaced else ""
    return f"{prefix}{within}/{kind.plural}"


def _call(selection: Selection) -> str:
    kind, name = selection.kind, selection.name
    path = _path(kind, selection.namespace)
    if name is not None and (selection.namespace or not kind.namespaced):
        return f"GET {path}/{name}"
    fields = [*selection.where, *([("metadata.name", name)] if name is not None else [])]
    options = {
        "labelSelector": selection.labels.query(),
        "fieldSelector": ",".join(f"{key}={value}" for key, value in fields),
    }
    query = "&".join(f"{key}={value}" for key, value in options.items() if value)
    return f"GET {path}?{query}" if query else f"GET {path}"


def _writes(clause: CompiledClause) -> list[str]:
    if clause.steps and isinstance(step := clause.steps[0], AssignStep | DeleteStep):
        if isinstance(step, DeleteStep) and step.evict:
            return ["POST /api/v1/namespaces/{namespace}/pods/{name}/eviction, for each pod"]
        return [f"{'PATCH' if isinstance(step, AssignStep) else 'DELETE'} each object once"]
    return [
        f"{'PATCH' if each.merge else 'POST'} {_path(each.kind, '{namespace}')}, for each object"
        for each in clause.steps
        if isinstance(each, CreateStep)
    ]
