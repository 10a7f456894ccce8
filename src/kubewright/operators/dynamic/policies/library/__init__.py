"""The policies that ship with Kubewright. Each set is a file here."""

from collections.abc import Iterable
from importlib.resources import files

from kubewright.model.errors import KubewrightError, did_you_mean

SETS = ("pod-security-baseline", "pod-security-restricted", "references", "access", "hygiene")
DEFAULT = "default"
SET_LABEL = "kubewright.dev/library"
ONLY_FOR_FILES = "kubewright.dev/only-for-files"
"""An annotation on a rule that can find nothing in a cluster."""
_STANDS_FOR = {DEFAULT: (SETS[0], *SETS[2:]), SETS[1]: SETS[:2]}


def sets_in(names: Iterable[str]) -> list[str]:
    found: list[str] = []
    for written in names:
        if (name := written.strip().lower()) not in (*SETS, DEFAULT):
            hint = did_you_mean(name, SETS) or f"; it has {', '.join(SETS)}"
            raise KubewrightError(f"the library has no {written}{hint}")
        found += _STANDS_FOR.get(name, [name])
    return list(dict.fromkeys(found))


def text_of(name: str) -> str:
    return files(__name__).joinpath(f"{name}.yaml").read_text("utf-8")
