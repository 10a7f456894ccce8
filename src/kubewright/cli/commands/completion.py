"""`kubewright completion`: tab completion of commands and flags."""

from enum import StrEnum
from typing import Annotated

import typer

VARIABLE = "_KUBEWRIGHT_COMPLETE"
"""Set by the scripts when they call back to ask for choices."""


class ShellName(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"
    POWERSHELL = "powershell"


def completion(shell: Annotated[ShellName, typer.Argument(case_sensitive=False)]) -> None:
    """Print a tab completion script for your shell."""
    from typer.completion import get_completion_script  # type: ignore[attr-defined]

    print(get_completion_script(prog_name="kubewright", complete_var=VARIABLE, shell=shell))


def prepare_answers() -> None:
    """Typer does this itself only for programs that take its own completion flags."""
    from typer.completion import completion_init  # type: ignore[attr-defined]

    completion_init()
