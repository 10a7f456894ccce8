"""The manual's pages, and their code blocks."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^( *)```(\S+)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    text: str
    file: str | None
    """The name under which the reader is told to save it."""


def page(name):
    """By its path from the root, or by its file's name in `docs`."""
    (path,) = [ROOT / name] if (ROOT / name).exists() else ROOT.glob(f"docs/**/{name}")
    return path


def blocks_of(path):
    text = path.read_text("utf-8")
    for found in BLOCK.finditer(text):
        before = text[: found.start()].rstrip().rpartition("\n\n")[2]
        saved = re.search(r"Save\s+(?:this|it)\s+as\s+`([^`]+)`", before)
        yield Block(found[2], found[3], saved and saved[1])


def blocks(name, language):
    return [each.text for each in blocks_of(page(name)) if each.language == language]
