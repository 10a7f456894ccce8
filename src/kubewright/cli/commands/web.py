"""`kubewright web`."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from kubewright.cli.options import GlobalFlags, not_empty, with_options
from kubewright.cli.output.terminal import Style, say

if TYPE_CHECKING:
    from kubewright.kube.api.client import Client


@with_options
def web(
    options: GlobalFlags,
    port: Annotated[
        int,
        typer.Option(
            "--port",
            "-p",
            min=0,
            max=65535,
            metavar="N",
            help="The first of ten ports to try; 0 for any free one.",
        ),
    ] = 8080,
    address: Annotated[
        str,
        typer.Option(
            metavar="HOST",
            callback=not_empty,
            help="Where to listen. Any but a loopback address needs KUBEWRIGHT_WEB_TOKEN.",
        ),
    ] = "127.0.0.1",
    read_only: Annotated[bool, typer.Option("--read-only", help="Refuse every write.")] = False,
) -> None:
    """Serve the console: queries, their graphs, and your rules, in a browser."""
    import asyncio

    asyncio.run(_serve(options, address.strip("[]"), port, read_only))


async def _serve(options: GlobalFlags, host: str, port: int, read_only: bool) -> None:
    import asyncio

    from kubewright.cli.query_runner import QueryRunner
    from kubewright.cli.signals import stoppable
    from kubewright.kube.network.proxies import is_loopback
    from kubewright.runtime.telemetry.logs import configure_logging
    from kubewright.web.console import Console
    from kubewright.web.server import serving

    async def connect(context: str | None) -> "Client":
        client = (await queries.source(context)).client
        assert client
        return client

    configure_logging("warning", json=False, colours=not options.no_color)
    token = os.environ.get("KUBEWRIGHT_WEB_TOKEN")
    # SIGTERM unwinds as Ctrl-C does, so that a write in progress logs how far it got.
    async with stoppable(), QueryRunner(options, None, None) as queries:
        home = await queries.source()
        console = Console(connect, home.namespace, queries.custom, options.dry_run, read_only)
        async with console, serving(console, host, port, token) as link:
            say(f"The console for context {home.name} is ready. Ctrl-C stops it.")
            if token is None:
                say("Paste this link into your browser. Whoever has it acts with your credentials.")
            if not is_loopback(host):
                say("warning: this is plain HTTP, so put TLS in front of it", Style.YELLOW)
            print(link, flush=True)
            await asyncio.Event().wait()
