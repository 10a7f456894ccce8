"""`kubewright crds`."""

from typing import Annotated

import typer

from kubewright.cli.install.names import operator_names
from kubewright.cli.options import GlobalFlags, with_options


@with_options
def crds(
    options: GlobalFlags,
    operators: Annotated[
        str, typer.Option(metavar="NAMES", help="Whose, with commas.")
    ] = "dynamic,eevee,kanidm",
    pascal_case: Annotated[
        bool, typer.Option("--pascal-case", help="Name eevee's kinds BotModule, not botmodule.")
    ] = False,
    install: Annotated[
        bool,
        typer.Option(
            "--install",
            help="Apply them, and wait until they are served. An installed CRD keeps its kind.",
        ),
    ] = False,
) -> None:
    """Print or install the CRDs and admission policies."""
    from kubewright.cli.install import definitions
    from kubewright.cli.install.installer import run_installer
    from kubewright.model.documents.yaml_text import to_yaml

    wanted = definitions.definitions(operator_names(operators), pascal_case=pascal_case)
    if install:
        run_installer(options, lambda installer: definitions.install(installer, wanted))
    else:
        print("---\n".join(map(to_yaml, wanted)), end="")
