"""The examples in the pages on the command line and the shell."""

import re
import shlex

from kubewright.cli.shell.commands import COMMANDS
from kubewright.cli.shell.macros import BUILT_IN, read_macros
from tests.manual.pages import blocks, page


def test_every_example_of_query_runs(cli, live_shop, use_contexts, shop, tmp_path, monkeypatch):
    use_contexts(staging=live_shop, production=live_shop)
    (tmp_path / "manifests").mkdir()
    shop.rename(tmp_path / "manifests" / shop.name)
    monkeypatch.chdir(tmp_path)
    commands = [shlex.split(each.replace("\\\n", "")) for each in blocks("command-line.md", "sh")]
    # A watch never ends. test_kubectl_flags.py runs one.
    ran = [cli(*(word for word in command[1:] if word != "--watch")) for command in commands]
    assert [each.code for each in ran] == [0, 0, 0, 0, 0, 1]
    shown = [
        "\nweb ",
        "No rows.",
        "Patched deployment/web",
        "+  colour: blue",
        "production   3",
        "web:latest",
    ]
    for each, expected in zip(ran, shown, strict=True):
        assert expected in each.out + each.err


def test_the_example_macro_runs(cli, shop, user_folder):
    (user_folder / "macros").write_text("".join(blocks("shell.md", "cypher-macros")))
    ran = cli("shell", "--from", shop, stdin=":using deploy :latest")
    assert ran.json == {"w": [{"name": "web"}]}


def test_every_command_and_macro_is_listed():
    listed = set(re.findall(r"`([^`\s]+)`", page("shell.md").read_text("utf-8")))
    assert {*COMMANDS, *(f":{name}" for name in read_macros(BUILT_IN))} - listed == set()
