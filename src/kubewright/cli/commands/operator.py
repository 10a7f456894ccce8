"""`kubewright operator deploy`, `remove`, `disarm` and `create`."""

from typing import Annotated, Any

import typer

from kubewright.cli.install.names import NAMESPACE, operator_names
from kubewright.cli.options import GlobalFlags, not_empty, with_options
from kubewright.model.errors import KubewrightError

_LIST_PODS = "MATCH (p:Pod) RETURN p.metadata.name;"

app = typer.Typer(no_args_is_help=True, help="Deploy or remove the operator, or start a rule.")


def _text(*names: str, metavar: str, meaning: str) -> Any:
    return typer.Option(*names, metavar=metavar, callback=not_empty, help=meaning)


def _query(event: str) -> Any:
    meaning = f"What to run on each {event}."
    return _text(f"--on-{event}", f"-{event[0]}", metavar="QUERY", meaning=meaning)


def _home(options: GlobalFlags) -> str:
    if options.all_namespaces:
        raise KubewrightError("the operator is in one namespace; name it with -n, not -A")
    return options.namespace or NAMESPACE


@app.command()
@with_options
def deploy(
    options: GlobalFlags,
    kinds: Annotated[
        list[str],
        typer.Option(
            "--kind", "-k", metavar="KIND", help="A kind that rules may read and write. Repeatable."
        ),
    ],
    image: Annotated[
        str | None, _text(metavar="NAME", meaning="Default: the one that `make images` builds.")
    ] = None,
) -> None:
    """Install the CRDs and the operator, in cyphernetes-system unless -n says otherwise."""
    from kubewright.cli.install import workload
    from kubewright.cli.install.installer import run_installer

    spellings = [part.strip() for kind in kinds for part in kind.split(",")]
    namespace = _home(options)
    run_installer(
        options, lambda installer: workload.deploy(installer, namespace, spellings, image)
    )


@app.command()
@with_options
def remove(
    options: GlobalFlags,
    helm_release: Annotated[
        str | None,
        _text(metavar="NAME", meaning="Stop this release's operator, and leave the rest to Helm."),
    ] = None,
    helm_revision: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="For the chart's hook: act only if Helm is uninstalling."
        ),
    ] = None,
    operators: Annotated[
        str, typer.Option(metavar="NAMES", help="Which to remove, with commas.")
    ] = "dynamic",
) -> None:
    """Remove the operator and release its finalizers. CRDs, rules and their progress stay."""
    from kubewright.cli.install import workload
    from kubewright.cli.install.installer import Installer, run_installer

    if helm_revision and not helm_release:
        raise KubewrightError("--helm-revision needs --helm-release")
    namespace, names = _home(options), operator_names(operators)

    async def remove_each(installer: Installer) -> None:
        for name in names:
            await workload.remove(installer, name, namespace, helm_release, helm_revision)

    run_installer(options, remove_each)


@app.command()
@with_options
def disarm(options: GlobalFlags) -> None:
    """Remove the webhooks and generated policies, so that no rule refuses a write."""
    from kubewright.cli.install.installer import Installer, run_installer
    from kubewright.cli.output.terminal import say
    from kubewright.operators.dynamic import uninstall

    async def remove_webhooks(installer: Installer) -> None:
        if not await uninstall.disarm(installer):
            say("There is no webhook or generated policy.")
        elif not installer.dry_run:
            say("An operator that runs registers them again. To stop one policy, suspend it.")

    run_installer(options, remove_webhooks)


@app.command()
@with_options
def create(
    options: GlobalFlags,
    name: Annotated[str, typer.Argument(callback=not_empty)],
    on_create: Annotated[str | None, _query("create")] = None,
    on_update: Annotated[str | None, _query("update")] = None,
    on_delete: Annotated[str | None, _query("delete")] = None,
) -> None:
    """Print a rule that watches pods, to edit and apply."""
    from kubewright.model.documents.yaml_text import to_yaml
    from kubewright.operators.dynamic.api import RULES

    events = {"onCreate": on_create, "onUpdate": on_update, "onDelete": on_delete}
    queries = {event: query for event, query in events.items() if query}
    namespace = options.namespace or "default"
    rule = {
        "apiVersion": RULES.api_version,
        "kind": RULES.name,
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"resourceKind": "pods"}
        | ({} if options.all_namespaces else {"namespace": namespace})
        | ({"dryRun": True} if options.dry_run else {})
        | (queries or dict.fromkeys(events, _LIST_PODS)),
    }
    print(to_yaml(rule), end="")
