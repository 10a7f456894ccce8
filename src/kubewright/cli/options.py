"""The flags that every command takes, before or after its name."""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer


class Format(StrEnum):
    JSON = "json"
    YAML = "yaml"
    TABLE = "table"
    CSV = "csv"
    NAME = "name"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARN = "warn"
    WARNING = "warning"
    ERROR = "error"
    FATAL = "fatal"
    PANIC = "panic"


def version_text() -> str:
    from importlib.metadata import version

    return f"kubewright {version('kubewright')}"


def _print_version(asked: bool) -> None:
    if asked:
        print(version_text())
        raise typer.Exit


def not_empty(value: str | None) -> str | None:
    """An unset shell variable must not send a write to some other namespace or cluster."""
    if value == "":
        raise typer.BadParameter("it is empty")
    return value


@dataclass(frozen=True, slots=True)
class GlobalFlags:
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            metavar="NAME",
            callback=not_empty,
            help="The namespace to work in. Default: the context's, else `default`.",
        ),
    ] = None
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Work in every namespace.")
    ] = False
    context: Annotated[
        str | None,
        typer.Option(
            "--context", metavar="NAME", callback=not_empty, help="The kubeconfig context."
        ),
    ] = None
    kubeconfig: Annotated[
        Path | None, typer.Option("--kubeconfig", metavar="FILE", help="The kubeconfig file.")
    ] = None
    relationships: Annotated[
        Path | None,
        typer.Option(
            "--relationships",
            metavar="FILE",
            help="Your own relationships. Default: ~/.cyphernetes/relationships.yaml.",
        ),
    ] = None
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")
    ] = False
    no_color: Annotated[
        bool, typer.Option("--no-color", help="Print no colours, as NO_COLOR does.")
    ] = False
    loglevel: Annotated[
        LogLevel | None,
        typer.Option(
            "--loglevel",
            "-l",
            metavar="LEVEL",
            case_sensitive=False,
            help="debug lists each API request; info is the default; warn hides notices.",
        ),
    ] = None
    version: Annotated[
        bool,
        typer.Option(
            "--version", "-v", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False


@dataclass(frozen=True, slots=True)
class ImpersonationFlags:
    as_user: Annotated[
        str | None,
        typer.Option(
            "--as",
            metavar="USER",
            callback=not_empty,
            help="Act as this user, or as system:serviceaccount:NAMESPACE:NAME.",
        ),
    ] = None
    as_groups: Annotated[
        list[str] | None,
        typer.Option("--as-group", metavar="GROUP", help="With --as: a group of it. Repeatable."),
    ] = None


FormatFlag = Annotated[
    Format, typer.Option("--format", "-o", case_sensitive=False, help="How to print results.")
]
FromFlag = Annotated[
    list[str] | None,
    typer.Option(
        "--from",
        metavar="PATH",
        help="Read manifests from this file or folder, or - for stdin, and use no cluster. "
        "Repeatable.",
    ),
]
MaxRowsFlag = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Allow a statement this many rows, not a million."),
]


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the global flags. It gets them as its first parameter, a `GlobalFlags`.

    Any other parameter whose type is a dataclass likewise stands for one flag for each field.
    """
    _, *own = inspect.signature(command, eval_str=True).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}

    @wraps(command)
    def run(typer_context: typer.Context, **given: Any) -> None:
        def take(group: type) -> dict[str, Any]:
            return {each.name: given.pop(each.name) for each in fields(group)}

        stated = {name: value for name, value in take(GlobalFlags).items() if value}
        options = typer_context.obj = replace(typer_context.obj or GlobalFlags(), **stated)
        if options.no_color:
            os.environ["NO_COLOR"] = "1"
        grouped = {name: group(**take(group)) for name, group in groups.items()}
        command(options, **grouped, **given)

    only = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter("typer_context", only, annotation=typer.Context)]
    parameters += (each for each in own if each.name not in groups)
    for group in (*groups.values(), GlobalFlags):
        parameters += inspect.signature(group).parameters.values()
    run.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=only) for parameter in parameters]
    )
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
