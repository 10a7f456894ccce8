"""`{{$.path}}`: a JSONPath into a rule's watched object. Its value is data, never query text."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from kubewright.language.values.basic import BadValue, as_number
from kubewright.language.values.comparisons import COMPARISONS, compile_regex
from kubewright.language.values.times import StatementTime
from kubewright.model.limits.pacing import pace

TEMPLATE = re.compile(r"\{\{[ \t]*\$(?:[^{}\n]|\{[^{}\n]*+\})*+\}\}")

_QUOTED = r"""'[^']*'|"[^"]*\""""
_STEP = re.compile(
    rf"""\.(?P<name>(?:[\w/-]|\\\.)+)
      | \.?\[\s*(?:(?P<key>{_QUOTED}) | (?P<index>-?\d{{1,9}}))\s*\]
      | (?P<each>\.\* | \[\*\])
      | \[(?P<start>-?\d{{1,9}})?:(?P<stop>-?\d{{1,9}})?\]
      | \[(?P<indexes>-?\d{{1,9}}(?:\s*,\s*-?\d{{1,9}})+)\]
      | \[\?\((?P<filter>(?:{_QUOTED}|(?!\)\]).)++)\)\]""",
    re.VERBOSE,
)
_TEST = re.compile(
    rf"""\s*@(?P<path>(?:[\w./-]|\\\.|\[(?:{_QUOTED}|-?\d+)\])*+)\s*+
      (?:(?P<operator>==|!=|<=|>=|<|>|=~)\s*+(?P<value>{_QUOTED}|/.*?/i?|[\w.+-]+))?
      \s*+(?P<joiner>&&|\|\||\Z)""",
    re.VERBOSE,
)

_Select = Callable[[Any], Iterable[Any]]


class TemplateStep(NamedTuple):
    """How one step is written, for checking it against a schema."""

    form: Literal["field", "key", "element", "member"]
    """`.a`; `['a']`; an index or slice; `*` or a filter, which also take a map's values."""
    name: str
    start: int
    end: int
    """Offsets in the template's text. A field starts at its dot."""
    tests: tuple["TemplatePath", ...] = ()
    """The `@` paths of a filter."""


class TemplatePath(Struct, frozen=True):
    """A parsed JSONPath."""

    keys: tuple[str, ...]
    """The map keys that lead to everything that it reads."""
    steps: tuple[_Select, ...]
    many: bool
    """Whether it asks for a list, even if only one value matches."""
    written: tuple[TemplateStep, ...]

    def read(self, root: Any) -> Any:
        """None if nothing is there."""
        found = [root]
        for step in self.steps:
            pace()
            found = [value for each in found for value in step(each) if value is not None]
        if not found:
            return None
        return found if self.many or len(found) > 1 else found[0]


def parse_template(text: str) -> TemplatePath:
    """`text` is all of `{{$...}}`. Raises BadValue."""
    return _parse_steps(text[2:-2].strip()[1:], text.index("$") + 1)


def _parse_steps(text: str, offset: int) -> TemplatePath:
    written: list[TemplateStep] = []
    keys: list[str] = []
    steps: list[_Select] = []
    many = filtered = False
    position = 0
    while position < len(text):
        found = _STEP.match(text, position)
        if not found:
            raise BadValue("this part of the template is not a JSONPath", text[position:])
        position = found.end()
        step = TemplateStep("element", "", offset + found.start(), offset + position)
        if found["name"] or found["key"]:
            key = found["key"][1:-1] if found["key"] else found["name"].replace("\\.", ".")
            steps.append(_member(key))
            step = step._replace(form="key" if found["key"] else "field", name=key)
            if not filtered:
                keys.append(key)
        elif found["index"] or found["indexes"]:
            steps.append(_at([int(n) for n in (found["index"] or found["indexes"]).split(",")]))
            many |= bool(found["indexes"])
        elif found["filter"]:
            select, tests = _filter(found["filter"], offset + found.start("filter"))
            steps.append(select)
            step = step._replace(form="member", tests=tests)
            filtered = True
        elif found["each"]:
            steps.append(_elements)
            step = step._replace(form="member")
            many = filtered = True
        else:
            steps.append(_slice(*(int(n) if n else None for n in found.group("start", "stop"))))
            many = True
        written.append(step)
    return TemplatePath(tuple(keys), tuple(steps), many, tuple(written))


def _elements(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _member(key: str) -> _Select:
    def select(value: Any) -> Iterable[Any]:
        maps = value if isinstance(value, list) else [value]
        return [each.get(key) for each in maps if isinstance(each, dict)]

    return select


def _at(indexes: list[int]) -> _Select:
    def select(value: Any) -> Iterable[Any]:
        size = len(value) if isinstance(value, list) else 0
        return [value[index] for index in indexes if -size <= index < size]

    return select


def _slice(*bounds: int | None) -> _Select:
    return lambda value: value[slice(*bounds)] if isinstance(value, list) else ()


def _filter(text: str, offset: int) -> tuple[_Select, tuple[TemplatePath, ...]]:
    paths = []
    alternatives: list[list[Callable[[Any], bool]]] = [[]]
    position = 0
    while True:
        found = _TEST.match(text, position)
        if not found:
            raise BadValue("a template's filter looks like @.name == 'web', not", text[position:])
        paths.append(_parse_steps(found["path"], offset + found.start("path")))
        alternatives[-1].append(_test(paths[-1], found))
        position = found.end()
        if found["joiner"] == "||":
            alternatives.append([])
        elif not found["joiner"]:
            break

    def passes(each: Any) -> bool:
        return any(all(test(each) for test in tests) for tests in alternatives)

    return lambda value: filter(passes, _elements(value)), tuple(paths)


def _test(path: TemplatePath, found: re.Match[str]) -> Callable[[Any], bool]:
    if not found["operator"]:
        return lambda each: path.read(each) is not None
    wanted = _literal(found["value"])
    if found["operator"] == "=~":
        compile_regex(str(wanted))
    compare = COMPARISONS[found["operator"].replace("==", "=")]
    return lambda each: compare(path.read(each), wanted, StatementTime(0)) is True


def _literal(text: str) -> Any:
    if text[0] in "'\"":
        return text[1:-1]
    if text[0] == "/":
        return "(?i)" + text[1:-2] if text.endswith("i") else text[1:-1]
    number = as_number(text)
    return (
        {"true": True, "false": False, "null": None}.get(text, text) if number is None else number
    )
