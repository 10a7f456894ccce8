"""Joins that WHERE spells out, over manifests in a file."""

import asyncio
import json
from functools import partial
from pathlib import Path

from benchmarks.lab import KUBEWRIGHT, Lab
from benchmarks.processes import measure
from benchmarks.results import OURS, Row, Trial
from kubewright.model.objects import Obj

_MANIFESTS = 20_000
_PLAIN = "a plain equality"
_JOINS = {
    _PLAIN: "p.spec.serviceAccountName = s.name",
    "a list's items": "p.spec.containers[*].env[*].valueFrom.secretKeyRef.name = s.name",
    "any()": "any(c IN p.spec.containers WHERE c.name = s.name)",
    "a computed key": 'toLower(p.name) + "-tls" = s.name',
    "a map": "p.metadata.labels = s.metadata.labels",
}


def _pair(number: int) -> list[Obj]:
    name, labels = f"app-{number}", {"app": f"app-{number}", "tier": "web"}
    secret = f"{name}-tls"
    variable = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": secret, "key": "key"}}}
    container = {"name": secret, "image": "app", "env": [{"name": "A", "value": "1"}, variable]}
    spec = {"serviceAccountName": secret, "containers": [container]}
    return [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}}
        | {"spec": spec},
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": secret, "labels": labels}},
    ]


async def list_joins(lab: Lab) -> Row:
    pairs = lab.settings.sized(_MANIFESTS // 2)
    tenth, output = max(1, pairs // 10), lab.folder / "output"

    def file_of(size: int) -> Path:
        items = [each for number in range(size) for each in _pair(number)]
        path = lab.folder / f"pairs-{size}.json"
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}), "utf-8")
        return path

    async def trial(condition: str, size: int) -> Trial:
        query = f"MATCH (p:Pod), (s:Secret) WHERE {condition} RETURN count(*) AS n"
        command = [KUBEWRIGHT, "query", "-ocsv", "--from", files[size], query]
        used = await asyncio.to_thread(measure, command, lab.env, output, lab.settings.limit)
        is_right = output.read_text("utf-8").split() == ["n", str(size)]
        return Trial({"s": used.seconds, "MiB": used.peak_mib}, used.stopped, is_right)

    files = {size: file_of(size) for size in (tenth, pairs)}
    row = Row(f"Join {pairs:,} pods with as many Secrets, from a file")
    contenders = {f"{OURS}, {how}": partial(trial, text, pairs) for how, text in _JOINS.items()}
    plain, items, *_ = others = list(contenders)
    small = f"{items}, {tenth:,} pods"
    contenders[small] = partial(trial, _JOINS["a list's items"], tenth)
    await row.race(contenders, min(3, lab.settings.rounds))
    slowest = max(row.ratio(each, plain, "s") for each in others)
    row.at_most("times the plain equality's time, for the slowest", slowest, 2)
    row.at_most("times the time of a tenth", row.ratio(items, small, "s"), 12)
    return row
