"""Named queries with arguments. An argument is one value or one name, and never syntax."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kubewright.cli.input.parameters import typed
from kubewright.kube.manifests import read_text
from kubewright.language.editor.tokens import tokens
from kubewright.model.documents.limits import FileError
from kubewright.model.errors import KubewrightError, did_you_mean

BUILT_IN = Path(__file__).with_name("macros.txt")

_HEADER = re.compile(r":([\w-]+)((?:\s+\$?\w+)*)\s*(?://\s*(.*))?")
_ARGUMENT = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^\s"']\S*))(?!\S)""")
_PLACEHOLDER = re.compile(r"\\.|\$(\w+)", re.DOTALL)
_NAME = re.compile(r"\w+(?:(?:-+|[./])\w+)*")


@dataclass(frozen=True, slots=True)
class Argument:
    text: str
    quoted: bool


@dataclass(slots=True)
class Macro:
    name: str
    parameters: list[str]
    description: str
    body: str = ""

    @property
    def usage(self) -> str:
        return " ".join([f":{self.name}", *self.parameters])


def read_macros(path: Path) -> dict[str, Macro]:
    """By their names in lower case."""
    macros: dict[str, Macro] = {}
    current = None
    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(path)), 1):
        content = line.strip()
        if header := _HEADER.fullmatch(content):
            current = Macro(header[1], header[2].replace("$", "").split(), header[3] or "")
            if macros.setdefault(current.name.lower(), current) is not current:
                raise FileError(str(path), number, f":{current.name} is defined twice")
        elif not content or content.startswith("//"):
            continue
        elif current is None or content.startswith(":"):
            problem = "expected a header, such as `:name first second // what it does`"
            raise FileError(str(path), number, problem)
        else:
            current.body += f"{line}\n"
    return macros


def expand_call(call: str, macros: Mapping[str, Macro]) -> str:
    """The query text for `:name argument...`."""
    name, *rest = call.strip().rstrip("; ").split(None, 1)
    macro = macros.get(name[1:].lower())
    if macro is None:
        hint = did_you_mean(name, (f":{each.name}" for each in macros.values()))
        raise KubewrightError(f"there is no macro {name}" + (hint or "; \\lm lists them"))
    arguments = _arguments("".join(rest))
    if len(arguments) != len(macro.parameters):
        raise KubewrightError(f"usage: {macro.usage}")
    given = dict(zip(macro.parameters, arguments, strict=True))
    pieces: list[str] = []
    position = 0
    for token, role in tokens(macro.body):
        if any(name in given for name in _PLACEHOLDER.findall(token[0])):
            pieces += macro.body[position : token.start()], _filled(token, role, given)
            position = token.end()
    return "".join(pieces) + macro.body[position:]


def _arguments(text: str) -> list[Argument]:
    arguments, position = [], 0
    while position < len(text):
        found = _ARGUMENT.match(text, position)
        if not found:
            raise KubewrightError("a quoted argument must end with its quote, and then a space")
        if not any(found.groups()):  # as a namespace it would mean all of them
            raise KubewrightError("an argument may not be empty")
        arguments.append(Argument(found[1] or found[2] or found[3], quoted=not found[3]))
        position = found.end()
    return arguments


def _filled(token: re.Match[str], role: str, given: Mapping[str, Argument]) -> str:
    text = token[0]
    if token.lastgroup == "string":
        return _replace(text, {name: _escaped(a.text, text[0]) for name, a in given.items()})
    if token.lastgroup == "quoted_name" or (token.lastgroup == "word" and role):
        dot = "." if role == "kind" or token.lastgroup == "quoted_name" else "\\."
        used = given.keys() & _PLACEHOLDER.findall(text)
        return _replace(text, {name: _name(name, given[name].text, dot) for name in used})
    if token.lastgroup != "word":
        return text
    alone = given.get(text[1:])
    if alone and not alone.quoted and type(typed(alone.text)) in (int, float, bool):
        return f" {alone.text}"  # the space keeps two minus signs from making an edge
    joined = _replace(text, {name: argument.text for name, argument in given.items()})
    return '"' + _escaped(joined, '"') + '"'


def _replace(text: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)


def _escaped(text: str, quote: str) -> str:
    return text.replace("\\", "\\\\").replace(quote, f"\\{quote}")


def _name(parameter: str, text: str, dot: str) -> str:
    if not _NAME.fullmatch(text):
        raise KubewrightError(f"{parameter} stands for a name, which {text!r} is not")
    return text.replace(".", dot)
