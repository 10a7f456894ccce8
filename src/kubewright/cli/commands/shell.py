"""`kubewright shell`: queries, macros and commands at a prompt."""

from kubewright.cli.options import (
    Format,
    FormatFlag,
    FromFlag,
    GlobalFlags,
    MaxRowsFlag,
    with_options,
)
from kubewright.model.errors import KubewrightError


@with_options
def shell(
    options: GlobalFlags,
    form: FormatFlag = Format.JSON,
    sources: FromFlag = None,
    max_rows: MaxRowsFlag = None,
) -> None:
    """Type queries at a prompt, with completion, history and macros."""
    from kubewright.cli.query_runner import QueryRunner
    from kubewright.cli.shell.loop import run_shell

    if "-" in (sources or ()):
        raise KubewrightError("the shell reads its queries from stdin; give --from a file")
    run_shell(QueryRunner(options, sources, max_rows), form)
