"""Showing what a preview would change."""

from collections.abc import Sequence
from typing import TextIO

from kubewright.cli.output.terminal import Style, has_colour
from kubewright.kube.diffs.objects import diff_lines
from kubewright.model.preview import Difference
from kubewright.model.values.text import printable

_STYLES = {"+": Style.GREEN, "-": Style.RED, "~": Style.YELLOW, "@": Style.CYAN}


def print_differences(differences: Sequence[Difference], stream: TextIO) -> None:
    colour = has_colour(stream)
    for difference in differences:
        for sign, obj in (("---", difference.before), ("+++", difference.after)):
            title = f"{sign} {difference.ref}" + (" (absent)" if obj is None else "")
            print(Style.BOLD.on(printable(title), colour), file=stream)
        for line in diff_lines(difference.before, difference.after, conceal=difference.conceal):
            style = _STYLES.get(line[0])
            print(style.on(line, colour) if style else line, file=stream)
    stream.flush()
