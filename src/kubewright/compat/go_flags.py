"""Flags as Go programs take them, so that the arguments of an existing Deployment keep working."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

_TRUTHS = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False}
_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h)")
_LONGEST_SECONDS = 2**63 / 1e9
_NO_VARIABLE = ("version", "namespace", "all_namespaces")
"""KUBEWRIGHT_VERSION and KUBEWRIGHT_NAMESPACE are often set for other purposes."""
_REFUSED = ("namespace", "all_namespaces", "dry_run")


def go_duration(text: str) -> float:
    """Seconds, from text such as 250ms, 1.5h or 2m30s."""
    parts = text.strip().removeprefix("+")
    if parts != "0" and (not parts or _PART.sub("", parts)):
        raise typer.BadParameter(f"expected a duration such as 250ms, 15s or 1h30m, not {text!r}")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(parts))
    if seconds > _LONGEST_SECONDS:
        raise typer.BadParameter("a duration is 292 years at most")
    return float(seconds)


class GoCommand(TyperCommand):
    """Also takes `-name` and `--switch=false`, and each flag from a KUBEWRIGHT_ variable."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        flags = [each for each in self.params if isinstance(each, TyperOption)]
        for flag in flags:
            flag.hidden = flag.name in _REFUSED
            # A flag before the command's name beats a variable too.
            if flag.name not in _NO_VARIABLE and not ctx.parent.params.get(flag.name):
                own = "KUBEWRIGHT_" + flag.opts[0].lstrip("-").replace("-", "_").upper()
                flag.envvar = [own, flag.envvar] if isinstance(flag.envvar, str) else [own]
                flag.show_envvar = True
        by_name = {name: flag for flag in flags for name in (*flag.opts, *flag.secondary_opts)}
        return super().parse_args(ctx, list(_respelt(iter(args), by_name)))


def _respelt(arguments: Iterator[str], flags: dict[str, TyperOption]) -> Iterator[str]:
    for argument in arguments:
        name, equals, value = argument.partition("=")
        name = f"-{name}" if f"-{name}" in (*flags, "--help") and len(name) > 2 else name
        flag = flags.get(name)
        if flag and flag.is_flag and equals and name in flag.opts:
            if value.lower() not in _TRUTHS:
                raise typer.BadParameter(f"expected true or false, not {value!r}", param=flag)
            yield from [name] if _TRUTHS[value.lower()] else flag.secondary_opts
            continue
        yield name + equals + value
        if flag and not flag.is_flag and not equals:
            yield from islice(arguments, 1)  # its value, whatever that looks like
