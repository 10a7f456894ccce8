"""Diffs are right, small where the change is, and cost work in proportion to their size."""

import difflib
import random
import re
import sys

import pytest

from kubewright.kube.diffs.lines import unified_hunks
from kubewright.kube.diffs.objects import diff_lines


def patched(old, hunks):
    """Applies a diff as `patch` would, with no tolerance."""
    result, position = [], 0
    for line in hunks:
        if header := re.fullmatch(r"@@ -(\d+)(,\d+)? \+(\d+)(,\d+)? @@", line):
            start = int(header[1]) - (header[2] != ",0")
            result += old[position:start]
            position = start
            assert len(result) == int(header[3]) - (header[4] != ",0")
            continue
        if line[0] != "+":
            assert old[position] == line[1:]
            position += 1
        if line[0] != "-":
            result.append(line[1:])
    return result + old[position:]


def test_any_diff_turns_the_old_text_into_the_new():
    rng = random.Random(1)
    for _ in range(600):
        words = [str(n) for n in range(rng.choice([1, 2, 5, 300]))]
        old = rng.choices(words, k=rng.choice([0, 1, 8, 150]))
        new = list(old)
        for _ in range(rng.choice([0, 1, 3, 40])):
            start = rng.randint(0, len(new))
            new[start : start + rng.randint(0, 4)] = rng.choices(words, k=rng.randint(0, 4))
        hunks = list(unified_hunks(old, new))
        assert patched(old, hunks) == new
        assert bool(hunks) == (old != new)


def test_an_everyday_change_reads_as_in_any_unified_diff():
    old = [f"key{n}: {n}" for n in range(30)]
    new = ["first", *old[:10], "changed", *old[11:20], *old[22:]]
    for pair in [(old, new), (new, old), ([], old), (old, []), (["a"], ["b"])]:
        assert list(unified_hunks(*pair)) == list(difflib.unified_diff(*pair, lineterm=""))[2:]


def numbered(size):
    return [f"line {n}" for n in range(size)]


def repeated(size, seed=1):
    return random.Random(seed).choices([f"word {n}" for n in range(150)], k=size)


def every(step, lines, replacement=None):
    return [(replacement or f"{line}!") if n % step == 0 else line for n, line in enumerate(lines)]


CHANGES = {
    "every other line": lambda n: (numbered(n), every(2, numbered(n))),
    "every line": lambda n: (numbered(n), every(1, numbered(n))),
    "reversed": lambda n: (numbered(n), numbered(n)[::-1]),
    "one line, repeated": lambda n: (["same"] * n, every(50, ["same"] * n)),
    "two lines, repeated": lambda n: (["a", "b"] * (n // 2), every(7, ["a", "b"] * (n // 2), "a")),
    "repeated lines, edited": lambda n: (repeated(n), every(10, repeated(n), "word 1")),
    "repeated lines, all new": lambda n: (repeated(n), repeated(n, seed=2)),
}


def steps_to_diff(old, new):
    """How many lines of Python run, which unlike time is the same on any machine."""
    before, after = ({"data": {"file": "\n".join(lines)}} for lines in (old, new))
    steps = 0

    def count(frame, event, argument):
        nonlocal steps
        steps += 1
        return count

    tracer = sys.gettrace()
    sys.settrace(count)
    try:
        diff_lines(before, after, conceal=False)
    finally:
        sys.settrace(tracer)
    return steps


@pytest.mark.parametrize("change", CHANGES)
def test_four_times_the_lines_cost_about_four_times_the_work(change):
    small, large = (steps_to_diff(*CHANGES[change](size)) for size in (500, 2000))
    assert large < 6 * small


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        (repeated(5000), every(100, repeated(5000), "word 1"), 100),
        (repeated(5000), repeated(5000)[:1000] + repeated(5000)[1500:], 500),
        (["same"] * 5000, every(1000, ["same"] * 5000), 10),
        (numbered(5000), numbered(5000)[200:] + numbered(200), 400),
    ],
    ids=["edits", "a cut", "edits among equal lines", "a move"],
)
def test_a_small_change_to_a_large_text_is_a_small_diff(old, new, changed):
    hunks = list(unified_hunks(old, new))
    assert patched(old, hunks) == new
    assert sum(line[0] in "+-" for line in hunks) <= changed
