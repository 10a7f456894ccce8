"""Translates an expression. `language/evaluator.py` says what each form means."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from kubewright.engine.compile.cel.comparisons import compared
from kubewright.engine.compile.cel.functions import calculated, called, containers_in, list_of
from kubewright.engine.compile.cel.operands import (
    NOTHING,
    Answers,
    Elements,
    Nesting,
    Operand,
    decided,
    first_of,
    from_answers,
    literal,
    record,
)
from kubewright.engine.compile.cel.text import (
    TRUE,
    Untranslatable,
    all_of,
    any_of,
    counted,
    exists,
    negated,
    quoted,
)
from kubewright.language.syntax import nodes as s
from kubewright.language.values.basic import Wildcard
from kubewright.model.limits.pacing import pace
from kubewright.model.workloads import pod_spec_path


class CelScope(NamedTuple):
    variables: Mapping[str, Operand]
    nesting: Nesting = Nesting()

    def within(self, elements: Elements, name: str = "") -> "CelScope":
        variables = {**self.variables, name: elements.item} if name else self.variables
        return self._replace(variables=variables, nesting=elements.nesting)

    def condition(self, node: s.Expr | None) -> Answers:
        return self.value(node).condition() if node else decided(TRUE)

    def value(self, node: s.Expr) -> Operand:
        pace()
        match node:
            case s.Literal():
                return literal(node.value)
            case s.Identifier():
                return self.variables[node.name]
            case s.ListOf():
                return list_of(list(map(self.value, node.items)))
            case s.MapOf() if all(isinstance(key, s.Literal) for key, _ in node.entries):
                return _map({s.constant(key): self.value(value) for key, value in node.entries})
            case s.Path():
                return self._path(node)
            case s.Arithmetic():
                result = self.value(node.first)
                for symbol, operand in node.rest:
                    result = calculated(symbol, result, self.value(operand))
                return result
            case s.Call():
                return self._call(node)
            case s.Case():
                return self._case(node)
            case s.Comprehension(quantifier=None):
                return self._comprehension(node)
            case s.Not() | s.And() | s.Or() | s.Compare() | s.IsNull() | s.Comprehension():
                return from_answers(self._answers(node))
        raise Untranslatable(f"CEL has nothing that is the same as {_shown(node)}")

    def _answers(
        self, node: s.Not | s.And | s.Or | s.Compare | s.IsNull | s.Comprehension
    ) -> Answers:
        match node:
            case s.Not():
                return self.condition(node.operand).inverted()
            case s.And() | s.Or():
                true, false = zip(*map(self.condition, node.operands), strict=True)
                if isinstance(node, s.And):
                    return Answers(all_of(*true), any_of(*false))
                return Answers(any_of(*true), all_of(*false))
            case s.IsNull():
                test = (lambda text: text) if node.negated else negated
                return decided(self._any(node.operand, lambda _, value: test(value.present)))
            case s.Compare():
                return self._in(node) if node.operator == "IN" else self._compare(node)
            case s.Comprehension():
                return self._quantified(node)

    def _steps(self, value: Operand, steps: tuple[s.Step, ...]) -> Operand:
        """None of them is `[*]`."""
        for step in steps:
            assert not isinstance(step, Wildcard)
            value = value.get(literal(step) if isinstance(step, str | int) else self.value(step))
        return value

    def _spread(self, value: Operand, steps: tuple[s.Step, ...], at: Nesting) -> list[Elements]:
        """One value, maybe null, for each element that `[*]` reaches."""
        if Wildcard.EACH not in steps:
            return [Elements((), self._steps(value, steps), at)]
        star = steps.index(Wildcard.EACH)
        return [
            inner.after(each.steps)
            for each in self._steps(value, steps[:star]).elements(at)
            for inner in self._spread(each.item, steps[star + 1 :], each.nesting)
        ]

    def _path(self, node: s.Path) -> Operand:
        base = self.value(node.base)
        if not node.spreads:
            return self._steps(base, node.steps)

        def parts(at: Nesting) -> list[Elements]:
            return [each.where(each.item.present) for each in self._spread(base, node.steps, at)]

        first = self._steps(base, node.steps[: node.steps.index(Wildcard.EACH)])
        return Operand("array", guards=(first.present,), parts=parts, is_ordered=first.is_ordered)

    def _any(self, node: s.Expr, test: Callable[["CelScope", Operand], str]) -> str:
        """Whether the test holds for the value, or for any element of a `[*]`."""
        if not (isinstance(node, s.Path) and node.spreads):
            return test(self, self.value(node))
        found = self._spread(self.value(node.base), node.steps, self.nesting)
        return any_of(*(exists(each.steps, test(self.within(each), each.item)) for each in found))

    def _compare(self, node: s.Compare) -> Answers:
        single = [each for each in (node.left, node.right) if not _spreads(each)]
        if len(single) == 2:
            return compared(node.operator, self.value(node.left), self.value(node.right))

        def with_any(scope: CelScope, a: Operand) -> str:
            return scope._any(node.right, lambda _, b: compared(node.operator, a, b).true)

        true = self._any(node.left, with_any)
        return Answers(true, all_of(*(self.value(each).present for each in single), negated(true)))

    def _in(self, node: s.Compare) -> Answers:
        items = self.value(node.right)
        texts = (
            [s.constant(e) for e in node.right.items] if isinstance(node.right, s.ListOf) else []
        )

        def within(scope: CelScope, value: Operand) -> Answers:
            if value.type == "string" and texts and all(type(each) is str for each in texts):
                listed = f"({value.text} in [{', '.join(map(quoted, texts))}])"
                return decided(listed).given(value.present)
            return _any_element(items, scope.nesting, lambda e: compared("=", value, e.item))

        if not _spreads(node.left):
            return within(self, self.value(node.left))
        true = self._any(node.left, lambda scope, value: within(scope, value).true)
        return decided(true).given(items.present)

    def _quantified(self, node: s.Comprehension) -> Answers:
        items = self.value(node.source)

        def passes(each: Elements) -> Answers:
            return self.within(each, node.variable).condition(node.where)

        if node.quantifier == "all":
            return _any_element(items, self.nesting, lambda e: passes(e).inverted()).inverted()
        some = _any_element(items, self.nesting, passes)
        if node.quantifier != "single":
            return some if node.quantifier == "any" else some.inverted()
        found = items.elements(self.nesting)
        count = " + ".join(
            [counted(each.where(passes(each).true).steps) for each in found] or ["0"]
        )
        unknown = any_of(*(exists(each.steps, negated(any_of(*passes(each)))) for each in found))
        return Answers(
            all_of(f"({count} == 1)", negated(unknown)), any_of(f"({count} > 1)", some.false)
        )

    def _comprehension(self, node: s.Comprehension) -> Operand:
        items = self.value(node.source)

        def kept(each: Elements) -> Elements:
            scope = self.within(each, node.variable)
            item = scope.value(node.result) if node.result else each.item
            return each.where(scope.condition(node.where).true)._replace(item=item)

        def parts(at: Nesting) -> list[Elements]:
            return list(map(kept, items.elements(at)))

        parts(self.nesting)  # what the engine would evaluate must be safe, even if nothing reads it
        return Operand("array", guards=(items.present,), parts=parts, is_ordered=items.is_ordered)

    def _case(self, node: s.Case) -> Operand:
        def holds(when: s.Expr) -> str:
            if node.subject:
                return compared("=", self.value(node.subject), self.value(when)).true
            return self.condition(when).true

        otherwise = self.value(node.otherwise) if node.otherwise else NOTHING
        choices = [(holds(when), self.value(then)) for when, then in node.branches]
        return first_of([*choices, (TRUE, otherwise)])

    def _call(self, node: s.Call) -> Operand:
        name, arguments = node.function.name, list(map(self.value, node.arguments))
        if name not in ("containers", "podSpec"):
            return called(name, arguments, self.nesting)
        if not (kind := arguments[0].kind):
            raise Untranslatable(f"{name}() is translated only for a whole object")
        spec = self._steps(arguments[0], pod_spec_path(kind))
        if name == "podSpec":
            return spec
        return replace(containers_in(spec), guards=(arguments[0].present,))


def _any_element(items: Operand, at: Nesting, test: Callable[[Elements], Answers]) -> Answers:
    """True if it is for one element, and false if it is for all."""
    found = [(each.steps, test(each)) for each in items.elements(at)]
    true = any_of(*(exists(steps, answers.true) for steps, answers in found))
    open_ = any_of(*(exists(steps, negated(answers.false)) for steps, answers in found))
    return Answers(true, all_of(items.present, negated(open_)))


def _map(entries: dict[str, Operand]) -> Operand:
    def find(key: Operand) -> Operand:
        if key.literal is not None:
            return entries.get(key.literal, NOTHING)
        return first_of([(compared("=", key, literal(k)).true, v) for k, v in entries.items()])

    return record(find)


def _spreads(node: s.Expr) -> bool:
    return isinstance(node, s.Path) and node.spreads


def _shown(node: s.Syntax) -> str:
    text = " ".join(node.span.text.split())
    return text if len(text) <= 40 else f"{text[:37]}..."
