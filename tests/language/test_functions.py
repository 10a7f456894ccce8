"""One declaration is all that a new function takes."""

import re

import pytest

from kubewright.engine.compile.compiler import parse
from kubewright.language.editor.suggestions import suggest
from kubewright.language.functions.declaration import FUNCTIONS, declare
from kubewright.language.syntax.source import QueryError
from kubewright.language.values.basic import sized, width
from scripts.generate import MANUAL, with_function_table
from tests.harness.offline import ask, checked_files, files, obj

PODS = [obj("Pod", "a"), obj("Pod", "b")]


@pytest.fixture(autouse=True)
def forget_new_functions():
    before = set(FUNCTIONS)
    yield
    for name in FUNCTIONS.keys() - before:
        del FUNCTIONS[name]


async def test_the_guides_function_is_checked_completed_run_and_listed():
    guide = (MANUAL.parents[1] / "internals/development.md").read_text()
    (code,) = re.findall(r"```python\n(@declare.*?)```", guide, re.DOTALL)
    exec(code, {"declare": declare, "sized": sized, "width": width})

    assert (await ask(PODS, "MATCH (p:Pod) RETURN REPEAT(p.name, 2)")).rows == [["aa"], ["bb"]]
    assert (await ask([], "RETURN repeat(null, 2)")).rows == [[None]]
    assert (await suggest("RETURN repe", "", files([]))).choices == ["repeat("]
    assert "| `repeat(s, n)` | a string |" in with_function_table(MANUAL.read_text())
    for call, message in {
        'repeat("a")': "repeat() takes 2 arguments",
        'repeat("a", "b")': "repeat() needs an integer",
        'repaet("a", 1)': "did you mean repeat?",
    }.items():
        with pytest.raises(QueryError, match=re.escape(message)):
            parse(f"RETURN {call}")


async def test_fields_are_checked_through_a_new_aggregate():
    declare("final", {"x": object}, "an argument", "", form="aggregate")(lambda values: values[-1])
    text = "MATCH (p:Pod) WITH final(DISTINCT p.metadata) AS m RETURN m.name"
    assert (await ask(PODS, text)).rows == [["b"]]
    with pytest.raises(QueryError, match="m has no field nmae"):
        await ask(PODS, text.replace("name", "nmae"), read=checked_files)


def test_the_manuals_table_is_not_stale():
    page = MANUAL.read_text()
    assert page == with_function_table(page), "run `make crdgen`"
