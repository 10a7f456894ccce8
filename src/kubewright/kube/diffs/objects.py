"""What differs between two states of an object, as lines for people."""

from collections.abc import Iterator
from typing import Any

from kubewright.kube.diffs.lines import unified_hunks
from kubewright.model.documents.yaml_text import to_yaml
from kubewright.model.objects import Obj
from kubewright.model.values.patches import leaves, same
from kubewright.model.values.text import printable


def diff_lines(before: Obj | None, after: Obj | None, *, conceal: bool) -> list[str]:
    """A unified diff of their YAML; with `conceal`, only the paths that change."""
    compare = _changed_paths if conceal else _changed_lines
    return list(map(printable, compare(before, after)))


def _changed_lines(before: Obj | None, after: Obj | None) -> list[str]:
    old, new = (to_yaml(obj).split("\n")[:-1] if obj else [] for obj in (before, after))
    return list(unified_hunks(old, new))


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
