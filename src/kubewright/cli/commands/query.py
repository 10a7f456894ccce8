"""`kubewright query`."""

import gc
from typing import Annotated

import typer

from kubewright.cli.options import (
    Format,
    FormatFlag,
    FromFlag,
    GlobalFlags,
    MaxRowsFlag,
    with_options,
)
from kubewright.model.errors import KubewrightError

MATCHED = 1
_OBJECTS_PER_COLLECTION = 200_000
"""A small query ends before the first."""


@with_options
def query(
    options: GlobalFlags,
    text: Annotated[
        str,
        typer.Argument(metavar="TEXT", help="Statements separated by `;`, or - to read stdin."),
    ],
    form: FormatFlag = Format.JSON,
    raw: Annotated[
        bool, typer.Option("--raw-output", "-r", help="Print results without colour.")
    ] = False,
    param: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE",
            help="The value of $NAME. JSON such as 3, true or [1, 2] has that type; anything "
            "else, also 007 and 1.10, is a string. Repeatable.",
        ),
    ] = None,
    param_string: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Like --param, but always a string."),
    ] = None,
    sources: FromFlag = None,
    fail_if_any: Annotated[
        bool, typer.Option("--fail-if-any", help="Exit 1 if anything matches. Errors exit 2.")
    ] = False,
    max_rows: MaxRowsFlag = None,
) -> None:
    """Run a query against a cluster, or against manifest files."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    import asyncio

    from kubewright.cli.input.parameters import parse_parameters
    from kubewright.cli.output.formats import Printer
    from kubewright.cli.query_runner import QueryRunner
    from kubewright.engine.compile.compiler import parse

    parameters = parse_parameters(param or (), param_string or ())
    if text == "-":
        from kubewright.kube.manifests import read_text

        if "-" in (sources or ()):
            raise KubewrightError("stdin can hold the query or the manifests, but not both")
        text = read_text("-")
    statements = parse(text)
    if fail_if_any and not statements:
        raise KubewrightError("the query is empty, so --fail-if-any would check nothing")

    async def run() -> bool:
        async with QueryRunner(options, sources, max_rows) as queries:
            queries.require_namespaces = fail_if_any  # or a typo would pass the check
            return await queries.run(statements, parameters, Printer(form, raw=raw).print)

    if asyncio.run(run()) and fail_if_any:
        raise typer.Exit(MATCHED)
