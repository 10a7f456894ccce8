"""`kubewright scan`."""

from enum import StrEnum
from typing import Annotated

import typer

from kubewright.cli import collect_rarely
from kubewright.cli.options import FromFlag, GlobalFlags, MaxRowsFlag, with_options


class ScanFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    SARIF = "sarif"
    JUNIT = "junit"


class FailOn(StrEnum):
    ANY = "any"
    INFO = "info"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"


@with_options
def scan(
    options: GlobalFlags,
    files: Annotated[
        list[str] | None,
        typer.Option(
            "--filename",
            "-f",
            metavar="FILE",
            help="Policies; - is stdin. Repeatable. Default: those in what is scanned.",
        ),
    ] = None,
    sets: Annotated[
        list[str] | None,
        typer.Option("--library", metavar="NAME", help="A set of the library's. Repeatable."),
    ] = None,
    sources: FromFlag = None,
    form: Annotated[
        ScanFormat,
        typer.Option("--format", "-o", case_sensitive=False, help="How to print findings."),
    ] = ScanFormat.TABLE,
    fail_on: Annotated[
        FailOn | None,
        typer.Option(
            case_sensitive=False,
            help="Also exit 1 for a finding this severe or worse, whatever its enforcement.",
        ),
    ] = None,
    max_rows: MaxRowsFlag = None,
) -> None:
    """Judge manifests, or the cluster, by policies. Writes nothing."""
    collect_rarely()
    import asyncio

    from kubewright.cli.commands.scanning import print_scan

    least = FailOn.INFO if fail_on is FailOn.ANY else fail_on
    scanning = print_scan(options, files or (), sets or (), sources, form, least, max_rows)
    raise typer.Exit(asyncio.run(scanning))
