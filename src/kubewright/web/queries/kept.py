"""The whole of each result that a page shows a part of, to be sorted and exported.

Running the query again would not do: the cluster moves on, and a write cannot be repeated.
"""

from kubewright.engine.execute.results import Result
from kubewright.web.messages import Refusal
from kubewright.web.queries.script import ConsoleRun

_KEPT = 8


class KeptRuns:
    """By a name that the page gives each run. A page names the one that it no longer shows."""

    def __init__(self) -> None:
        self._runs: dict[str, ConsoleRun] = {}

    def keep(self, name: str, run: ConsoleRun, replaces: str = "") -> None:
        self._runs.pop(replaces, None)
        self._runs.pop(name, None)
        self._runs[name] = run
        if len(self._runs) > _KEPT:
            del self._runs[next(iter(self._runs))]

    def result(self, name: str, position: int) -> tuple[Result, bool]:
        """And whether it is from the console's own cluster."""
        results = self._runs[name].results if name in self._runs else []
        if not 0 <= position < len(results):
            raise Refusal(410, "the console no longer holds this result; run the query again")
        statement, result = results[position]
        return result, not statement.contexts
