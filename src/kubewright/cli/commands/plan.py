"""`kubewright plan`."""

from typing import Annotated

import typer

from kubewright.cli.options import FromFlag, GlobalFlags, MaxRowsFlag, with_options

WOULD_FAIL = 1


def _events() -> list[str]:
    from kubewright.operators.dynamic.api import QUERY_FIELDS

    return list(QUERY_FIELDS)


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
        str | None,
        typer.Option(
            metavar="FIELD",
            autocompletion=_events,
            help="A query field such as onUpdate, as if its event had happened to every object.",
        ),
    ] = None,
    sources: FromFlag = None,
    max_rows: MaxRowsFlag = None,
) -> None:
    """Show what a rule would change now, as a diff. Writes nothing."""
    import asyncio

    from kubewright.cli.commands.planning import print_plans

    if not asyncio.run(print_plans(options, files, sources, event, max_rows)):
        raise typer.Exit(WOULD_FAIL)
