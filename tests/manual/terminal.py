"""A reader's shell, into which a page's commands are typed as they stand."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from kubewright.sandbox.binaries import find_binaries
from tests.manual.pages import blocks_of, commands_in
from tests.support import free_port, wait_for

_END = "the command has ended with"


def fits(output, shown):
    """`...` stands for any text in a line, or alone on its line for any number of lines."""
    lines = (
        r"(?:.*\n)*?" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + r"\n"
        for line in shown.strip().split("\n")
    )
    return re.fullmatch("".join(lines), output.strip() + "\n")


class Terminal:
    """It has a home of its own, so `sandbox up` starts a sandbox that no other test shares."""

    def __init__(self, folder, kubeconfig=None, *, programs=(Path(sys.executable).parent,)):
        self.folder, home = folder, folder / ".home"
        (home / ".cache/kubewright").mkdir(parents=True)
        (home / ".cache/kubewright/sandbox").symlink_to(user_cache_path("kubewright") / "sandbox")
        path = [*map(str, programs), str(find_binaries(None)), os.environ["PATH"]]
        env = {"HOME": str(home), "PATH": ":".join(path)}
        env["KUBEWRIGHT_HEALTH_PROBE_BIND_ADDRESS"] = "127.0.0.1:0"
        env |= {"KUBECONFIG": str(kubeconfig)} if kubeconfig else {}
        self._shell = subprocess.Popen(
            ["bash", "-o", "pipefail"],
            cwd=folder,
            env=os.environ | env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._shell:
            try:
                self.type("kubewright sandbox down")
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(self._shell.pid, signal.SIGKILL)

    def type(self, command):
        """Gives its exit status and its output."""
        self._shell.stdin.write(f"{{ {command}\n}} </dev/null; printf '\\n{_END} %s\\n' $?\n")
        self._shell.stdin.flush()
        lines = []
        while not (line := self._shell.stdout.readline()).startswith(_END):
            assert line, f"the shell has ended: {''.join(lines)}"
            lines.append(line)
        return int(line.split()[-1]), "".join(lines)

    def run(self, command):
        status, output = self.type(command)
        assert status == 0, f"{command}\n{output}"
        return output

    def start(self, command, says):
        """For a command that runs until it is stopped."""
        log = self.folder / f"{free_port()}.log"
        self.run(f"{command.removesuffix('&')} >{log} 2>&1 &")
        wait_for(lambda: log.exists() and says in log.read_text(), timeout=60)

    def shows(self, command, shown):
        """A reader takes longer to type than the cluster takes to catch up."""

        def check():
            output = self.type(command)[1]
            assert fits(output, shown), f"{command}\n{output}"
            return True

        wait_for(check, timeout=40)

    def follow(self, blocks, typed=lambda command: command):
        """`typed` gives what is typed in place of a command."""
        for language, text, file in blocks:
            if file:
                (self.folder / file).write_text(text)
            for command in commands_in(text) if language == "sh" else ():
                self.run(typed(command))
            for step in re.split(r"(?m)^\$ ", text)[1:] if language == "console" else ():
                command, _, shown = step.partition("\n")
                self.shows(typed(command), shown) if shown else self.run(typed(command))

    def follow_page(self, path, typed=lambda command: command):
        self.follow(blocks_of(path), typed)
