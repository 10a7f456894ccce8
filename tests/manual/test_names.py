"""What the manual names is there: pages, headings, files, commands, flags and make targets."""

import re

import pytest
import typer

from kubewright.cli.main import app
from tests.manual.pages import BLOCK, PAGES, ROOT, prose

ALL = [*PAGES, ROOT / "CHANGELOG.md"]
each_page = pytest.mark.parametrize("path", ALL, ids=lambda path: str(path.relative_to(ROOT)))


def code_in(path):
    """Inline code, and the lines of shell blocks."""
    shell = (each[3] for each in BLOCK.finditer(path.read_text()) if each[2] in ("sh", "console"))
    inline = re.findall(r"`([^`]+)`", prose(path).replace("\n", " "))
    return [*inline, *"".join(shell).replace("\\\n", "").splitlines()]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def links(path):
    for target in re.findall(r"\]\(([\w./#-]+)\)", prose(path)):
        file, _, anchor = target.partition("#")
        yield (path.parent / file).resolve() if file else path, anchor


@each_page
def test_its_links_lead_somewhere(path):
    found = links(path)
    assert [(to, at) for to, at in found if not to.exists() or (at and at not in anchors(to))] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert set(ROOT.glob("docs/**/*.md")) - {to for to, _ in links(index)} == {index}


@each_page
def test_its_files_and_make_targets_exist(path):
    makefile = (ROOT / "Makefile").read_text().replace("\\\n", " ")
    targets = " ".join(re.findall(r"^(?:\.PHONY:|HARNESS :=)(.*)", makefile, re.MULTILINE)).split()
    text = "\n".join(code_in(path))
    assert set(re.findall(r"\bmake ([a-z][\w-]+)", text)) - set(targets) == set()
    folders = "tests|src|charts|deploy|examples|benchmarks|scripts|console"
    for name in re.findall(rf"(?<![\w/.-])(?:{folders})/[a-z_./-]*[a-z]\b(?![/A-Z])", text):
        assert (ROOT / name).exists(), name
    for name in re.findall(r"(?m)^(?:\w+/)+\w+\.py$", text):
        assert (ROOT / name).exists() or any(ROOT.glob(f"src/**/{name}")) or "on_resize" in name


@each_page
def test_its_commands_and_flags_exist(path):
    for text in code_in(path):
        for words in re.findall(r"(?:^|[|$(&] ?)kubewright ([a-z][^|&)'\"#>]*)", text):
            command, flags = typer.main.get_command(app), []
            for word in words.split():
                if word.startswith("-") and word != "-":
                    flags.append(word.partition("=")[0])
                elif hasattr(command, "get_command"):
                    command = command.get_command(None, word)
                    assert command, text
            known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
            assert set(flags) <= known, text
