"""`kubewright export`."""

from typing import Annotated

import typer

from kubewright.cli.options import GlobalFlags, with_options


@with_options
def export(
    options: GlobalFlags,
    files: Annotated[
        list[str],
        typer.Option("--filename", "-f", metavar="FILE", help="Policies; - is stdin. Repeatable."),
    ],
) -> None:
    """Print policies as ValidatingAdmissionPolicies, for a cluster with no operator."""
    import asyncio

    from kubewright.cli.commands.exporting import exported

    print(asyncio.run(exported(files, options.namespace or "default")), end="")
