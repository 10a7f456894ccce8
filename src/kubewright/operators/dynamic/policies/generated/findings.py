"""What `rows.py` and `admission.py` do with rows, in CEL: findings, and the refusal made of them.

A statement's findings are one string, with a line for each. Tabs part its severity, message, path
and properties, and carriage returns part the properties' names and values.
"""

from collections.abc import Iterable, Mapping

from kubewright.engine.compile.cel.operands import NOTHING, Operand
from kubewright.engine.compile.cel.statements import CelRow
from kubewright.engine.compile.cel.text import (
    Untranslatable,
    checked,
    concatenated,
    either_of,
    quoted,
)
from kubewright.engine.compile.program import Program
from kubewright.model.findings import Severity
from kubewright.model.values.text import printable
from kubewright.operators.dynamic.policies import rows

_CONTROLS = [each for each in map(chr, range(0x2100)) if printable(each) != each]
_ANY_CONTROL = quoted(r"[\x00-\x1f\x7f-\x9f\x{2028}-\x{202e}\x{2066}-\x{2069}]")
ESCAPES = "{" + ", ".join(f"{quoted(c)}: {quoted(printable(c))}" for c in _CONTROLS) + "}"


def lines_of(program: Program, found: Iterable[CelRow], default: Severity) -> list[str]:
    return [concatenated(row.steps, _line(program, row.cells, default)) for row in found]


def _line(program: Program, cells: Mapping[str, Operand], default: Severity) -> str:
    hidden, cells = rows.hidden_columns(program), dict(cells)

    def text(name: str, before: str = "", if_null: str = "") -> str:
        value = cells.pop(name, NOTHING)
        shown = quoted(rows.HIDDEN) if name in hidden else _on_one_line(value)
        shown = f"{quoted(before)} + {shown}" if before else shown
        return either_of(value.present, shown, quoted(printable(if_null)))

    severity = cells.pop("severity", NOTHING)
    if severity.type != "null" and not (severity.type == "string" and severity.literal):
        raise Untranslatable("a computed severity may be none of the five")
    if "message" in hidden:
        del cells["message"]
        message = quoted(printable(program.statement.outline("message", rows.HIDDEN)))
    else:
        message = text("message", if_null=program.statement.outline("message", "null"))
    parts = [quoted(f"{(severity.literal or default).lower()}\t"), message, r'"\t"', text("path")]
    if len(cells) > rows.MOST_PROPERTIES:
        raise Untranslatable("it has too many columns")
    properties = [text(name, f"\r{printable(name)}\r") for name in list(cells)]
    return " + ".join(each for each in (*parts, r'"\t"', *properties, r'"\n"') if each != '""')


def _on_one_line(value: Operand) -> str:
    if isinstance(value.literal, str):
        return quoted(printable(value.literal))
    escapes = "".join(f".replace({quoted(c)}, {quoted(printable(c))})" for c in "\n\r\t")
    return value.printed() + escapes


def joined(lines: Iterable[str]) -> str:
    return checked(" + ".join(lines) or '""')


def _clipped(text: str, longest: int) -> str:
    return f'(size({text}) > {longest} ? {text}.substring(0, {longest - 3}) + "..." : {text})'


def parsed(texts: str, path_prefix: str = "") -> str:
    """For each of a list of those strings, its findings, each with an `id` and its `text`."""
    most = rows.LONGEST_MESSAGE + 1
    cut = f"(size(t) > {most} ? t.substring(0, {most}) : t)"
    spelt = f'{cut}.split("").map(c, variables.escapes[?c].orValue(c)).join()'
    shown = f"t.matches({_ANY_CONTROL}) ? {spelt} : t"
    pieces = f'line.split("\\t").map(part, part.split("\\r").map(t, {shown}))'
    message = _clipped("p[1][0]", rows.LONGEST_MESSAGE)
    path, each = (_clipped(text, rows.LONGEST_PROPERTY) for text in ("p[2][0]", "t"))
    tokens = quoted(r"\[\d+\]|.")
    unindexed = f'{path}.findAll({tokens}).map(t, size(t) > 1 ? "[]" : t).join()'
    identity = f'([{message}, {unindexed}] + p[3].map(t, {each})).join("\\t")'
    if path_prefix:
        path = f'(p[2][0].matches("^(spec|metadata)") ? {path_prefix} : "") + {path}'
    text = f'{message} + " (" + p[0][0] + (p[2][0] == "" ? "" : ", " + {path}) + ")"'
    lines = 'found.split("\\n").filter(line, line != "")'
    finding = f'{{"id": {identity}, "text": {text}}}'
    return f"{texts}.map(found, {lines}.map(line, {pieces}).map(p, {finding}))"


def beyond(found: str, had: str) -> str:
    """Those of which there are more than there were."""
    now, before = (f"size({each}.filter(g, g.id == f.id))" for each in (found, had))
    return f"{found}.filter(f, {now} > {before})"


def listed(findings: str) -> str:
    """As `first_texts` lists them. Kubernetes 1.31 cannot sort, so this counts what is less."""
    less = f"size({findings}.filter(g, g.text < f.text))"
    ranked = f'{findings}.map(f, {{"text": dyn(f.text), "less": dyn({less})}})'
    places = f"{list(range(rows.MOST_SHOWN))}.filter(n, n < size(ranked))"
    nth = "ranked.filter(f, f.less <= n).map(f, string(f.text)).max()"
    more = f"size(ranked) - {rows.MOST_SHOWN}"
    rest = f'({more} > 0 ? "; and " + string({more}) + " more" : "")'
    return f'[{ranked}].map(ranked, {places}.map(n, {nth}).join("; ") + {rest})[0]'
