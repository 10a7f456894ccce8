"""`kubewright rbac`."""

from typing import Annotated

import typer

from kubewright.cli.options import GlobalFlags, with_options


@with_options
def rbac(
    options: GlobalFlags,
    files: Annotated[
        list[str],
        typer.Option(
            "--filename",
            "-f",
            metavar="FILE",
            help="Rules, and the CRDs that they use; - is stdin. Repeatable.",
        ),
    ],
) -> None:
    """Print the ServiceAccount, roles and bindings that rules need. Needs no cluster."""
    import asyncio

    from kubewright.cli.commands.granting import rbac_for

    print(asyncio.run(rbac_for(options, files)), end="")
