"""`kubewright query`."""

from typing import Annotated

import typer

from kubewright.cli import collect_rarely
from kubewright.cli.options import (
    Format,
    FormatFlag,
    FromFlag,
    GlobalFlags,
    ImpersonationFlags,
    MaxRowsFlag,
    with_options,
)
from kubewright.model.errors import KubewrightError

MATCHED = 1


@with_options
def query(
    options: GlobalFlags,
    acting_as: ImpersonationFlags,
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
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Print the result again whenever it changes.")
    ] = False,
) -> None:
    """Run a query against a cluster, or against manifest files."""
    if not watch:
        collect_rarely()
    import asyncio

    from kubewright.cli.input.parameters import parse_parameters
    from kubewright.cli.output.formats import Printer
    from kubewright.cli.query_runner import QueryRunner
    from kubewright.engine.compile.compiler import parse

    if acting_as.as_groups and not (acting_as.as_user and all(acting_as.as_groups)):
        raise KubewrightError("--as-group needs the name of a group, and --as")
    if sources and (acting_as.as_user or watch):
        raise KubewrightError("--as and --watch need a cluster, and --from reads files")
    if watch and fail_if_any:
        raise KubewrightError("--watch never ends, so --fail-if-any would never answer")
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
            queries.acting_as, queries.graph = acting_as, form is Format.NAME
            printer = Printer(form, raw=raw, watching=watch)
            if watch:
                from kubewright.cli import watching

                await watching.watch(queries, statements, parameters, printer)
                return False
            return await queries.run(statements, parameters, printer.print)

    if asyncio.run(run()) and fail_if_any:
        raise typer.Exit(MATCHED)
