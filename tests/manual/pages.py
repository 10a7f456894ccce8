"""The manual's pages, and their code blocks."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^( *)```(\S+)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
_PROGRAMS = "kubewright|kubectl|helm|kind|docker|make|pip|python3?|git|npm|curl|eval|pytest"
_COMMAND = re.compile(rf"(\.venv/bin/)?({_PROGRAMS}) ")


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


def prose(path):
    return BLOCK.sub("", path.read_text("utf-8"))


def inline_commands(*paths):
    """Those in sentences and tables."""
    spans = (span for path in paths for span in re.findall(r"`([^`]+)`", prose(path)))
    texts = (" ".join(span.replace("\\|", "|").split()) for span in spans)
    return set(filter(_COMMAND.match, texts))


def commands_in(text):
    return re.split(r"(?<![\\|])\n", text.strip())


def block_commands(*paths):
    """Those in `sh` blocks, without their comments."""
    texts = (each.text for path in paths for each in blocks_of(path) if each.language == "sh")
    return {re.sub(r" +# .*", "", line) for text in texts for line in commands_in(text)}
