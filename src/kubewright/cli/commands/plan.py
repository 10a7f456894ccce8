"""`kubewright plan`."""

from enum import StrEnum
from typing import Annotated

import typer

from kubewright.cli.options import FromFlag, GlobalFlags, MaxRowsFlag, with_options

WOULD_FAIL = 1


class Event(StrEnum):
    CREATE = "onCreate"
    UPDATE = "onUpdate"
    DELETE = "onDelete"
    SCHEDULE = "onSchedule"


@with_options
def plan(
    options: GlobalFlags,
    files: Annotated[
        list[str],
        typer.Option(
            "--filename", "-f", metavar="FILE", help="Rule manifests; - is stdin. Repeatable."
        ),
    ],
    event: Annotated[
        Event | None,
        typer.Option(case_sensitive=False, help="As if this had just happened to every object."),
    ] = None,
    sources: FromFlag = None,
    max_rows: MaxRowsFlag = None,
) -> None:
    """Show what a rule would change now, as a diff. Writes nothing."""
    import asyncio

    from kubewright.cli.commands.planning import print_plans

    if not asyncio.run(print_plans(options, files, sources, event and event.value, max_rows)):
        raise typer.Exit(WOULD_FAIL)
