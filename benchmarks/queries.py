"""One-shot queries, each timed as a whole process."""

import asyncio
import json
import re
import sys
from collections.abc import Awaitable, Callable
from functools import partial

from benchmarks import workloads as w
from benchmarks.lab import KUBEWRIGHT, Lab
from benchmarks.processes import Command, measure
from benchmarks.results import BASELINE, OURS, PROTOTYPE, Row, Trial

Contenders = dict[str, Callable[[], Awaitable[Trial]]]

# No server can select by this field, so every contender reads every pod.
_FILTER = (
    "MATCH (p:Pod) WHERE p.spec.terminationGracePeriodSeconds > 60 "
    "RETURN p.metadata.name, p.spec.nodeName"
)
_FILTER_PATH = (
    "{range .items[?(@.spec.terminationGracePeriodSeconds>60)]}"
    '{.metadata.name} {.spec.nodeName}{"\\n"}{end}'
)
_PAGE = 2000
_JOIN = (
    "MATCH (d:Deployment)->(r:ReplicaSet)->(p:Pod)->(s:Service) "
    "RETURN d.metadata.name, r.metadata.name, p.spec.nodeName, s.metadata.name"
)
_JOINED = ("apis/apps/v1/deployments", "apis/apps/v1/replicasets", "api/v1/pods", "api/v1/services")


async def _trial(lab: Lab, command: Command, is_right: Callable[[str], bool]) -> Trial:
    output = lab.folder / "output"
    used = await asyncio.to_thread(measure, command, lab.env, output, lab.settings.limit)
    figures = {"s": used.seconds, "s of CPU": used.cpu, "MiB": used.peak_mib}
    return Trial(figures, used.stopped, used.stopped or is_right(output.read_text("utf-8")))


def _engines(lab: Lab, namespace: str, query: str, is_right: Callable[[str], bool]) -> Contenders:
    programs = {
        OURS: KUBEWRIGHT,
        BASELINE: lab.settings.baseline,
        "Cyphernetes": lab.settings.cyphernetes,
    }
    return {
        name: partial(_trial, lab, [program, "query", "-n", namespace, query], is_right)
        for name, program in programs.items()
        if program
    }


def _curl(lab: Lab) -> Command:
    identity = ["--cacert", lab.folder / "ca.pem", "--cert", lab.folder / "client.pem"]
    # To a client that calls itself curl, the API server sends indented JSON, which is slower.
    return ["curl", "--no-progress-meter", "--fail", "--http1.1", "--user-agent", "kw", *identity]


async def seconds_to_page(lab: Lab, namespace: str, pods: int) -> float:
    """For curl to list them. To send 100,000 in one piece, the API server runs out of memory."""
    url = f"{lab.sandbox.server}/api/v1/namespaces/{namespace}/pods?limit={_PAGE}&continue="
    output, seconds, token = lab.folder / "output", 0.0, ""
    for _ in range(0, pods, _PAGE):
        assert token or not seconds, "the list has ended early"
        used = await asyncio.to_thread(measure, [*_curl(lab), url + token], lab.env, output, 0)
        seconds += used.seconds
        with output.open("rb") as page:
            more = re.search(rb'"continue":"([^"]+)"', page.read(1024))
        token = more[1].decode() if more else ""
    return seconds


def curl(lab: Lab, *paths: str) -> Callable[[], Awaitable[Trial]]:
    """Downloads side by side, and keeps nothing."""
    command = [*_curl(lab), "--parallel", "--parallel-immediate"]
    for path in paths:
        api, _, below = path.partition("/v1/")
        command += ["-o", "/dev/null", f"{lab.sandbox.server}/{api}/v1/namespaces/default/{below}"]
    return partial(_trial, lab, command, lambda _: True)


def _kubectl(lab: Lab, what: str, path: str, lines: list[str]) -> Callable[[], Awaitable[Trial]]:
    command = [lab.sandbox.kubectl_path, "get", what, "-n", "default", "-o", f"jsonpath={path}"]
    return partial(_trial, lab, command, lambda text: sorted(text.splitlines()) == lines)


def _placements(text: str) -> list[str]:
    return sorted(f"{pod['name']} {pod['spec']['nodeName']}" for pod in json.loads(text)["p"])


def _placed(apps: list[int]) -> list[str]:
    return [f"{w.pod_name(a, r)} {w.node_name(a, r)}" for a in apps for r in range(w.REPLICAS)]


async def _seeded(lab: Lab) -> int:
    """Also fills the clients' caches of what the server offers."""
    apps = lab.settings.sized(w.APPS)
    await w.seed_apps(lab, "default", apps)
    warming = _engines(lab, "kube-public", _JOIN, bool)
    for trial in (*warming.values(), _kubectl(lab, "limitranges", "{.kind}", [])):
        await trial()
    return apps


async def filter_pods(lab: Lab) -> Row:
    apps = await _seeded(lab)
    expected = _placed(list(filter(w.is_slow_to_stop, range(apps))))
    row = Row(f"Filter {apps * w.REPLICAS:,} pods")
    contenders = _engines(lab, "default", _FILTER, lambda text: _placements(text) == expected)
    contenders["kubectl"] = _kubectl(lab, "pods", _FILTER_PATH, expected)
    contenders["curl"] = curl(lab, "api/v1/pods")
    await row.race(contenders, lab.settings.rounds)
    row.at_least("times faster than kubectl", row.ratio("kubectl", OURS, "s"), 5)
    row.at_most("times curl's time", row.ratio(OURS, "curl", "s"), 1.5)
    row.at_most("MiB at the peak", max(row.samples[OURS]["MiB"]), 150)
    if "Cyphernetes" in contenders:
        row.at_least("times faster than Cyphernetes", row.ratio("Cyphernetes", OURS, "s"), 1)
    return row


def _joins(lab: Lab, namespace: str, apps: int) -> Contenders:
    served = list(filter(w.is_served, range(apps)))
    names = list(map(w.app_name, served))
    expected = [names, [f"{name}-v1" for name in names], names]

    def is_right(text: str) -> bool:
        found = json.loads(text)
        others = [sorted(each["name"] for each in found[variable]) for variable in "drs"]
        return others == expected and _placements(text) == _placed(served)

    return _engines(lab, namespace, _JOIN, is_right)


async def join(lab: Lab) -> Row:
    apps = await _seeded(lab)
    row = Row(f"Join {apps * w.REPLICAS:,} pods with three other kinds")
    contenders = _joins(lab, "default", apps) | {"curl": curl(lab, *_JOINED)}
    await row.race(contenders, lab.settings.rounds)
    row.at_most("times curl's time", row.ratio(OURS, "curl", "s"), 2)
    if "Cyphernetes" in contenders:
        row.at_least("times faster than Cyphernetes", row.ratio("Cyphernetes", OURS, "s"), 3)
    return row


async def join_growth(lab: Lab) -> Row:
    apps, namespace = await _seeded(lab), await lab.new_namespace()
    tenth = max(1, apps // 10)
    await w.seed_apps(lab, namespace, tenth)
    row = Row("The join at ten times the size")
    small, large = (f"{OURS}, {size * w.REPLICAS:,} pods" for size in (tenth, apps))
    contenders = {
        small: _joins(lab, namespace, tenth)[OURS],
        large: _joins(lab, "default", apps)[OURS],
    }
    await row.race(contenders, lab.settings.rounds)
    row.at_most("times the time", row.ratio(large, small, "s"), 12)
    row.at_most("times the memory", row.ratio(large, small, "MiB"), 12)
    return row


async def path(lab: Lab) -> Row:
    apps, namespace = await _seeded(lab), await lab.new_namespace()
    tenth = max(1, apps // 10)
    await w.seed_apps(lab, namespace, tenth)

    def contender(edge: str, where: str, size: int) -> Callable[[], Awaitable[Trial]]:
        def is_right(text: str) -> bool:
            owners = [each["name"] for each in json.loads(text)["d"]]
            placed = _placed(list(range(size)))
            return owners == list(map(w.app_name, range(size))) and _placements(text) == placed

        query = f"MATCH (d:Deployment){edge}(p:Pod) RETURN d.metadata.name, p.spec.nodeName"
        return _engines(lab, where, query, is_right)[OURS]

    row = Row(f"A path of any length to {apps * w.REPLICAS:,} pods")
    small, spelt = f"{OURS}, {tenth * w.REPLICAS:,} pods", f"{OURS}, the join spelt out"
    contenders = {
        OURS: contender("-[:OWNS*]->", "default", apps),
        spelt: contender("->(:ReplicaSet)->", "default", apps),
        small: contender("-[:OWNS*]->", namespace, tenth),
    }
    await row.race(contenders, lab.settings.rounds)
    row.at_most("times the join's time", row.ratio(OURS, spelt, "s"), 1.3)
    row.at_most("times the time of a tenth", row.ratio(OURS, small, "s"), 12)
    return row


async def get_one(lab: Lab) -> Row:
    await _seeded(lab)
    name, expected = w.pod_name(0, 0), _placed([0])[:1]
    query = f'MATCH (p:Pod {{name: "{name}"}}) RETURN p.spec.nodeName'
    row = Row("Get one pod by name")
    contenders = _engines(lab, "default", query, lambda text: _placements(text) == expected)
    path = "{.metadata.name} {.spec.nodeName}"
    contenders["kubectl"] = _kubectl(lab, f"pod/{name}", path, expected)
    prototype = [sys.executable, "-m", "benchmarks.peers.prototype_get", name]
    contenders[PROTOTYPE] = partial(_trial, lab, prototype, lambda t: t.splitlines() == expected)
    contenders["curl"] = curl(lab, f"api/v1/pods/{name}")
    await row.race(contenders, 3 * lab.settings.rounds)
    row.at_most("times kubectl's time", row.ratio(OURS, "kubectl", "s"), 2.5)
    return row
