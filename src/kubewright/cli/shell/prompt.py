"""Reading from a person: line editing, highlighting and completion."""

import asyncio
import sys
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.enums import EditingMode
from prompt_toolkit.filters import has_focus
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.output import ColorDepth, create_output

from kubewright.cli.input.relationships import user_file
from kubewright.cli.output.terminal import has_colour
from kubewright.cli.shell.commands import COMMANDS
from kubewright.cli.shell.entries import is_macro_call, split_entries
from kubewright.cli.shell.history import PrivateHistory
from kubewright.cli.shell.state import Shell
from kubewright.language.editor.suggestions import Suggestions, starting_with, suggest
from kubewright.language.editor.tokens import tokens
from kubewright.model.errors import KubewrightError
from kubewright.model.values.text import printable

_COMPLETION_SECONDS = 5
_KEYWORDS = """and as asc by call case contains create delete desc detach distinct else end ends
    evict explain false in is limit match merge not null offset optional or order override remove
    return set skip starts then true union until unwind wait when where with xor"""
_WORD_STYLES = dict.fromkeys(_KEYWORDS.split(), "ansimagenta bold")
_STYLES = {
    "comment": "ansibrightblack",
    "string": "ansigreen",
    "unclosed": "ansigreen",
    "kind": "ansicyan",
    "edge": "ansicyan",
    "field": "ansiblue",
    "alias": "",
}


class _Highlighter(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        pieces: StyleAndTextTuples = []
        position = 0
        for token, role in tokens(document.text):
            word = token[0].lower()
            other = "ansiyellow" if word.isdigit() else _WORD_STYLES.get(word, "")
            style = _STYLES.get(role or token.lastgroup or "", other)
            pieces += ("", document.text[position : token.start()]), (style, token[0])
            position = token.end()
        lines = list(split_lines([*pieces, ("", document.text[position:])]))
        return lambda number: lines[number] if number < len(lines) else []


class _Completer(Completer):
    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        return ()  # the prompt asks the method below

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        typed, choices = await self._suggestions(document)
        for choice in choices:
            yield Completion(printable(choice), -len(typed))

    async def _suggestions(self, document: Document) -> Suggestions:
        before = document.text_before_cursor
        if is_macro_call(before):
            names = sorted(f":{macro.name}" for macro in self._shell.macros.values())
            return starting_with(before.lstrip(), names)
        if before.lstrip().startswith("\\"):
            return starting_with(before.lstrip(), sorted(COMMANDS))
        with suppress(KubewrightError, TimeoutError):  # running the query will say what is wrong
            async with asyncio.timeout(_COMPLETION_SECONDS):
                reader = (await self._shell.queries.source()).fresh_reader()
                return await suggest(before, document.text_after_cursor, reader)
        return Suggestions("", [])


class Prompt:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        keys = KeyBindings()
        keys.add("enter", filter=has_focus("DEFAULT_BUFFER"))(self._on_enter)
        self._session = PromptSession[str](
            multiline=True,
            prompt_continuation=lambda width, *_: "… ".rjust(width),
            history=PrivateHistory(user_file("history")),
            auto_suggest=AutoSuggestFromHistory() if has_colour(sys.stderr) else None,
            lexer=_Highlighter(),
            completer=_Completer(shell),
            complete_while_typing=False,
            key_bindings=keys,
            color_depth=None if has_colour(sys.stderr) else ColorDepth.MONOCHROME,
            output=create_output(sys.stderr),
        )

    async def read(self) -> str:
        """Empty after Ctrl-C. Raises EOFError after Ctrl-D."""
        queries = self._shell.queries
        source = await queries.source()
        message: StyleAndTextTuples = [
            ("ansigreen", f"({printable(source.name)}) "),
            ("ansicyan", printable(queries.namespace_in(source)) or "all namespaces"),
            ("ansiyellow", " dry run" if queries.dry_run else ""),
            ("", " » "),
        ]
        mode = EditingMode.VI if self._shell.vi else EditingMode.EMACS
        try:
            return await self._session.prompt_async(message, editing_mode=mode)
        except KeyboardInterrupt:
            return ""

    def _on_enter(self, event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif self._shell.multiline and split_entries(buffer.text)[1]:
            buffer.newline(copy_margin=False)
        else:
            buffer.validate_and_handle()
