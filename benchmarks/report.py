"""Rows as Markdown tables and as a chart."""

import statistics
from collections.abc import Iterator, Sequence
from html import escape

from benchmarks.results import BASELINE, OURS, Row

_WIDTH, _LABELS, _BARS, _LINE = 760, 180, 330, 20


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _spread(values: Sequence[float]) -> str:
    low, middle, high = map(_number, (min(values), statistics.median(values), max(values)))
    return middle if low == high else f"{middle} ({low} to {high})"


def table(row: Row) -> str:
    units = list(next(iter(row.samples.values())))
    lines = [f"### {row.title}", "", f"| | Runs | {' | '.join(units)} |"]
    lines.append("|---" * (len(units) + 2) + "|")
    for name, samples in row.samples.items():
        label = f"{name} ({row.notes[name]})" if name in row.notes else name
        cells = " | ".join(_spread(samples[unit]) for unit in units)
        lines.append(f"| {label} | {len(samples[units[0]])} | {cells} |")
    lines.append("")
    for target in row.targets:
        bound = f"{'at most' if target.at_most else 'at least'} {target.bound:g}"
        verdict = "Met" if target.holds else "**Missed**"
        lines.append(f"- {verdict}: {_number(target.value)} {target.what} (target: {bound}).")
    return "\n".join(lines) + "\n"


def chart(rows: Sequence[Row]) -> str:
    """The rows that have a peer, each on its own scale from zero."""
    compared = [
        row for row in rows if not all(name.startswith((OURS, BASELINE)) for name in row.samples)
    ]
    lines = [line for row in compared for line in _panel(row)]
    height = _LINE * (len(lines) + 1)
    placed = (
        f'<g transform="translate(12 {_LINE * number})">{line}</g>\n'
        for number, line in enumerate(lines, 1)
        if line
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">\n'
        f'<rect width="100%" height="100%" fill="white"/>\n{"".join(placed)}</svg>\n'
    )


def _panel(row: Row) -> Iterator[str]:
    unit = next(iter(row.samples[OURS]))
    better = "more" if unit == "a second" else "less"
    yield f'<text><tspan font-weight="bold">{escape(row.title)}</tspan> ({better} is better)</text>'
    longest = max(row.median(name, unit) for name in row.samples)
    for name in row.samples:
        value = row.median(name, unit)
        length = max(1, round(_BARS * value / longest))
        colour = "#0969da" if name == OURS else "#afb8c1"
        note = f", {row.notes[name]}" if name in row.notes else ""
        yield (
            f"<text>{escape(name)}</text>"
            f'<rect x="{_LABELS}" y="-12" width="{length}" height="15" fill="{colour}"/>'
            f'<text x="{_LABELS + length + 6}">{_number(value)} {unit}{note}</text>'
        )
    yield ""
