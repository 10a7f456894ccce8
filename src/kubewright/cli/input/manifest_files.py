"""Reads manifests for a command, and says which of a folder's files were left out."""

from collections import Counter
from collections.abc import Sequence

from kubewright.cli.output.terminal import Style, say
from kubewright.kube import manifests as files
from kubewright.kube.manifests.folders import Skipped

_NAMED = 3


def read_manifests(paths: Sequence[str]) -> list[files.Manifest]:
    return files.read_manifests(paths, _report)


def _report(skipped: list[Skipped]) -> None:
    count = len(skipped)
    what = (
        "1 file that is not a manifest" if count == 1 else f"{count:,} files that are not manifests"
    )
    more = f" and {count - _NAMED:,} more" if count > _NAMED else ""
    say(f"Skipped {what}: {', '.join(str(each.path) for each in skipped[:_NAMED])}{more}")
    for renderer, inputs in Counter(each.renderer for each in skipped if each.renderer).items():
        say(f"warning: `{renderer}` renders {inputs:,} of them; pipe its output in", Style.YELLOW)
