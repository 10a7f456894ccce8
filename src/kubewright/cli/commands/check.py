"""`kubewright check`."""

from typing import Annotated

import typer

from kubewright.cli.options import GlobalFlags, with_options

FOUND_FAULTS = 1


@with_options
def check(
    options: GlobalFlags,
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Queries, rule manifests or folders of them; - is stdin."
        ),
    ],
) -> None:
    """Check queries and rule manifests, with no cluster."""
    import asyncio

    from kubewright.cli.commands.checking import check_files
    from kubewright.cli.input.relationships import load_custom_relationships

    if not asyncio.run(check_files(files, load_custom_relationships(options.relationships))):
        raise typer.Exit(FOUND_FAULTS)
