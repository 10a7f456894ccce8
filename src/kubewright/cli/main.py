"""The `kubewright` and `kubectl-cypher` programs."""

import atexit
import errno
import gc
import os
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from kubewright.cli.commands.completion import VARIABLE, prepare_answers
from kubewright.cli.options import GlobalFlags, with_options
from kubewright.cli.output.streams import OutputError, guard_streams
from kubewright.cli.output.terminal import Interrupted, notes_of, say_error, say_notes
from kubewright.compat.go_flags import GoCommand
from kubewright.model.errors import KubewrightError

FAILED = 2
"""Not 1, which `--fail-if-any` keeps for a match."""
INTERRUPTED = 130
PIPE_CLOSED = 141
_SIGNALLED = 128
_NAMES = ["query", "shell", "run", "web", "check", "plan", "scan", "crds", "demo", "completion"]
_NAMES += ["rbac", "test", "rules", "why", "lsp", "library", "export", "version", "operator"]
_NAMES += ["sandbox"]


@contextmanager
def _exit_codes() -> Iterator[None]:
    try:
        yield
    except KubewrightError as error:
        say_error(error)
        sys.exit(FAILED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Interrupted as stop:
        say_notes(stop)
        sys.exit(_SIGNALLED + stop.signal)
    except OutputError as error:
        # `| head` closes the pipe on purpose, so that is told only if writes are at stake.
        if (notes := notes_of(error)) or not error.is_broken_pipe:
            say_error(". ".join([str(error), *notes]))
        sys.exit(PIPE_CLOSED if error.is_broken_pipe else FAILED)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        say_error(error.strerror)
        sys.exit(FAILED)


def _command(name: str) -> Any:
    """The function with its module's name, or that module's `app` of subcommands."""
    found = vars(import_module(f"kubewright.cli.commands.{name}"))
    holder = typer.Typer(**_SETTINGS)
    if "app" in found:
        holder.add_typer(found["app"], name=name)
    else:
        holder.command(name, cls=GoCommand if name == "run" else None)(found[name])
    return typer.main.get_group(holder).commands[name]


class _LazyCommands(Mapping[str, Any]):
    """Builds a command when it is asked for, since building all would slow every one down."""

    def __getitem__(self, name: str) -> Any:
        if name not in _NAMES:
            raise KeyError(name)
        return _command(name)

    def __iter__(self) -> Iterator[str]:
        return iter(_NAMES)

    def __len__(self) -> int:
        return len(_NAMES)


class _RootGroup(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        settings["commands"] = _LazyCommands()
        super().__init__(**settings)

    def invoke(self, ctx: Any) -> Any:
        with _exit_codes():
            return super().invoke(ctx)


class _PluginCommand(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        with _exit_codes():
            return super().invoke(ctx)


_SETTINGS: dict[str, Any] = {
    "add_completion": False,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,  # it can print local variables, and so credentials
    "context_settings": {"help_option_names": ["--help", "-h"]},
}

app = typer.Typer(cls=_RootGroup, no_args_is_help=True, **_SETTINGS)


@app.callback()
@with_options
def _root(options: GlobalFlags) -> None:
    """Kubernetes automation with graph queries."""


def main() -> None:
    if VARIABLE in os.environ:
        prepare_answers()
    _run(app, "kubewright")


def kubectl_cypher() -> None:
    """`kubectl cypher TEXT` is `kubewright query TEXT`."""
    from kubewright.cli.commands.query import query

    plugin = typer.Typer(**_SETTINGS)
    plugin.command(cls=_PluginCommand, context_settings=_SETTINGS["context_settings"])(query)
    _run(plugin, "kubectl cypher")


def _run(program: typer.Typer, name: str) -> None:
    atexit.register(gc.freeze)  # the system takes the memory back faster than a last collection
    guard_streams()
    try:
        with _exit_codes():  # --help and --version print before any command is invoked
            program(prog_name=name)
    except Exception:
        traceback.print_exc()
        sys.exit(FAILED)
