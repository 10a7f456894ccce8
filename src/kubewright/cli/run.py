"""`kubewright run`."""

from typing import Annotated

import typer

from kubewright.cli.options import MaxRowsFlag, Options, with_options


@with_options
def run(
    options: Options,
    health_probe_bind_address: Annotated[str, typer.Option(metavar="ADDRESS")] = ":8081",
    metrics_bind_address: Annotated[str, typer.Option(metavar="ADDRESS")] = "0",
    metrics_secure: Annotated[bool, typer.Option()] = True,
    max_rows: MaxRowsFlag = None,
) -> None:
    """Run the operator."""
    import asyncio
    from functools import partial

    from kubewright.cli.relationships import load_custom_rules
    from kubewright.graph.decision import MAX_ROWS
    from kubewright.kube.config import load_config
    from kubewright.operators.dynamic.operator import dynamic_operator
    from kubewright.operators.dynamic.settings import Settings
    from kubewright.runtime import process
    from kubewright.runtime.logs import configure_logging

    configure_logging("info", json=False)
    settings = Settings(
        relationships=load_custom_rules(options.relationships), max_rows=max_rows or MAX_ROWS
    )
    serving = process.Options(
        health_probe_bind_address=health_probe_bind_address,
        metrics_bind_address=metrics_bind_address,
        metrics_secure=metrics_secure,
    )
    config = load_config(options.kubeconfig, options.context)
    asyncio.run(process.serve([partial(dynamic_operator, settings=settings)], config, serving))
