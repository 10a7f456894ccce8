"""The shell's backslash commands."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from kubewright.cli.options import Format
from kubewright.cli.output.formats import table
from kubewright.cli.output.terminal import has_colour, is_terminal, say
from kubewright.cli.shell.state import Shell
from kubewright.engine.relationships.builtin import lives_in
from kubewright.engine.relationships.links import Relationship
from kubewright.engine.relationships.registry import Relationships
from kubewright.model.errors import KubewrightError, did_you_mean
from kubewright.model.limits.pacing import run_paced


class Command(NamedTuple):
    spellings: str
    description: str
    run: Callable[..., Awaitable[None]]
    argument: str = ""


def _print_table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    print(table(columns, rows, has_colour(sys.stdout)), end="", flush=True)


def _toggle(spellings: str, what: str, setting: str) -> Command:
    async def flip(shell: Shell) -> None:
        holder, _, name = setting.rpartition(".")
        turned_on = not attrgetter(setting)(shell)
        setattr(getattr(shell, holder) if holder else shell, name, turned_on)
        say(f"{what.capitalize()}: {'on' if turned_on else 'off'}")

    return Command(spellings, f"Turn {what} on or off", flip)


async def _help(shell: Shell) -> None:
    print("End a query with ; and press Enter. Tab completes. Ctrl-C cancels. Ctrl-D leaves.\n")
    print("  MATCH (d:Deployment)->(s:Service) RETURN d.name, s.spec.clusterIP;\n")
    rows = [[f"{', '.join(c.spellings.split())} {c.argument}", c.description] for c in _COMMANDS]
    _print_table(["Command", "Does"], [*rows, [":NAME ARGUMENT...", "Run a macro"]])


async def _exit(shell: Shell) -> None:
    shell.finished = True


async def _clear(shell: Shell) -> None:
    if is_terminal(sys.stdout):
        print("\x1b[2J\x1b[H", end="", flush=True)


async def _namespace(shell: Shell, name: str = "all") -> None:
    shell.queries.namespace = "" if name.lower() == "all" else name
    say(f"Namespace: {name}")


async def _format(shell: Shell, name: str) -> None:
    if name.lower() not in list(Format):
        raise KubewrightError(f"a format is one of {', '.join(Format)}")
    shell.form = Format(name.lower())
    say(f"Format: {shell.form}")


async def _layout(shell: Shell) -> None:
    shell.left_to_right = not shell.left_to_right
    say(f"Graph layout: {'left to right' if shell.left_to_right else 'top to bottom'}")


async def _list_macros(shell: Shell) -> None:
    macros = sorted(shell.macros.items())
    _print_table(["Macro", "Does"], [[macro.usage, macro.description] for _, macro in macros])


async def _rules(shell: Shell) -> list[Relationship]:
    reader = (await shell.queries.source()).fresh_reader()
    catalog = await reader.catalog()
    rules = await run_paced(Relationships(catalog, reader, shell.queries.custom).all_declared)
    namespaces = catalog.resolve("core.namespaces")
    return rules + [lives_in(kind, namespaces) for kind in catalog if kind.namespaced]


async def _list_rules(shell: Shell) -> None:
    _print_table(["Rule"], [[name] for name in sorted({rule.name for rule in await _rules(shell)})])


async def _describe_rule(shell: Shell, name: str) -> None:
    rules = await _rules(shell)
    rows = [
        [rule.a.resource, rule.b.resource, field]
        for rule in rules
        if rule.name.lower() == name.lower()
        for field in [f"{kind}.{'.'.join(keys)}" for kind, keys in rule.reads()]
        or ["metadata.namespace"]
    ]
    if not rows:
        hint = did_you_mean(name, (rule.name for rule in rules))
        raise KubewrightError(f"there is no rule {name}{hint}")
    _print_table(["Relates", "To", "By"], rows)


async def _clear_cache(shell: Shell) -> None:
    await (await shell.queries.source()).fresh_reader().catalog(refresh=True)
    say("Kinds and schemas are read afresh. Objects are never cached.")


async def _print_cache(shell: Shell) -> None:
    catalog = await (await shell.queries.source()).fresh_reader().catalog()
    rows = [
        [kind.name, kind.plural, kind.api_version, ",".join(kind.short_names) or None]
        for kind in sorted(catalog, key=attrgetter("group", "name"))
    ]
    _print_table(["Kind", "Plural", "Version", "Short names"], rows)


_COMMANDS = (
    Command(r"help \h \help \?", "Show this list", _help),
    Command(r"exit quit \exit \quit", "Leave the shell", _exit),
    Command(r"\n \namespace", "Work in one namespace, or in all", _namespace, "NAME|all"),
    Command(r"\A \all-namespaces", "Work in all namespaces", _namespace),
    Command(r"\f \format", "Print results this way", _format, "|".join(Format)),
    _toggle(r"\dr \dry-run", "dry run", "queries.dry_run"),
    _toggle(r"\g \graph", "graph drawing", "draws"),
    Command(r"\gl \graph-layout", "Draw the graph across or downwards", _layout),
    _toggle(r"\m \multiline", "multi-line input", "multiline"),
    _toggle(r"\q \t \time", "timing", "timing"),
    _toggle(r"\r \raw", "raw output", "raw"),
    _toggle(r"\d \debug", "request logging", "queries.debug"),
    _toggle(r"\v \vi", "vi keys", "vi"),
    Command(r"\lm \list-macros", "List the macros", _list_macros),
    Command(r"\rr \relationship-rules", "List the relationship rules", _list_rules),
    Command(r"\rl \relationship-rule", "Show the fields behind a rule", _describe_rule, "RULE"),
    Command(r"\pc \print-cache", "List the known kinds", _print_cache),
    Command(r"\cc \clear-cache", "Read kinds and schemas afresh", _clear_cache),
    Command(r"\c \clear", "Clear the screen", _clear),
)
COMMANDS = {spelling: command for command in _COMMANDS for spelling in command.spellings.split()}


def is_exit(entry: str) -> bool:
    command = COMMANDS.get(entry.strip().rstrip("; ").lower())
    return command is not None and command.run is _exit


async def run_command(shell: Shell, line: str) -> None:
    word, *arguments = line.strip().rstrip("; ").split()
    command = COMMANDS.get(word) or COMMANDS.get(word.lower())
    if command is None:
        hint = did_you_mean(word, COMMANDS) or "; `help` lists them"
        raise KubewrightError(f"there is no command {word}{hint}")
    if len(arguments) != bool(command.argument):
        raise KubewrightError(f"usage: {word} {command.argument}".rstrip())
    await command.run(shell, *arguments)
