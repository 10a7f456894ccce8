"""`kubewright test`."""

from pathlib import Path
from typing import Annotated

import typer

from kubewright.cli.options import GlobalFlags, with_options

CASE_FAILED = 1


@with_options
def test(
    options: GlobalFlags,
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Case files, or folders with *.test.yaml files."),
    ],
    sandbox: Annotated[
        bool, typer.Option("--sandbox", help="Run on a real, local control plane.")
    ] = False,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")
    ] = None,
) -> None:
    """Run rules through cases written in YAML. Needs no cluster."""
    import asyncio

    from kubewright.cli.commands.testing import print_results

    if not asyncio.run(print_results(options, paths, junit, on_sandbox=sandbox)):
        raise typer.Exit(CASE_FAILED)
