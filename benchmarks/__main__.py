"""Kubewright and its peers, side by side on one control plane. See docs/internals/benchmarks.md."""

import argparse
import sys
from pathlib import Path

import msgspec
import uvloop

from benchmarks import admission, audit, churn, joins, memory, queries, writes
from benchmarks.lab import Settings, open_lab
from benchmarks.report import chart, table
from benchmarks.results import Row

# What a row leaves behind slows the server, so those that leave little come first.
ROWS = {
    "create": writes.create,
    "latency": writes.latency,
    "pull-secret": writes.pull_secret,
    "create-growth": writes.create_growth,
    "pod-security": admission.pod_security,
    "unique-host": admission.unique_host,
    "audit": audit.first_audit,
    "findings": audit.findings,
    "clearing": audit.clearing,
    "scan": audit.scan,
    "list-joins": joins.list_joins,
    "get": queries.get_one,
    "filter": queries.filter_pods,
    "join": queries.join,
    "join-growth": queries.join_growth,
    "path": queries.path,
    "cleaner": memory.cleaner,
    "rules": memory.many_rules,
    "copies": memory.copies,
    "churn": churn.churn,
    "cleaner-growth": memory.cleaner_growth,
}


async def run(names: list[str], settings: Settings, out: Path) -> bool:
    """Whether every target was met. The table and chart also hold rows saved by earlier runs."""
    met = True
    out.mkdir(parents=True, exist_ok=True)
    async with open_lab(settings) as lab:
        for name in names:
            row = await ROWS[name](lab)
            met &= all(target.holds for target in row.targets)
            print(table(row), flush=True)
            (out / f"{name}.json").write_bytes(msgspec.json.encode(row))
            saved = filter(Path.exists, (out / f"{each}.json" for each in ROWS))
            rows = [msgspec.json.decode(path.read_bytes(), type=Row) for path in saved]
            (out / "tables.md").write_text("\n".join(map(table, rows)), "utf-8")
            (out / "benchmarks.svg").write_text(chart(rows), "utf-8")
    return met


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", choices=ROWS, default=ROWS, metavar="ROW", help=", ".join(ROWS))
    add("--scale", type=float, default=1, help="multiplies every size; try 0.05")
    add("--rounds", type=int, default=5, help="the most turns for each contender")
    add("--limit", type=int, default=45, help="seconds after which a contender is stopped")
    add("--baseline", type=Path, help="another build's kubewright, such as the last release's")
    add("--cyphernetes", type=Path, help="its command-line program")
    add("--cyphernetes-operator", type=Path, help="its operator's program")
    add("--kyverno", type=Path, help="a folder with its three programs, and its CRDs in crds/")
    add("--out", type=Path, default=Path("build/benchmarks"), help="the folder for results")
    given = vars(parser.parse_args())
    names, out = list(dict.fromkeys(given.pop("rows"))), given.pop("out")
    sys.exit(0 if uvloop.run(run(names, Settings(**given), out)) else 1)


if __name__ == "__main__":
    main()
