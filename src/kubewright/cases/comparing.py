"""Compares what a case expects with what is there, and words the difference."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from kubewright.cases.steps import CaseFailure, ExpectedFinding
from kubewright.kube.diffs.objects import diff_lines
from kubewright.model.objects import Obj, Ref
from kubewright.model.values.patches import same, without_nulls

E = TypeVar("E")
A = TypeVar("A")

_HEADER = ["--- expected", "+++ found"]


def check_object(ref: Ref, expected: Obj, actual: Obj) -> None:
    wanted, found = without_nulls(expected), without_nulls(_part_of(actual, expected))
    if not same(wanted, found):
        lines = diff_lines(wanted, found, conceal=False)
        raise CaseFailure("\n".join([f"{ref} differs", *_HEADER, *lines]))


def _part_of(actual: Any, expected: Any, key: str = "") -> Any:
    """As much as `expected` speaks of. Conditions go by their type, and other lists by place."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {name: _part_of(actual.get(name), below, name) for name, below in expected.items()}
    if actual is None and isinstance(expected, dict) and expected:
        return _part_of({}, expected)  # a server leaves out a map whose last key has gone
    if not (isinstance(actual, list) and isinstance(expected, list)):
        return actual
    if key == "conditions" and all(isinstance(each, dict) for each in (*actual, *expected)):
        by_type = {each.get("type"): each for each in actual}
        actual = [by_type[each.get("type")] for each in expected if each.get("type") in by_type]
    return [*map(_part_of, actual, expected), *actual[len(expected) :]]


def check_findings(expected: Sequence[ExpectedFinding], actual: Sequence[ExpectedFinding]) -> None:
    def fits(wanted: ExpectedFinding, found: ExpectedFinding) -> bool:
        is_rules = wanted.rule in ("", found.rule)
        return wanted.about == found.about and is_rules and wanted.message in found.message

    def line(finding: ExpectedFinding) -> str:
        return ": ".join(filter(None, (str(finding.about), finding.rule, finding.message)))

    _check_all("findings", expected, actual, fits, line, line)


def check_notified(expected: Sequence[str], actual: Sequence[str]) -> None:
    _check_all("notifications", expected, actual, lambda part, text: part in text, str, repr)


def _check_all(
    what: str,
    expected: Sequence[E],
    actual: Sequence[A],
    fits: Callable[[E, A], bool],
    wanted_line: Callable[[E], str],
    found_line: Callable[[A], str],
) -> None:
    """Each must fit one of its own, in any order, and none may be left over."""
    partners: dict[int, int] = {}

    def pair(wanted: int, tried: set[int]) -> bool:
        """A vague one gives way to a later one that fits nothing else."""
        for found in range(len(actual)):
            if found not in tried and fits(expected[wanted], actual[found]):
                tried.add(found)
                if found not in partners or pair(partners[found], tried):
                    partners[found] = wanted
                    return True
        return False

    unmet = [wanted_line(each) for n, each in enumerate(expected) if not pair(n, set())]
    extra = sorted(found_line(each) for n, each in enumerate(actual) if n not in partners)
    if unmet or extra:
        lines = [*(f"-{each}" for each in unmet), *(f"+{each}" for each in extra)]
        raise CaseFailure("\n".join([f"the {what} differ", *_HEADER, *lines]))
