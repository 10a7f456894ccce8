"""Every query in the documentation runs. Writes are dry runs that the server checks."""

import re

import pytest
import yaml

from kubewright.engine.compile.compiler import parse
from kubewright.kube.api.live import LiveReader
from kubewright.kube.api.writer import ApiWriter
from tests.engine.helpers import steady
from tests.harness.offline import previewing, run
from tests.manual.pages import PAGES, ROOT

BLOCK = re.compile(r"^ *```cypher\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
QUERIES = {
    f"{page.name}-{number}": text
    for page in PAGES
    if page.name != "cookbook.md"
    for number, text in enumerate(BLOCK.findall(page.read_text()), 1)
}
RECIPES = {
    section.partition("\n")[0]: BLOCK.findall(section)
    for section in (ROOT / "docs/tasks/cookbook.md").read_text().split("\n### ")[1:]
}
# Rows, and then writes. A line for each recipe, in the cookbook's order.
ANSWERS = yaml.safe_load("""
CPU requests: [[shop, "1.75"], [staging, 100m]]
The pods that request: [[db-0, 1Gi], [cart-*, 512Mi]]
Pods on each node: [[node-1, 2], [node-2, 0]]
Storage claimed: [[gone, 30Gi], [fast, 5Gi]]
Autoscalers: [[web, 2]]
Requests by team: [[storefront, "1.75", "7"]]
Everything that: [[ReplicaSet, web-*], [Pod, web-*], [Pod, web-*]]
What breaks: [[Deployment, web], [HorizontalPodAutoscaler, web], [Ingress, shop],
  [Pod, web-*], [Pod, web-*],
  [PodDisruptionBudget, web], [ReplicaSet, web-*], [Service, web]]
The route from: [[/, [shop, web, web-*], Pending], [/, [shop, web, web-*], Pending]]
Who can read: [[Group, "system:masters"], [ServiceAccount, builder], [ServiceAccount, web]]
Exposed workloads: [[Deployment, cart, builder]]
Services with no ready: [[cart], [db], [legacy]]
Containers that keep: [[tools, shell, 7, OOMKilled]]
Deployments that are short: [[cart, 1], [web, 2]]
Ingress routes: [[pay.example.com, pay]]
Certificates that: [[tls, [shop.example.com], "2021-01-01T00:00:00Z"]]
How long: [[migrate, PT12M30S]]
Containers with no memory: [[cart-*, cart, "shop/cart:latest"], [db-0, db, "postgres:17"],
  [tools, init, "busybox:1"], [tools, proxy, "proxy:latest"]]
Images below: [[shop, "docker.io/shop/web:2.1"]]
Deployments with a container: [[cart], [worker]]
Running Deployments: [[cart]]
Pods that no NetworkPolicy: [[nightly-1-*], [tools], [web-*], [web-*]]
Host paths: [[tools, [/var/log]]]
ServiceAccounts: [[shop, builder]]
Services that are reachable: [[cart, NodePort], [legacy, ClusterIP], [web, ClusterIP]]
Deployments whose images: [[web, ["shop/web:2.1"], ["shop/web:2.2"]]]
Image repositories: [[shop/web, ["shop/web:2.1", "shop/web:2.2"]]]
Secrets that nothing: [[forgotten]]
Claims that nothing: [[old-uploads, 20Gi]]
Pods that nothing: [[tools]]
Delete Jobs: [deleted Job shop/migrate]
Restart: [patched Deployment shop/web]
Scale: [[cart, "1", 0], [web, "2", 0], patched Deployment shop/cart, patched Deployment shop/web]
Copy a namespace: [[worker, storefront], patched Deployment shop/worker]
Move every image: [[cart, "mirror.example.com/shop/cart:latest"],
  [db, "mirror.example.com/library/postgres:17"], [nightly, "mirror.example.com/shop/job:1"],
  [web, "mirror.example.com/shop/web:2.1"], [weekly, "mirror.example.com/shop/job:1"],
  [worker, "mirror.example.com/shop/worker:1"], patched Deployment shop/cart,
  patched StatefulSet shop/db, patched CronJob shop/nightly, patched Deployment shop/web,
  patched CronJob shop/weekly, patched Deployment shop/worker]
Drain a node: [patched Node node-1, deleted Pod shop/tools, deleted Pod staging/a-b]
Copy a Secret: [created Secret staging/pull]
Give each: [[cart, {app: cart}], created PodDisruptionBudget shop/cart]
""")


async def answer(client, text):
    session, preview = previewing(lambda: LiveReader(client), ApiWriter(client, dry_run=True))
    parameters = dict.fromkeys(re.findall(r"\$(\w+)", text), "web")
    rows = (await run(session, text, "shop", parameters=parameters)).rows
    return steady(rows) + [f"{each.action} {each.ref}" for each in preview.differences]


@pytest.mark.parametrize("text", QUERIES.values(), ids=QUERIES)
async def test_a_query_in_the_docs_runs(world_client, text):
    await answer(world_client, text)


@pytest.mark.parametrize("question", RECIPES)
async def test_a_recipe_is_one_query_that_gives_the_right_answer(world_client, question):
    (text,) = RECIPES[question]
    (expected,) = (rows for start, rows in ANSWERS.items() if question.startswith(start))
    assert len(parse(text)) == 1
    assert len(text.splitlines()) <= 10
    assert await answer(world_client, text) == expected
