"""What people come to a query tool for, through the command line."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.engine.helpers import steady
from tests.support import apply

PROGRAM = Path(sys.executable).with_name("kubewright")


def kubewright(kubeconfig, *arguments):
    command = [PROGRAM, "--kubeconfig", kubeconfig, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def documents(ran):
    """Each statement's result. Anything else on stdout fails to decode."""
    assert ran.returncode == 0, ran.stderr
    return [json.loads(text) for text in re.split(r"(?<=\n\})\n(?=\{)", ran.stdout)]


def names(document):
    return {key: steady([entry["name"] for entry in found]) for key, found in document.items()}


NEEDS = {
    "MATCH (c:CronJob) WHERE c.spec.timeZone = NULL RETURN c.name": {"c": ["nightly"]},
    r'MATCH (s:svc) WHERE s.metadata.annotations.acme\.io/team = "db" RETURN s.name': {"s": ["db"]},
    'MATCH (s:svc) WHERE s.metadata.annotations["acme.io/team"] = "db" RETURN s': {"s": ["db"]},
    'MATCH (p:Pod {"acme.io/tier": "web"}) RETURN p.name': {"p": ["web-*", "web-*"]},
    "MATCH (b:backups.acme.io) RETURN b.name": {"b": ["daily"]},
    "MATCH (p:Pod)->(:pvc)->(v:pv) RETURN p.name, v.name": {"p": ["tools"], "v": ["disk-1"]},
    "MATCH (a:Application)->(s:Service) RETURN s.name": {"s": ["web"]},
    "MATCH (s:Secret) WHERE NOT (s)->(:Pod) RETURN s.name": {
        "s": ["account-token", "backup", "dormant", "forgotten", "tls"]
    },
    "MATCH (dep:Deployment) RETURN dep.name ORDER BY dep.spec.replicas DESC LIMIT 2": {
        "dep": ["web", "cart"]
    },
    'MATCH (p:Pod {namespace: ""}) WHERE p.metadata.name CONTAINS "a.b" RETURN p': {"p": ["a.b"]},
}
TOTAL = "MATCH (p:Pod) RETURN SUM{p.spec.containers[*].resources.limits.cpu} AS c"
AROUND = 'MATCH (s:Service {name: "cart"})->(x) RETURN x.kind'


def test_everyday_questions_get_their_answers(world, tmp_path):
    page = (Path(__file__).parents[2] / "docs/reference/relationships.md").read_text()
    rules = tmp_path / "relationships.yaml"
    rules.write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    flags = ("-n", "shop", "--relationships", rules)
    text = ";".join([*NEEDS, TOTAL, AROUND])
    *found, total, around = documents(kubewright(world.kubeconfig, "query", text, *flags))
    assert dict(zip(NEEDS, map(names, found), strict=True)) == NEEDS
    assert total["aggregate"] == {"c": "1.25"}
    kinds = {"Deployment", "ReplicaSet", "Pod", "Endpoints", "EndpointSlice"}
    assert {entry["kind"] for entry in around["x"]} == kinds


def test_a_kind_that_two_groups_have_lists_both(world):
    ran = kubewright(world.kubeconfig, "query", "MATCH (b:Backup) RETURN b.name")
    assert (ran.returncode > 0, ran.stdout) == (True, "")
    assert "backups.acme.io, backups.other.io" in ran.stderr


@pytest.fixture
def two_clusters(world, sandbox, namespace, tmp_path):
    """A kubeconfig in which `us` is current and `eu` is the world."""
    config = {"current-context": "us", "clusters": [], "users": [], "contexts": []}
    for name, cluster, place in (("eu", world, "shop"), ("us", sandbox, namespace)):
        own = yaml.safe_load(cluster.kubeconfig.read_text())
        for part in ("clusters", "users"):
            config[part].append(own[part][0] | {"name": name})
        context = {"cluster": name, "user": name, "namespace": place}
        config["contexts"].append({"name": name, "context": context})
    path = tmp_path / "kubeconfig"
    path.write_text(yaml.safe_dump(config))
    return path


def test_a_command_or_a_statement_picks_its_clusters(two_clusters):
    before = two_clusters.read_text()
    several = 'IN eu, us MATCH (j:Job) WHERE NOT j.name = "x" RETURN j, COUNT{j} AS n'
    text = f"MATCH (n:Node) RETURN n.name; {several} ORDER BY j.name DESC LIMIT 1"
    nodes, jobs = documents(kubewright(two_clusters, "--context", "eu", "query", text))
    assert names(nodes) == {"n": ["node-1", "node-2"]}
    assert (jobs.pop("eu_aggregate"), jobs.pop("us_aggregate")) == ({"n": 2}, {"n": 0})
    assert names(jobs) == {"eu_j": ["nightly-1"], "us_j": []}
    assert two_clusters.read_text() == before


def test_old_finished_jobs_go_and_running_ones_stay(sandbox, kubectl, namespace):
    world = yaml.safe_load(Path(__file__).with_name("world.yaml").read_text())
    running, finished = (each for each in world if each["kind"] == "Job")
    apply(sandbox, running, finished, namespace=namespace)
    status = json.dumps({"status": finished["status"]})
    kubectl("-n", namespace, "patch", "job/migrate", "--subresource=status", "-p", status)
    text = 'MATCH (j:Job) WHERE j.status.completionTime < datetime() - duration("P2D") DELETE j'
    ran = kubewright(sandbox.kubeconfig, "query", "-n", namespace, text)
    assert (ran.returncode, ran.stdout) == (0, "")
    assert f"migrate in namespace {namespace}" in ran.stderr
    assert kubectl("-n", namespace, "get", "jobs", "-o=name").stdout == "job.batch/nightly-1\n"
