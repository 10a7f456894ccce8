"""`kubewright why`."""

from enum import StrEnum
from typing import Annotated

import typer

from kubewright.cli.options import GlobalFlags, with_options


class WhyFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


@with_options
def why(
    options: GlobalFlags,
    named: Annotated[
        str, typer.Argument(metavar="KIND/NAME", help="The object, such as deployment/web.")
    ],
    form: Annotated[
        WhyFormat, typer.Option("--format", "-o", case_sensitive=False, help="How to print it.")
    ] = WhyFormat.TEXT,
) -> None:
    """Tell which rules watch, own or changed an object, and what keeps one from acting."""
    import asyncio

    from kubewright.cli.commands.explaining import print_explanation

    asyncio.run(print_explanation(options, named, form))
