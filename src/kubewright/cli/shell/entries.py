"""Tells apart what is typed at the prompt: commands, macro calls and queries."""

from kubewright.language.editor.tokens import significant

_WRITING_WORDS = ("create", "merge", "set", "remove", "delete")


def is_command(text: str) -> bool:
    """A backslash command, or one of the words that need no backslash."""
    word = text.strip().rstrip("; ").lower()
    return word.startswith("\\") or word in ("help", "exit", "quit")


def is_macro_call(text: str) -> bool:
    return text.lstrip().startswith(":")


def may_write(text: str) -> bool:
    """By its words alone, since an entry is parsed only when its turn comes."""
    if is_command(text) or is_macro_call(text):
        return is_macro_call(text)
    return any(token[0].lower() in _WRITING_WORDS for token in significant(text))


def is_complete(text: str) -> bool:
    """A `;` in a string or a comment ends nothing."""
    if is_command(text) or is_macro_call(text):
        return True
    found = significant(text)
    return not found or found[-1][0] == ";"


def split_entries(text: str) -> tuple[list[str], str]:
    """The commands, macro calls and queries in some lines, and what is left unfinished."""
    entries, pending = [], ""
    for line in text.split("\n"):
        is_first = not pending
        pending += f"{line}\n"
        if (is_first or ";" in line or "*/" in line) and is_complete(pending):
            entries.append(pending.strip())
            pending = ""
    return [entry for entry in entries if entry], pending
