"""`kubewright lsp`."""

from typing import Annotated

import typer

from kubewright.cli.options import GlobalFlags, with_options


@with_options
def lsp(
    options: GlobalFlags,
    stdio: Annotated[bool, typer.Option("--stdio", help="It is implied.")] = True,
) -> None:
    """Serve diagnostics, completion and hover to an editor. Needs no cluster."""
    from kubewright.cli.input.relationships import load_custom_relationships
    from kubewright.cli.lsp.server import serve

    serve(load_custom_relationships(options.relationships))
