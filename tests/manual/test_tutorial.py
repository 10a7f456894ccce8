"""The tutorial, as typed. try_tutorial.py also types its first three lines."""

from tests.manual.pages import blocks_of, page
from tests.manual.terminal import Terminal, fits


def test_it_works_as_typed(servers, tmp_path):
    install, *rest = blocks_of(page("tutorial.md"))
    assert "pip install" in install.text
    with Terminal(tmp_path) as terminal:
        terminal.follow(rest)


def test_output_that_differs_from_the_page_does_not_fit():
    assert fits("a 1 b\nmore\nc", "a ... b\n...\nc")
    assert not fits("a\nb\nc", "a ... c")
    assert not fits("a\nmore", "a")
