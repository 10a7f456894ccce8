"""Today's runtime takes over the objects of a Python reconciler that ran on the release's."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.harness.server import WRITES, Harness
from tests.support import eventually
from tests.upgrade.programs import HOUSEKEEPING, TODAY


class Sites(Harness):
    @contextmanager
    def running_on(self, version, user):
        self.user = f"{user}-{self.namespace}"
        own = {"KUBECONFIG": str(self.sandbox.kubeconfig_for(self.user, self.groups))}
        command = [sys.executable, "-P", Path(__file__).with_name("sites.py")]
        with subprocess.Popen(command, env=os.environ | version.env | own) as process:
            try:
                yield
            finally:
                process.terminate()
        assert process.returncode == 0

    async def has_pages(self, *names):
        """A deleted site's own pages are left to Kubernetes, which is slow to learn a new kind."""

        async def has_them():
            sites = {site["metadata"]["uid"] for site in await self.list("sites")}
            pages = [page["metadata"] for page in await self.list("configmaps")]
            owners = {p["name"]: p["ownerReferences"][0] for p in pages if "ownerReferences" in p}
            assert {name for name in owners if owners[name]["uid"] in sites} == set(names), owners
            assert {page["name"] for page in pages} - owners.keys() <= {"kube-root-ca.crt"}
            return True

        await self.has("configmaps", names, self.mirror)
        await eventually(has_them)

    async def counts(self, name, pages):
        await self.until("site", name, lambda site: site["status"]["pages"] == pages)

    def written(self):
        return {
            f"{each.resource}/{each.name}"
            for each in self.requests(*WRITES)
            if each.resource not in (*HOUSEKEEPING, "customresourcedefinitions")
        }


async def test_children_stay_are_pruned_later_and_go_with_their_owner(release, sandbox, client):
    sites = Sites(sandbox, client, sandbox.new_namespace())
    sites.mirror = await sites.new_namespace("mirror")
    with sites.running_on(release, "release"):
        await eventually(lambda: sandbox.kubectl("get", "sites", check=False).returncode == 0, 60)
        assert release.has_loaded("kubewright.runtime.declaration")
        for name in ("same", "edited", "deleted", "later"):
            await sites.create("site", name, spec={"pages": ["a", "b"], "mirror": sites.mirror})
            await sites.counts(name, 2)
    await sites.patch("site", "edited", spec={"pages": ["a"]})
    await sites.delete("site", "deleted")
    assert (await sites.get("site", "deleted"))["metadata"]["finalizers"]

    with sites.running_on(TODAY, "today"):
        await sites.gone("site", "deleted")
        await sites.counts("edited", 1)
        await sites.has_pages("same-a", "same-b", "edited-a", "later-a", "later-b")
        await sites.patch("site", "later", spec={"pages": ["b"]})
        await sites.counts("later", 1)
        await sites.has_pages("same-a", "same-b", "edited-a", "later-b")
    assert sites.written() == {
        *("sites/deleted", "secrets/deleted-farewell"),
        *("configmaps/deleted-a", "configmaps/deleted-b"),
        *("sites/edited", "configmaps/edited-b"),
        *("sites/later", "configmaps/later-a"),
    }

    with sites.running_on(TODAY, "restarted"):
        await sites.delete("site", "same")
        await sites.gone("site", "same")
        await sites.has_pages("edited-a", "later-b")
    assert await sites.names("secrets") == {"deleted-farewell", "same-farewell"}
    assert [name for name in sites.written() if "/same" not in name] == []
