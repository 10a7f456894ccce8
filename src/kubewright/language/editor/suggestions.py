"""What could come next in a query: keywords, kinds, variables, functions and fields."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kubewright.language.editor.tokens import significant, tokens
from kubewright.language.functions.declaration import FUNCTIONS
from kubewright.language.syntax.parser import next_keywords
from kubewright.language.values.basic import SHORTHANDS
from kubewright.language.values.graph import EDGE_TYPES
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.reader import Reader
from kubewright.model.schema.types import ANY, Schema

_ARGUMENTS = r"\((?:[^()]|\([^()]*\))*\)"
_PATH = rf"\w+(?:{_ARGUMENTS})?(?:\.[\w-]+|\[[^\[\]]*\])*"
_NODE = re.compile(r"\(\s*([^\W\d]\w*)\s*(?::\s*([\w.|-]+)|(?=\)\s*[-<]))")
_EDGE = re.compile(r"-\[\s*([^\W\d]\w*)")
_WHOLE_PATH = re.compile(r"(\w+)\s*=\s*(?:\w*shortestPaths?\s*)?\(\s*[(:\w]", re.IGNORECASE)
_CALL = re.compile(rf"(\w+)({_ARGUMENTS})")
_ALIAS = re.compile(rf"(?:({_PATH})|\S)\s+as\s+(\w+)", re.IGNORECASE)
_ELEMENT = re.compile(rf"[(\[]\s*(\w+)\s+in\s+({_PATH})?", re.IGNORECASE)
_PATH_BEFORE = re.compile(rf"({_PATH})\.$")
_KIND_BEFORE = re.compile(r"[\w.-]*$")
_LOOK_BACK = 500


class Suggestions(NamedTuple):
    """The completions for one place of the cursor."""

    typed: str
    """The text before the cursor that a choice replaces."""
    choices: list[str]


def starting_with(typed: str, candidates: Iterable[str]) -> Suggestions:
    fitting = (each for each in candidates if each.lower().startswith(typed.lower()))
    return Suggestions(typed, list(dict.fromkeys(fitting)))


class Cursor(NamedTuple):
    """A place at which a word stands, or could begin."""

    head: str
    """Its statement, up to that word."""
    typed: str
    role: str
    bindings: dict[str, str]
    """Of the whole statement, as `_bindings` gives them."""


def cursor_in(before: str, after: str) -> Cursor | None:
    # One more letter shows what a word at the cursor would be, even if none is begun.
    *_, (token, role) = tokens(f"{before}x")
    if token.lastgroup != "word":
        return None
    head = before[: token.start()]
    head = head[max((each.end() for each in significant(head) if each[0] == ";"), default=0) :]
    return Cursor(head, token[0][:-1], role, _bindings(f"{head} {after.partition(';')[0]}"))


async def suggest(
    before: str, after: str, reader: Reader, watched: Sequence[Kind] = ()
) -> Suggestions:
    """For the cursor between two pieces of text. Raises what the reader raises.

    In a rule, `watched` are the kinds of `self`.
    """
    if not (cursor := cursor_in(before, after)):
        return Suggestions("", [])
    head, typed, role, bindings = cursor
    if role == "kind":
        return kinds_starting_with(kind_before(before), await reader.catalog())
    if role == "edge":
        return starting_with(typed, EDGE_TYPES)
    if role == "field":
        return starting_with(typed, sorted(await fields_before(cursor, reader, watched)))
    keywords, names = next_keywords(head), [*bindings, *["self"] * bool(watched)]
    if "TRUE" not in keywords:  # no value can stand here
        return starting_with(typed, [*(names if _wants_variable(head) else ()), *keywords])
    calls = sorted(f"{function.name}(" for function in FUNCTIONS.values())
    return starting_with(typed, [*names, *keywords, *calls])


def kind_before(before: str) -> str:
    return str(_KIND_BEFORE.findall(before[-_LOOK_BACK:])[0])


async def fields_before(
    cursor: Cursor, reader: Reader, watched: Sequence[Kind]
) -> dict[str, Schema]:
    """Those of the path that leads up to the cursor's word."""
    path, bindings = _PATH_BEFORE.search(cursor.head[-_LOOK_BACK:]), dict(cursor.bindings)
    for name in ("self", "oldSelf") if watched else ():
        bindings[name] = bindings.get(name) or ":" + "|".join(kind.qualified for kind in watched)
    return await _fields_at(path[1], bindings, reader) if path else {}


def _wants_variable(head: str) -> bool:
    return (
        head[-_LOOK_BACK:]
        .rstrip()
        .lower()
        .endswith(("set", "remove", "keep", "override", "delete", "evict", ",", "and"))
    )


def kinds_starting_with(typed: str, catalog: Catalog) -> Suggestions:
    """Kinds by their own names if any fits, else by their plural, short and qualified ones."""
    named = starting_with(typed, sorted(kind.name for kind in catalog))
    if named.choices:
        return named
    others = (name for kind in catalog for name in (kind.resource, *kind.short_names))
    return starting_with(typed, sorted(others))


def _bindings(statement: str) -> dict[str, str]:
    """Each variable, with `:Kind`, `-` for an edge, the path that it stands for, or nothing."""
    found = {name: path for path, name in _ALIAS.findall(statement)}
    found |= dict(_ELEMENT.findall(statement))
    found |= dict.fromkeys(_WHOLE_PATH.findall(statement), "") | found
    found |= dict.fromkeys(_EDGE.findall(statement), "-")
    for name, kind in _NODE.findall(statement):
        found[name] = f":{kind}" if kind else found.get(name, "")
    return found


async def _fields_at(path: str, bindings: dict[str, str], reader: Reader) -> dict[str, Schema]:
    call = _CALL.match(path)
    variable, *keys = re.sub(r"\[[^\]]*\]", "", path[call.end() if call else 0 :]).split(".")
    meaning = bindings.pop(variable, "")  # so that `a AS b, b AS a` ends
    fields: dict[str, Schema] = {}
    if call and (function := FUNCTIONS.get(call[1].lower())):
        fields = dict((function.schema or ANY).fields)
        argument = bindings.get(re.split(r"[,)]", call[2][1:])[0].strip(), "")
        for kind in await _kinds_in(argument, reader):
            for part in function.parts(kind) if function.parts else ():
                fields |= _below((await reader.schema(kind) or ANY).fields, part)
    elif meaning == "-":
        fields = dict.fromkeys(("field", "fields"), ANY)
    elif meaning.startswith(":"):
        for kind in await _kinds_in(meaning, reader):
            fields |= (await reader.schema(kind) or ANY).fields | dict.fromkeys(SHORTHANDS, ANY)
    elif meaning:
        fields = await _fields_at(meaning, bindings, reader)
    return _below(fields, keys)


async def _kinds_in(meaning: str, reader: Reader) -> list[Kind]:
    spellings = meaning[1:].split("|") if meaning.startswith(":") else []
    return list(map((await reader.catalog()).resolve, filter(None, spellings)))


def _below(fields: dict[str, Schema], keys: Iterable[str]) -> dict[str, Schema]:
    for key in keys:
        fields = fields.get(key, ANY).element.fields
    return fields
