"""A script that cannot finish: its output fails, a signal comes, or a write is refused."""

import asyncio
import fcntl
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.kube.helpers import Tunnel, variant
from tests.support import apply, eventually, wait_for

PROGRAM = str(Path(sys.executable).parent / "kubewright")
BACK_UP_AND_DELETE = "MATCH (c:cm {name: 'big'}) RETURN c;\nMATCH (c:cm {name: 'big'}) DELETE c;"
NOTHING_WRITTEN = "Stopped: 0 written; the remaining statements wrote nothing"
TOTAL = 2000


def creating(names):
    return f"UNWIND {json.dumps(names)} AS n CREATE (:ConfigMap {{name: n}})"


def numbered(count):
    return [f"c{n:04}" for n in range(count)]


@pytest.fixture
def stored(use_contexts, kubectl, namespace):
    """The names of the ConfigMaps in the current context's namespace."""
    use_contexts(here=namespace)

    def names():
        listed = kubectl("get", "cm", "-n", namespace, "-ojsonpath={.items[*].metadata.name}")
        return sorted(set(listed.stdout.split()) - {"kube-root-ca.crt"})

    return names


@pytest.fixture
def big(sandbox, namespace, stored):
    """More than a pipe holds."""
    obj = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "big"}}
    apply(sandbox, obj | {"data": {"text": "x" * 100_000}}, namespace=namespace)


def in_shell(line, stdin="", unbuffered="1", **options):
    # Under a file size limit, Python would cache bytecode that is cut short.
    env = os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
    command = ["sh", "-c", line, PROGRAM]
    return subprocess.run(command, input=stdin, env=env, capture_output=True, text=True, **options)


@pytest.mark.parametrize(
    ("line", "unbuffered", "cause"),
    [
        ('ulimit -f 8; "$0" query - > saved', "1", "File too large"),
        ('ulimit -f 8; "$0" query - > saved', "", "File too large"),
        ('ulimit -f 8; "$0" shell -o yaml > saved', "1", "File too large"),
        ('"$0" query - > /dev/full', "1", "No space left on device"),
        ('"$0" query - >&-', "1", "stdout is closed"),
    ],
)
def test_nothing_is_deleted_after_a_backup_that_was_cut_short(
    big, stored, tmp_path, line, unbuffered, cause
):
    done = in_shell(line, BACK_UP_AND_DELETE, unbuffered, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (2, f"error: {cause}. {NOTHING_WRITTEN}\n")
    assert stored() == ["big"]


def test_a_closed_pipe_is_told_when_it_stops_a_write(big, stored):
    done = in_shell('{ "$0" query -; echo $? >&2; } | head -c 1', BACK_UP_AND_DELETE)
    assert done.stderr == f"error: stdout is closed. {NOTHING_WRITTEN}\n141\n"
    assert stored() == ["big"]


@pytest.mark.parametrize("arguments", ["crds --operators dynamic", "query --help"])
def test_other_commands_fail_on_a_short_write_too(arguments, tmp_path):
    done = in_shell(f'ulimit -f 1; "$0" {arguments} > saved', cwd=tmp_path)
    assert (done.returncode, done.stderr) == (2, "error: File too large\n")


def test_a_pipe_that_does_not_block_gets_all_the_output(big):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    command = [PROGRAM, "query", "MATCH (c:cm {name: 'big'}) RETURN c.data.text AS text"]
    with subprocess.Popen(command, stdout=writing) as process, os.fdopen(reading) as output:
        os.close(writing)
        assert json.load(output)["c"][0]["text"] == "x" * 100_000
    assert process.returncode == 0


def test_a_signal_ends_a_script_whose_output_nobody_reads(big, stored):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([PROGRAM, "query", BACK_UP_AND_DELETE], **pipes) as process:
        process.stdout.read(1)
        process.terminate()
        assert (process.wait(30), process.stderr.read().decode()) == (143, f"{NOTHING_WRITTEN}\n")
    assert stored() == ["big"]


@pytest.mark.parametrize("stderr", ["2>&-", "2>/dev/full", "a pipe that nobody reads"])
def test_a_closed_stderr_stops_nothing(stored, stderr):
    reading, writing = os.pipe()
    os.close(reading)
    line = f'"$0" query "$1" {stderr if stderr[0] == "2" else ""}'
    command = ["sh", "-c", line, PROGRAM, f"{creating(numbered(5))}; RETURN 1 AS n"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=writing)
    os.close(writing)
    assert (done.returncode, json.loads(done.stdout)) == (0, {"rows": [{"n": 1}]})
    assert stored() == numbered(5)


def start(tmp_path, *command, script):
    """Gives the process, and its stderr as a file."""
    log, source = tmp_path / "stderr", tmp_path / "script"
    source.write_text(script)
    with log.open("w") as stderr, source.open() as stdin:
        # Also when the tests themselves run in the background or under nohup.
        command = "env", "--default-signal=INT,HUP", *command
        return subprocess.Popen(command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=stderr), log


@pytest.mark.parametrize(
    ("command", "sent"),
    [("query -", signal.SIGINT), ("query -", signal.SIGTERM), ("shell", signal.SIGHUP)],
)
def test_after_a_signal_the_last_line_counts_exactly(stored, namespace, tmp_path, command, sent):
    script = f"{creating(numbered(TOTAL))};\nCREATE (later:ConfigMap);"
    process, log = start(tmp_path, PROGRAM, *command.split(), script=script)
    with process:
        wait_for(lambda: "c0003" in log.read_text(), 60)
        process.send_signal(sent)
    made = len(stored())
    *notices, last = log.read_text().splitlines()
    assert (process.returncode, len(notices), stored()) == (128 + sent, made, numbered(made))
    assert last == (
        f"Stopped: {made:,} written, {TOTAL - made:,} not written "
        f"(ConfigMap {namespace}/c{made:04} to ConfigMap {namespace}/c1999); "
        "the remaining statements wrote nothing"
    )


def test_under_nohup_a_hangup_stops_nothing(stored, tmp_path):
    process, log = start(tmp_path, "nohup", PROGRAM, "query", "-", script=creating(numbered(100)))
    with process:
        wait_for(lambda: "c0000" in log.read_text(), 60)
        process.send_signal(signal.SIGHUP)
    assert (process.returncode, stored()) == (0, numbered(100))


@pytest.mark.parametrize(("fault", "code"), [("silence and a signal", 143), ("a cut", 2)])
async def test_a_write_that_got_no_answer_is_not_counted_as_either(
    sandbox, stored, namespace, tmp_path, fault, code
):
    async with Tunnel(int(sandbox.server.rpartition(":")[2])) as tunnel:
        config = variant(sandbox, tmp_path, cluster={"proxy-url": f"http://{tunnel.address}"})
        command = PROGRAM, "query", "-", "--kubeconfig", config, "-n", namespace
        process, log = start(tmp_path, *command, script=creating(numbered(TOTAL)))
        await eventually(lambda: "c0003" in log.read_text(), 60)
        if fault == "a cut":
            tunnel.cut_after = 0
        else:
            tunnel.silent = True

            async def one_is_stored_and_unanswered():
                names = await asyncio.to_thread(stored)
                return len(names) > log.read_text().count("Created")

            await eventually(one_is_stored_and_unanswered)
            process.terminate()
        assert await asyncio.to_thread(process.wait, 30) == code
    told = len(stored()) - 1
    assert re.fullmatch(
        rf"Stopped: {told:,} written, {TOTAL - told - 1:,} not written \(.*\), "
        rf"1 sent with an unknown outcome \(ConfigMap {namespace}/c{told:04}\)",
        log.read_text().splitlines()[-1],
    )


def test_after_an_error_the_last_line_counts_all_statements(cli, stored, namespace):
    script = f"CREATE (first:ConfigMap);\n{creating(['a', 'B', 'c'])};\nCREATE (last:ConfigMap);"
    ran = cli("shell", "-l", "error", stdin=script)
    assert (ran.code, stored()) == (2, ["a", "first"])
    error, last = ran.err.splitlines()[-2:]
    assert error.startswith("error: ") and last == (
        f"Stopped: 2 written, 2 not written (ConfigMap {namespace}/B; ConfigMap {namespace}/c); "
        "the remaining statements wrote nothing"
    )


def test_one_write_that_is_refused_needs_no_count(cli, stored):
    (line,) = cli("query", creating(["B"])).err.splitlines()
    assert line.startswith("error: ")


def test_the_count_names_the_context(cli, stored, sandbox, namespace, use_contexts):
    cli("query", creating(["b"]))
    use_contexts(one=sandbox.new_namespace(), two=namespace)
    ran = cli("query", f"IN one, two {creating(['a', 'b'])}")
    assert ran.err.splitlines()[-1] == (
        f"Stopped: 3 written, 1 not written (ConfigMap {namespace}/b in context two)"
    )
