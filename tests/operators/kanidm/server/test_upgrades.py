"""Which images may follow which."""

import pytest

from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.server.kanidmd.releases import Reference
from kubewright.operators.kanidm.server.statefulsets.upgrades import objection
from tests.operators.kanidm.server.site import IMAGE, claim

OLD = "kanidm/server:1.9.2"


async def image(site):
    return (await site.template())["spec"]["containers"][0]["image"]


@pytest.mark.parametrize(
    ("wanted", "if_passed", "if_failed"),
    [
        ("kanidm/server:1.9.2", True, True),
        ("kanidm/server:1.9.10", True, True),
        ("kanidm/server:1.9", True, True),
        ("kanidm/server:1.9.1", False, False),
        ("kanidm/server:1.8.9", False, False),
        ("registry:5000/server:v1.10.0-dev@sha256:0a", True, False),
        ("kanidm/server:1.11.0", False, False),
    ],
)
def test_what_may_follow(wanted, if_passed, if_failed):
    releases = [Reference.parse(each).release for each in (OLD, wanted)]
    allowed = [objection(*releases, passed=passed) is None for passed in (True, False)]
    assert allowed == [if_passed, if_failed]


@pytest.mark.parametrize("name", ["server", "server:latest", "host:1.2/server", "s@sha256:1.2"])
def test_an_image_may_name_no_release(name):
    assert Reference.parse(name).release is None


async def test_a_blocked_image_is_not_rolled_out(site):
    site.node.verdict = "FAIL"
    it = await site.start(image=OLD, storage=claim())
    assert (it.status.version.image_tag, it.status.version.upgrade_check_result) == (
        "1.9.2",
        "failed",
    )
    pods = await site.pod_uids()
    await site.change("UpgradeBlocked", "downgrade", image="kanidm/server:1.8.0")
    await site.change("UpgradeBlocked", "1.10 has to come first", image="kanidm/server:1.11.0")
    it = await site.change("UpgradeBlocked", "supported", image="kanidm/server:2.0.0")
    assert it.status.version.compatibility_result == "incompatible"
    patched = [{"name": "kanidm", "image": IMAGE}]
    await site.change("UpgradeBlocked", "has not passed", image=OLD, containers=patched)
    assert (await image(site), await site.pod_uids()) == (OLD, pods)
    for reason in ("UpgradeBlocked", "VersionIncompatible", "UpgradeCheckFailed"):
        await site.has_event(reason)

    site.node.verdict = "PASS"
    await site.run_again()
    assert (await site.comes_to()).status.version.image_tag == "1.10.5"
    await site.check_settled()


async def test_the_checks_can_be_turned_off(site):
    await site.start(storage=claim(), disableUpgradeChecks=True)
    await site.change(image=OLD)
    assert await image(site) == OLD
    assert not any("upgrade-check" in each for _, each in site.node.commands)


async def test_an_image_that_never_ran_can_be_taken_back(site):
    site.node.broken_images.add(IMAGE)
    await site.start(image=OLD, storage=claim())
    await site.edit(Kanidm, "idm", spec={"image": IMAGE})
    await site.comes_to("ReplicaFailure")
    await site.change(image=OLD)
