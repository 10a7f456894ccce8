"""Prints what the rules have to do with one object."""

import json
import sys
from dataclasses import asdict

from kubewright.cli.input.query_source import open_source
from kubewright.cli.input.relationships import load_custom_relationships
from kubewright.cli.options import GlobalFlags
from kubewright.cli.output.terminal import Style, has_colour, say
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Ref
from kubewright.model.reader import find_kind
from kubewright.model.values.text import escape_unsafe, printable
from kubewright.operators.dynamic.why.explanation import explain

_LABELS = {"relations": "", "changes": "changed: ", "findings": "finding: ", "stops": "stops: "}


async def print_explanation(options: GlobalFlags, named: str, form: str) -> None:
    spelling, _, name = named.partition("/")
    if not (spelling and name) or "/" in name or options.all_namespaces:
        raise KubewrightError("name one object as KIND/NAME, and its namespace with -n")
    custom = load_custom_relationships(options.relationships)
    async with open_source(options) as source:
        reader = source.fresh_reader()
        kind = await find_kind(reader, lambda catalog: catalog.resolve(spelling))
        ref = Ref(kind, source.namespace if kind.namespaced else "", name)
        found = await explain(ref, reader, custom)
    if found.unread:
        unread = ", ".join(found.unread)
        say(f"warning: this may not be all, since you may not list all {unread}", Style.YELLOW)
    if not (found.exists or found.rules):
        raise KubewrightError(f"there is no {ref}, and no rule tells of one")
    if form == "json":
        return print(escape_unsafe(json.dumps(asdict(found), indent=2, ensure_ascii=False)))
    state = "" if found.exists else " does not exist"
    print(printable(f"{ref}{state}" + ": no rule has to do with it" * (not found.rules)))
    for rule, part in found.rules.items():
        print(f"\n{Style.BOLD.on(printable(rule), has_colour(sys.stdout))}")
        for section, lines in asdict(part).items():
            for line in lines:
                print(printable(f"  {_LABELS[section]}{line}"))
    return None
