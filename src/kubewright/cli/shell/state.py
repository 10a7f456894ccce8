"""One shell's settings, and running a query under them."""

import time
from dataclasses import dataclass, field

from kubewright.cli.options import Format
from kubewright.cli.output.formats import Printer
from kubewright.cli.output.terminal import Style, say
from kubewright.cli.query_runner import QueryRunner
from kubewright.cli.shell.drawing import draw
from kubewright.cli.shell.macros import Macro
from kubewright.cli.signals import StoppableTally
from kubewright.engine.compile.compiler import parse
from kubewright.engine.execute.results import Result


@dataclass(slots=True)
class Shell:
    queries: QueryRunner
    form: Format
    macros: dict[str, Macro] = field(default_factory=dict)
    multiline: bool = True
    timing: bool = True
    draws: bool = False
    left_to_right: bool = True
    raw: bool = False
    vi: bool = False
    finished: bool = False

    async def run_query(self, text: str, tally: StoppableTally | None) -> None:
        started = time.monotonic()
        statements = parse(text)
        self.queries.graph = self.draws or self.form is Format.NAME
        printer = Printer(self.form, raw=self.raw)

        def show(result: Result) -> None:
            printer.print(result)
            if self.draws and result.graph and result.graph.nodes:
                print(f"\n{draw(result.graph, left_to_right=self.left_to_right)}", flush=True)

        await self.queries.run(statements, {}, show, tally)
        if self.timing and statements:
            say(f"Took {time.monotonic() - started:.3f} s", Style.DIM)
