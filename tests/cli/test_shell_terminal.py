"""The programs on a real terminal."""

import os
import re
import sys
from contextlib import ExitStack

import pexpect
import pytest

UP, TAB = "\x1b[A", "\t"
READY = "\x1b[?2004h"
"""The prompt turns on bracketed paste once it has taken over the keyboard."""
NUMBERS = str(list(range(500)))
ENDLESS = f"WITH {NUMBERS} AS l RETURN [a IN l | size([b IN l | size([c IN l WHERE c = a + b])])];"


@pytest.fixture
def spawn(user_folder):
    with ExitStack() as started:

        def spawn(*args):
            env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "NO_COLOR": ""}
            command = ["-m", "kubewright", *map(str, args)]
            child = pexpect.spawn(
                sys.executable, command, env=env, encoding="utf-8", dimensions=(50, 200), timeout=20
            )
            child.delaybeforesend = None
            return started.enter_context(child)

        yield spawn


def type_in(shell, keys, expected):
    """Waits for a prompt first."""
    shell.expect_exact(READY)
    shell.send(keys)
    shell.expect(expected)


def leave(shell):
    shell.expect_exact(READY)
    shell.sendeof()
    shell.expect(pexpect.EOF)
    assert shell.wait() == 0


def test_a_session_on_a_cluster(spawn, live_shop, use_contexts):
    use_contexts(here="elsewhere")
    shell = spawn("shell", "-n", live_shop, "--format", "yaml", "--no-color")
    type_in(shell, "", rf"\(here\) .*{live_shop}.* »")
    for keys, shown in [
        (f"matc{TAB}", "MATCH"),
        (f" (d:deplo{TAB}", "Deployment"),
        (f") // all of them;\rRETURN d.spec.repl{TAB}", "icas"),
        (";\r", "replicas: 0"),
    ]:
        shell.send(keys)
        shell.expect_exact(shown)
    type_in(shell, "MATCH (d:Nonsense) RETURN d;\r", "error: .*unknown kind Nonsense")
    type_in(shell, f":getdep{TAB}", "loy")
    shell.send("\r")
    shell.expect("DesiredReplicas: 0")
    type_in(shell, "\\dr\r", "dry run.* »")
    shell.send("MATCH (s:Secret) DELETE s;\r")
    shell.expect("would delete secret/login")
    type_in(shell, "\\n all\r", "all namespaces")
    shell.send("exit\r")
    shell.expect(pexpect.EOF)
    assert shell.wait() == 0


def test_ctrl_c_cancels_a_line_or_a_query_and_not_the_shell(spawn, shop):
    shell = spawn("shell", "--from", shop, "-o", "csv")
    type_in(shell, "RETURN 'unfinished", "unfinished")
    shell.sendintr()
    type_in(shell, f"\x1b[200~{ENDLESS}\x1b[201~\r", "Working for")
    shell.sendintr()
    shell.expect("Cancelled")
    type_in(shell, "RETURN 6 * 7 AS n;\r", "n\r\n42")
    leave(shell)


def test_ctrl_c_stops_a_bulk_write_and_says_how_far_it_got(spawn, live_shop, kubectl):
    shell, digits = spawn("shell", "-o", "csv"), list("0123456789")
    rows = " ".join(f"UNWIND {digits} AS {name}" for name in "abcd")
    type_in(shell, f"{rows} CREATE (:cm {{name: 'n' + a + b + c + d}});\r", "configmap/n0001")
    shell.sendintr()
    shell.expect(r"Cancelled.*Stopped: (\d+) written, [\d,]+ not written")
    made = int(shell.match[1])
    assert kubectl("get", "cm", "-n", live_shop, "-oname").stdout.count("configmap/n") == made
    type_in(shell, "CREATE (after:ConfigMap);\r", "Created configmap/after")
    leave(shell)


def test_history_outlives_the_shell_and_leaves_out_secrets(spawn, shop, user_folder):
    shell = spawn("shell", "--from", shop, "-o", "csv")
    type_in(shell, "RETURN // why not\r6 * 7 AS n;\r", "n\r\n42")
    type_in(shell, " RETURN 'private';\r", "Took")
    type_in(shell, "CREATE (s:Secret {stringData: {a: 'private'}});\r", "Took")
    leave(shell)
    assert "private" not in (user_folder / "history").read_text()
    assert (user_folder / "history").stat().st_mode & 0o777 == 0o600
    shell = spawn("shell", "--from", shop, "-o", "csv")
    type_in(shell, "", "»")
    shell.send(UP)
    shell.expect("why not")
    shell.send("\r")
    shell.expect("n\r\n42")
    leave(shell)


def test_highlighting_raw_output_single_lines_and_vi_keys(spawn, shop):
    shell = spawn("shell", "--from", shop)
    type_in(shell, "\x1b[200~RETURN 'hi' AS a;\x1b[201~\r", r"35;1mRETURN.*32m'hi'")
    shell.expect_exact('\x1b[34m"a"\x1b[0m: \x1b[32m"hi"')
    for command in ("\\r", "\\m", "\\v"):
        type_in(shell, f"{command}\r", ": o(n|ff)")
    type_in(shell, "xRETURN 5 AS a\x1b0x\r", '"a": 5')
    type_in(shell, "exit\r", pexpect.EOF)


def test_a_diff_is_coloured_on_a_terminal_unless_that_is_refused(spawn, shop):
    args = "query", "MATCH (c:cm) SET c.data.colour = 'blue' RETURN c.data", "--from", shop
    assert "\x1b[32m+  colour: blue\x1b[0m" in spawn(*args).read()
    plain = spawn("--no-color", *args).read()
    assert "+  colour: blue" in plain and not re.search("\x1b\\[[0-9;]*m", plain)


def test_a_table_wraps_to_fit_a_terminal_and_loses_nothing(spawn, shop):
    text = f"RETURN '[red]' AS a, '{'x' * 300}' AS b, '{'z' * 300}' AS c"
    shown = spawn("query", text, "--from", shop, "-o", "table", "-r").read()
    assert (shown.count("[red]"), shown.count("x"), shown.count("z")) == (1, 300, 300)
    assert max(map(len, shown.splitlines())) <= 200
