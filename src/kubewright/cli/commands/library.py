"""`kubewright library`."""

from enum import StrEnum
from typing import Annotated

import typer

from kubewright.cli.options import GlobalFlags, with_options


class Enforcement(StrEnum):
    AUDIT = "Audit"
    WARN = "Warn"
    DENY = "Deny"


@with_options
def library(
    options: GlobalFlags,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Sets to print as manifests.")
    ] = None,
    enforcement: Annotated[
        Enforcement | None,
        typer.Option(case_sensitive=False, help="For each policy. The default is Audit."),
    ] = None,
) -> None:
    """List the policies that ship with Kubewright, or print some to apply."""
    import asyncio

    from kubewright.cli.commands.library_sets import listing, manifests_to_apply

    if names:
        print(asyncio.run(manifests_to_apply(names, options.namespace, enforcement)), end="")
    else:
        print(listing(), end="")
