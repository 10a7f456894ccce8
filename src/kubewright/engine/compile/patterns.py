"""Turns the chains of a pattern into steps: where each starts, and what each node matches."""

from functools import cached_property

from kubewright.engine.compile.absence import absence_tests
from kubewright.engine.compile.context import UNRESOLVED, CompileContext
from kubewright.engine.compile.edges import EdgePlanner
from kubewright.engine.compile.kinds import resolve_kind
from kubewright.engine.compile.properties import matched_properties
from kubewright.engine.compile.steps import NodeStep, PathSlots
from kubewright.engine.compile.usage import Scope, Usage, ends_of, object_kinds, whole
from kubewright.language import messages as m
from kubewright.language.evaluator import Expression
from kubewright.language.syntax import nodes as s
from kubewright.model.kinds import Kind

_Declared = dict[str, tuple[s.Literal | s.Text, ...]]
"""The kinds that any node of a MATCH gives a variable."""


class PatternPlanner:
    """For one statement. It reads schemas, so it needs `run_paced`."""

    def __init__(self, context: CompileContext, usage: Usage) -> None:
        self.edges = EdgePlanner(context, usage)
        self.kinds = {context.watched_kind} if context.watched_kind else set()
        """Those that any object so far may have."""
        self.namespaces: set[str] = set()
        """Those that nodes give as a literal or a parameter."""
        self._context = context
        self._usage = usage
        self._constants = set(context.tree.constants)
        self._namespace_from: dict[str, NodeStep | None] = {}
        self._named = set(self._constants)
        """The variables whose kinds the statement spells out."""

    @cached_property
    def _absence_tests(self) -> set[s.NodePattern]:
        return absence_tests(self._context.tree)

    def kind(self, written: s.Literal | s.Text) -> Kind:
        self._usage.read(written, {})
        return resolve_kind(written, self._context)

    def kinds_of(self, node: s.NodePattern, scope: Scope) -> tuple[Kind, ...]:
        """Those of a node that is bound already."""
        if not (kinds := object_kinds(scope[node.slot])):
            self._context.report(m.NOT_AN_OBJECT.format(node.slot), node.span)
        return kinds or (UNRESOLVED,)

    def steps(self, chains: list[s.Chain], scope: Scope) -> list[NodeStep]:
        """In the order of matching. It adds the chains' variables to the scope."""
        nodes = [node for chain in chains for node in chain.nodes]
        declared = {node.slot: node.kinds for node in reversed(nodes) if node.kinds}
        steps = [step for chain in chains for step in self._chain(chain, scope, declared)]
        scanning = {step.slot for step in steps if _scans_namespaces(step)}
        for step in steps:
            step.stays_in_namespace = step.near is not None and step.near.slot in scanning
        return steps

    def _chain(self, chain: s.Chain, scope: Scope, declared: _Declared) -> list[NodeStep]:
        root = self._root(chain, scope, declared)
        by_position: dict[int, NodeStep] = {}
        for position in (*range(root, len(chain.nodes)), *range(root - 1, -1, -1)):
            node = chain.nodes[position]
            step = by_position[position] = self._step(node, scope, declared)
            if position != root:
                step.is_rightwards = position > root
                step.near = by_position[position - 1 if step.is_rightwards else position + 1]
                self._edge(step, node, chain.edges[position - step.is_rightwards], chain, scope)
            self._properties(step, node, scope)
            self._bind(step, scope)
        steps = list(by_position.values())
        if chain.variable:
            slots = [node.slot for node in chain.nodes], [edge.slot for edge in chain.edges]
            steps[-1].completes = PathSlots(chain.variable.name, *slots)
            self._bind_ends(chain.variable, steps, scope)
        return steps

    def _root(self, chain: s.Chain, scope: Scope, declared: _Declared) -> int:
        """Where a chain starts decides its namespace: at what is bound, else at what names one."""
        nodes = list(enumerate(chain.nodes))
        typed = [(n, node) for n, node in nodes if node.slot in scope or node.slot in declared]
        inner = {node.slot for node in chain.nodes} - scope.keys()
        if any(node.properties and s.variables_in(node.properties) & inner for _, node in nodes):
            return typed[0][0]

        def rank(node: s.NodePattern) -> int:
            if node.slot in scope:
                return 0
            telling = {
                "name" if kind.resource == "namespaces" else kind.namespaced and "namespace"
                for kind in map(self.kind, declared[node.slot])
            }
            given = matched_properties(node.properties, self._context.report)
            return 1 if any(role in telling for role, _, _ in given) else 2

        return min(typed, key=lambda entry: rank(entry[1]))[0]

    def _step(self, node: s.NodePattern, scope: Scope, declared: _Declared) -> NodeStep:
        bound = node.slot in scope
        written = node.kinds or (() if bound else declared.get(node.slot, ()))
        kinds = tuple(dict.fromkeys(map(self.kind, written)))
        if bound and not kinds:
            kinds = self.kinds_of(node, scope)
        if not bound:
            (self._named.add if kinds else self._named.discard)(node.slot)
        return NodeStep(node.span, node.slot, kinds, bool(node.kinds), bound)

    def _edge(
        self, step: NodeStep, node: s.NodePattern, edge: s.EdgePattern, chain: s.Chain, scope: Scope
    ) -> None:
        assert step.near
        step.near.onward.append(step)
        any_use = not step.kinds and node in self._absence_tests
        named = all(each.names_kind or each.slot in self._named for each in (step, step.near))
        self.edges.link(step, edge, chain, any_use=any_use, named=named)
        step.gives_list = bool(edge.hops)
        if edge.variable or chain.variable:
            step.edge_slot = edge.slot
        if edge.variable:
            self._bind_ends(edge.variable, [step, step.near], scope)

    def _bind_ends(self, variable: s.Identifier, steps: list[NodeStep], scope: Scope) -> None:
        kinds = {kind for step in steps for kind in step.kinds}
        kinds.update(kind for step in steps if step.hops for kind in step.hops.kinds)
        self.kinds |= kinds
        self._context.ends[variable] = kinds
        scope[variable.name] = ends_of(kinds)

    def _properties(self, step: NodeStep, node: s.NodePattern, scope: Scope) -> None:
        report = self._context.report
        known = scope.keys() - {step.edge_slot}
        if node.properties and (early := s.variables_in(node.properties) - known):
            report(m.NOT_MATCHED_YET.format(min(early)), node.properties.span)
        given: set[tuple[str, object]] = set()
        for role, key, value in matched_properties(node.properties, report):
            what = role, (s.constant(key) or key) if role == "label" else None
            if what in given:
                report(m.PROPERTY_TWICE.format(role), key.span)
            given.add(what)
            self._usage.read(key, scope)
            self._usage.read(value, scope)
            given_as = Expression(value)
            if given_as.variables - self._constants or s.reads_objects(value):
                step.varying.add(given_as)
            if role == "label":
                step.labels.append((Expression(key), given_as))
                below = (s.constant(key),) if isinstance(key, s.Literal) else ()
                shared = () if given_as in step.varying else below  # an index files by all labels
                self._usage.need((kind, ("metadata", "labels", *shared)) for kind in step.kinds)
            else:
                setattr(step, role, given_as)
            if role == "namespace" and isinstance(namespace := self._stated(value), str):
                self.namespaces.add(namespace)

    def _stated(self, value: s.Expr) -> object:
        parameters = self._context.parameters
        return parameters.get(value.name) if isinstance(value, s.Parameter) else s.constant(value)

    def _bind(self, step: NodeStep, scope: Scope) -> None:
        self.kinds.update(step.kinds)
        if step.bound:
            step.namespace_from = self._namespace_from.get(step.slot)
        else:
            step.namespace_from = self._namespace_from[step.slot] = (
                step.near.namespace_from if step.near and not step.namespace else step
            )
            scope[step.slot] = whole(step.kinds)


def _scans_namespaces(step: NodeStep) -> bool:
    is_scan = not (step.bound or step.name or step.near)
    return is_scan and any(kind.resource == "namespaces" for kind in step.kinds)
