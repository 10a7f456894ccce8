"""`kubewright sandbox`: a local control plane that stays between commands."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from kubewright.model.errors import KubewrightError

app = typer.Typer(help="Run a real local control plane to try things on.", no_args_is_help=True)


@app.callback()
def _refuse_dry_run(context: typer.Context) -> None:
    if context.obj.dry_run:
        raise KubewrightError("the sandbox has no dry run")


@app.command()
def up(
    binaries: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Take etcd, kube-apiserver, kube-controller-manager and kubectl from this "
            "folder, and download nothing.",
        ),
    ] = None,
) -> None:
    """Start the sandbox. Use it with: eval "$(kubewright sandbox up)"."""
    from kubewright.sandbox.background import BackgroundSandbox

    sandbox = BackgroundSandbox()
    export = f"export KUBECONFIG={shlex.quote(str(sandbox.kubeconfig))}"
    try:
        state = "is ready" if sandbox.up(binaries) else "is already running"
    except Exception:
        # An `eval` of nothing succeeds, and the commands after it would act on a real cluster.
        typer.echo(f"{export}; false")
        raise
    typer.echo(f"The sandbox {state}. Stop it with `kubewright sandbox down`.", err=True)
    typer.echo(f"A matching kubectl is at {sandbox.kubectl_path}", err=True)
    typer.echo(export)


@app.command()
def down() -> None:
    """Stop the sandbox, and discard everything in it."""
    from kubewright.sandbox.background import BackgroundSandbox

    stopped = BackgroundSandbox().down()
    typer.echo("The sandbox has stopped." if stopped else "No sandbox is running.", err=True)
