"""A large result stays usable, and says what it leaves out."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from kubewright.kube.api.client import Client
from kubewright.kube.auth.config import load_config
from kubewright.sandbox.control_plane import Sandbox
from tests.web.served import Served

PODS, CONFIG_MAPS = 4900, 99
"""Each pod uses one of these ConfigMaps, and the one that Kubernetes makes."""


async def fill(sandbox, namespace):
    def pod(n):
        source = {"configMapRef": {"name": f"settings-{n % CONFIG_MAPS}"}}
        spec = {"containers": [{"name": "c", "image": "i", "envFrom": [source]}]}
        return "pods", {"metadata": {"name": f"pod-{n}"}, "spec": spec}

    settings = [("configmaps", {"metadata": {"name": f"settings-{n}"}}) for n in range(CONFIG_MAPS)]
    waiting = iter([*settings, *map(pod, range(PODS))])
    async with Client(load_config(sandbox.kubeconfig)) as client:

        async def create():
            for plural, body in waiting:
                await client.request("POST", f"/api/v1/namespaces/{namespace}/{plural}", body=body)

        await asyncio.gather(*(create() for _ in range(16)))


@pytest.fixture
def crowded(servers):
    """A cluster of its own, so that no other test has to list all this."""
    with Sandbox() as sandbox, ThreadPoolExecutor() as beside_playwright:
        namespace = sandbox.new_namespace()
        beside_playwright.submit(asyncio.run, fill(sandbox, namespace)).result()
        yield sandbox, namespace


@pytest.mark.timeout(400)
def test_five_thousand_objects(tab, crowded):
    sandbox, namespace = crowded
    with Served(sandbox.kubeconfig, "-n", namespace) as console:
        tab.open(console).run("MATCH (c:ConfigMap)->(p:Pod) RETURN c, p")
        tab.sees("Showing 300 of 5,000 objects.")
        expect(tab.nodes).to_have_count(300)
        expect(tab.page.locator(".edge")).to_have_count(12)  # two for each flock of pods
        tab.show("JSON")
        expect(tab.result.get_by_role("status")).to_contain_text("of 5,000 entries.")

        tab.show("Table")
        tab.sees("9,800 rows")
        expect(tab.result.get_by_role("status")).to_have_count(0)
        assert tab.rows.count() < 100
        tab.result.get_by_role("button", name="p", exact=True).click()
        expect(tab.column(2).first).to_have_text(f"{namespace}/pod-0")
        tab.result.locator(".scroller").press("End")
        tab.result.get_by_role("button", name="pod-4899").last.click()
        expect(tab.inspector).to_contain_text("name: settings-48")

        tab.click("Live", "switch")
        sandbox.kubectl("delete", "pod/pod-7", "-n", namespace)
        tab.sees("9,798 rows")


def test_a_table_that_is_cut_short_says_so(tab, console):
    digits = list(range(101))
    tab.open(console).run(f"UNWIND {digits} AS a UNWIND {digits} AS b RETURN a, b")
    tab.sees("Showing 10,000 of 10,201 rows")
