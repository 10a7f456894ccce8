"""`kubewright plan`."""

from typing import Annotated

import typer

from kubewright.cli.options import FromFlag, GlobalFlags, MaxRowsFlag, with_options
from kubewright.model.errors import KubewrightError

WOULD_FAIL = 1


def _events() -> list[str]:
    from kubewright.operators.dynamic.api import QUERY_FIELDS

    return list(QUERY_FIELDS)


@with_options
def plan(
    options: GlobalFlags,
    files: Annotated[
        list[str] | None,
        typer.Option(
            "--filename", "-f", metavar="FILE", help="Rule manifests; - is stdin. Repeatable."
        ),
    ] = None,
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
    take_over: Annotated[
        bool,
        typer.Option(
            "--take-over", help="Show what replacing Cyphernetes, eevee or Kaniop would do."
        ),
    ] = False,
) -> None:
    """Show what a rule would change now, as a diff. Writes nothing."""
    import asyncio

    if take_over:
        if files or sources or event:
            raise KubewrightError("--take-over reads the cluster; leave out -f, --from and --event")
        from kubewright.cli.commands.taking_over import print_take_over

        planning = print_take_over(options, max_rows)
    elif files:
        from kubewright.cli.commands.planning import print_plans

        planning = print_plans(options, files, sources, event, max_rows)
    else:
        raise KubewrightError("give rules with -f, or --take-over")
    if not asyncio.run(planning):
        raise typer.Exit(WOULD_FAIL)
