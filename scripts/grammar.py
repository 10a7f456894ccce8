"""Makes the parser's tables from the grammar, with lark. `lalr.py` says what they hold."""

from typing import Any

import msgspec
from lark import Lark
from lark.grammar import Rule
from lark.lexer import Pattern
from lark.parsers.lalr_analysis import Shift

from kubewright.language.syntax.lalr import TABLES_FILE, GrammarTables, Production, Terminal


def tables_text() -> str:
    """One entry to a line, and the same in every run, so that a change shows as a small diff."""
    lines = []
    for name, value in msgspec.structs.asdict(_tables()).items():
        entries = value if isinstance(value, list) else [value]
        text = ",\n".join(msgspec.json.encode(each).decode() for each in entries)
        lines.append(f'"{name}": [\n{text}\n]' if isinstance(value, list) else f'"{name}": {text}')
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _tables() -> GrammarTables:
    grammar = Lark(
        TABLES_FILE.with_suffix(".lark").read_text("utf-8"), parser="lalr", lexer="basic"
    )
    table: Any = grammar.parser.parser._parse_table
    rules = {rule: n for n, rule in enumerate(sorted(grammar.rules, key=str))}
    # lark numbers its states anew in each run.
    order = [table.start_states["start"]]
    states = []
    for state in order:
        actions = sorted(table.states[state].items())
        order += dict.fromkeys(to for _, (how, to) in actions if how is Shift and to not in order)
        states.append(
            {str(on): order.index(to) if how is Shift else ~rules[to] for on, (how, to) in actions}
        )
    ranked = sorted(grammar.terminals, key=lambda t: (-t.priority, -t.pattern.max_width))
    terminals = [
        Terminal(str(t.name), _regex(t.pattern), t.pattern.value * (t.pattern.type == "str"))
        for t in ranked
    ]
    gap = grammar.get_terminal("_GAP").pattern.to_regexp()
    last = order.index(table.end_states["start"])
    return GrammarTables(gap, terminals, list(map(_production, rules)), states, last)


def _regex(pattern: Pattern) -> str:
    """lark nests two flags in either order."""
    return pattern.to_regexp().replace("(?s:(?i:", "(?i:(?s:")


def _production(rule: Rule) -> Production:
    symbols = iter(enumerate(rule.expansion))
    kept: list[int | None] = []
    for is_absent in rule.options.empty_indices or [False] * len(rule.expansion):
        position, symbol = (None, None) if is_absent else next(symbols)
        if not getattr(symbol, "filter_out", False):
            kept.append(position)
    name = str(rule.origin.name)
    passes_on = name.startswith("_") or (rule.options.expand1 and not rule.alias)
    assert name.startswith("_") or not passes_on or len(kept) == 1, f"{rule} needs an alias"
    return Production(name, len(rule.expansion), kept, "" if passes_on else str(rule.alias or name))
