"""The shell from start to end."""

import asyncio
import os
import signal
import sys
from contextlib import nullcontext
from itertools import takewhile

from kubewright.cli.input.relationships import user_file
from kubewright.cli.options import Format
from kubewright.cli.output.terminal import Interrupted, say, say_error, say_notes
from kubewright.cli.query_runner import QueryRunner
from kubewright.cli.shell.commands import is_exit, run_command
from kubewright.cli.shell.entries import is_command, is_macro_call, may_write, split_entries
from kubewright.cli.shell.macros import BUILT_IN, Macro, expand_call, read_macros
from kubewright.cli.shell.state import Shell
from kubewright.cli.signals import stoppable
from kubewright.engine.compile.compiler import parse
from kubewright.kube.manifests import read_text
from kubewright.language.syntax.statement import Statement
from kubewright.model.errors import KubewrightError


def run_shell(queries: QueryRunner, form: Format) -> None:
    """With no terminal, it runs stdin as a script, and the first error ends it."""
    shell = Shell(queries, form, _user_macros() | read_macros(BUILT_IN))
    # One loop throughout keeps connections open. Ctrl-C cancels only what it is running.
    with asyncio.Runner() as runner:
        try:
            runner.run(queries.source())
            if sys.stdin.isatty():
                _converse(shell, runner)
            else:
                runner.run(_perform(shell, read_text("-")))
        finally:
            runner.run(queries.close())


def _user_macros() -> dict[str, Macro]:
    path = user_file("macros")
    try:
        return read_macros(path) if os.path.exists(path) else {}  # noqa: PTH110
    except KubewrightError as error:
        say(f"warning: your macros are not loaded: {error}")
        return {}


def _converse(shell: Shell, runner: asyncio.Runner) -> None:
    from kubewright.cli.shell.prompt import Prompt

    prompt = Prompt(shell)
    say("End a query with ; to run it. Type help for more, or exit to leave.")
    while not shell.finished:
        try:
            runner.run(_perform(shell, runner.run(prompt.read())))
        except EOFError:
            return
        except KeyboardInterrupt:
            say("\nCancelled.")
        except Interrupted as stop:
            if stop.signal != signal.SIGINT:
                raise
            say("\nCancelled.")
            say_notes(stop)
        except KubewrightError as error:
            say_error(error)


async def _perform(shell: Shell, text: str) -> None:
    """An error skips what follows, which may count on what failed."""
    entries, rest = split_entries(text)
    entries = list(filter(None, [*entries, rest.strip()]))
    writing = [position for position, entry in enumerate(entries) if may_write(entry)]
    if writing and len(entries) > 1:
        await shell.queries.check(_statements_ahead(shell, entries), {})
    async with stoppable() if writing else nullcontext() as tally:
        for position, entry in enumerate(entries):
            if tally:
                tally.check()
                tally.more_follows = position < writing[-1]
            if is_command(entry):
                await run_command(shell, entry)
            else:
                await shell.run_query(_query_of(shell, entry), tally)
            if shell.finished:
                return


def _query_of(shell: Shell, entry: str) -> str:
    return expand_call(entry, shell.macros) if is_macro_call(entry) else entry


def _statements_ahead(shell: Shell, entries: list[str]) -> list[Statement]:
    """Those to check before any runs. With no write before it, a fault can wait for its turn."""
    statements: list[Statement] = []
    for entry in takewhile(lambda entry: not is_exit(entry), entries):
        try:
            statements += [] if is_command(entry) else parse(_query_of(shell, entry))
        except KubewrightError:
            if any(statement.writes for statement in statements):
                raise
            break
    return statements if any(statement.writes for statement in statements) else []
