"""Where a Program reads and writes, as narrowly as can be told without running it."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias, assert_never

from kubewright.engine.compile.program import Program, WriteVerb
from kubewright.engine.compile.steps import (
    AssignStep,
    CallStep,
    ClauseStep,
    CompiledClause,
    CreateStep,
    DeleteStep,
    MatchStep,
    NodeStep,
    ProjectStep,
    SubqueryPlan,
    UnwindStep,
    WaitStep,
)
from kubewright.language.evaluator import Expression
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj
from kubewright.model.values.patches import value_at

_OWN_NAMESPACE = re.compile(
    r"""self(\.metadata)?\.namespace|["']?\{\{\s*\$\.metadata\.namespace\s*\}\}["']?"""
)


class Reach(NamedTuple):
    """The objects that a node may stand for."""

    kind: Kind
    namespace: str | None
    """Empty for any. None for the one that the run is in."""
    name: str | None = None


class Access(NamedTuple):
    verb: WriteVerb | Literal["READ"]
    reach: Reach
    is_status: bool = False
    stated: Obj | None = None
    """Of a new object, the values that the statement spells out."""


_Variables: TypeAlias = dict[str, list[Reach] | Access]
"""What each was matched among, or the CREATE or MERGE that made it."""


def accesses_of(program: Program) -> list[Access]:
    """Without the kinds that a path of variable length passes through."""
    return _AccessFinder(program).found


class _AccessFinder:
    def __init__(self, program: Program) -> None:
        self.found = [Access("READ", Reach(kind, "")) for kind in program.looked_up]
        self._program = program
        self._watched = [Reach(program.watched, None)] if program.watched else []
        self._constants: _Variables = {}
        if variable := program.statement.watched_variable:
            self._constants[variable] = self._watched
        self._block(program.clauses, dict(self._constants))

    def _block(self, clauses: Sequence[CompiledClause], variables: _Variables) -> None:
        for clause in clauses:
            before = dict(variables)
            for step in clause.steps:
                self._step(step, variables)
            # The conditions of a WITH see the variables from before it, too.
            seen = {name: each for name, each in before.items() if name not in variables}
            for search in clause.patterns.values():
                self._nodes(search.steps, seen | variables)
            for plan in clause.subqueries.values():
                self._subquery(plan, seen | variables)

    def _subquery(self, plan: SubqueryPlan, variables: _Variables) -> None:
        for block in plan.blocks:
            imported = {name: variables[name] for name in block.imports if name in variables}
            self._block(block.clauses, self._constants | imported)

    def _step(self, step: ClauseStep, variables: _Variables) -> None:
        match step:
            case MatchStep():
                for search in step.searches:
                    self._nodes(search.steps, variables)
            case ProjectStep():
                kept = {
                    each.name: variables[each.variable]
                    for each in step.columns
                    if each.is_variable and each.variable and each.variable in variables
                }
                variables.clear()
                variables |= self._constants | kept
            case CallStep():
                self._subquery(step.subquery, variables)
            case CreateStep():
                self._create(step, variables)
            case AssignStep():
                self._assign(step, variables)
            case DeleteStep():
                verb: WriteVerb = "EVICT" if step.evict else "DELETE"
                self.found += (Access(verb, each) for each in self._written(step, verb, variables))
            case UnwindStep():
                variables.pop(step.slot, None)
            case WaitStep():
                stated = [each for each in self.found if each.verb == "CREATE"]
                self.found += (Access("READ", each.reach) for each in stated)
            case _:
                assert_never(step)

    def _nodes(self, steps: Iterable[NodeStep], variables: _Variables) -> None:
        for step in steps:
            if step.bound and not step.near:
                continue
            namespaces = self._namespaces_of(step, variables)
            name = None if step.hops else step.fixed_name
            reaches = [Reach(kind, each, name) for kind in step.kinds for each in namespaces]
            links = (e for of_near in step.links.values() for by in of_near.values() for e in by)
            between = {
                kind
                for link in links
                if not link.relationship.is_direct
                for kind, _ in link.relationship.reads()
                if kind not in (link.relationship.a, link.relationship.b)
            }
            passed = [Reach(kind, each) for kind in between for each in namespaces]
            self.found += (Access("READ", each) for each in (*reaches, *passed))
            if not step.bound:
                variables[step.slot] = reaches

    def _namespaces_of(self, step: NodeStep, variables: _Variables) -> set[str | None]:
        if step.namespace:
            return {self._namespace(step.namespace)}
        if not step.near:
            return {"" if step.in_condition else None}
        links = (e for of_near in step.links.values() for by in of_near.values() for e in by)
        if step.hops or any(each.relationship.crosses_namespaces for each in links):
            return {""}
        return {_inside(each) for each in _reaches(variables.get(step.near.slot))} or {""}

    def _namespace(self, written: Expression) -> str | None:
        if isinstance(written.literal, str):
            return written.literal
        text, watched = written.span.text, self._program.watched
        is_own = _OWN_NAMESPACE.fullmatch(text) and written.variables <= self._constants.keys()
        return None if is_own and watched and watched.namespaced else ""

    def _create(self, step: CreateStep, variables: _Variables) -> None:
        namespace: str | None = None
        if step.namespace:
            namespace = self._namespace(step.namespace)
        elif step.beside:
            beside = {_inside(each) for each in _reaches(variables.get(step.beside.span.text))}
            namespace = beside.pop() if len(beside) == 1 else ""
        reach = Reach(step.kind, namespace, step.fixed_name)
        made = variables[step.slot] = Access(
            "MERGE" if step.merge else "CREATE", reach, stated=step.spelt_out
        )
        self.found.append(made)
        if "status" in step.spelt_out:
            self.found.append(Access("SET", reach, is_status=True))

    def _assign(self, step: AssignStep, variables: _Variables) -> None:
        target, verb = variables.get(step.target.span.text), step.verb
        top = step.path[0] if step.path and target else None
        for reach in self._written(step, verb, variables):
            parts = {top == "status"} if isinstance(top, str) else self._parts_written(reach.kind)
            if isinstance(target, Access):  # it goes out with the new object
                parts -= {False}
                if step.path[:2] == ["metadata", "annotations"] and step.value:
                    annotations = value_at(target.stated, ("metadata", "annotations")) or {}
                    annotations |= dict.fromkeys(step.path[2:3], step.value.literal)
                    target = target._replace(stated={"metadata": {"annotations": annotations}})
                    self.found.append(target)
            self.found += (Access(verb, reach, is_status) for is_status in sorted(parts))

    def _parts_written(self, kind: Kind) -> set[bool]:
        """Whether it is the status, for a write whose path does not say."""
        through = self._program.written_parts.get(kind)
        return {path[0] == "status" for path in through} if through else {False, True}

    def _written(
        self, step: AssignStep | DeleteStep, verb: WriteVerb, variables: _Variables
    ) -> list[Reach]:
        """A variable that no node has bound may hold any object that was read."""
        kinds = {each.kind for each in self._program.writes if each.verb == verb}
        known = _reaches(variables.get(step.target.span.text))
        read = (each.reach for each in self.found if each.verb == "READ")
        return [each for each in known or (*self._watched, *read) if each.kind in kinds]


def _reaches(variable: list[Reach] | Access | None) -> list[Reach]:
    return [variable.reach] if isinstance(variable, Access) else variable or []


def _inside(reach: Reach) -> str | None:
    """The namespace of what is related to these objects."""
    if reach.kind.namespaced:
        return reach.namespace
    return reach.name or "" if reach.kind.resource == "namespaces" else ""
