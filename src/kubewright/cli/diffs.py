"""Showing what a preview would change."""

from collections.abc import Iterator, Sequence
from difflib import unified_diff
from typing import Any, TextIO

from kubewright.cli.terminal import Style, has_colour, printable
from kubewright.cli.yaml_text import to_yaml
from kubewright.graph.preview import Difference
from kubewright.model.objects import Obj
from kubewright.model.patches import leaves, same

_STYLES = {"+": Style.GREEN, "-": Style.RED, "~": Style.YELLOW, "@": Style.CYAN}


def print_differences(differences: Sequence[Difference], stream: TextIO) -> None:
    """A unified diff of each object's YAML; for a concealed one, only the paths that change."""
    colour = has_colour(stream)
    for difference in differences:
        for sign, obj in (("---", difference.before), ("+++", difference.after)):
            title = f"{sign} {difference.ref}" + (" (absent)" if obj is None else "")
            print(Style.BOLD.on(printable(title), colour), file=stream)
        compare = _changed_paths if difference.conceal else _changed_lines
        for line in map(printable, compare(difference.before, difference.after)):
            style = _STYLES.get(line[0])
            print(style.on(line, colour) if style else line, file=stream)
    stream.flush()


def _changed_lines(before: Obj | None, after: Obj | None) -> list[str]:
    old, new = (to_yaml(obj).split("\n")[:-1] if obj else [] for obj in (before, after))
    return list(unified_diff(old, new, lineterm=""))[2:]


def _changed_paths(before: Obj | None, after: Obj | None) -> Iterator[str]:
    old, new = _by_path(before), _by_path(after)
    yield "@@ values are hidden @@"
    for path in sorted(old | new):
        if path not in old or path not in new:
            yield f"{'+' if path in new else '-'} {path}"
        elif not same(old[path], new[path]):
            yield f"~ {path}"


def _by_path(obj: Obj | None) -> dict[str, Any]:
    return {
        ".".join(key.replace(".", "\\.") for key in path): value
        for path, value in (leaves(obj) if obj else ())
    }
