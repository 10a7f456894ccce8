"""Whether an image may be rolled out. Kanidm migrates its database one release at a time."""

from collections.abc import Collection
from datetime import timedelta

import kubewright as kw
from kubewright.kinds import Pod, StatefulSet
from kubewright.operators.kanidm.api.server import Kanidm, VersionStatus
from kubewright.operators.kanidm.server.kanidmd.commands import image_in, is_ready, kanidmd
from kubewright.operators.kanidm.server.kanidmd.releases import Reference, Release
from kubewright.operators.kanidm.server.statefulsets.template import wanted_image

_NEWEST_MINOR = 11
_VERDICT = r"status\s*:\s*(PASS|FAIL)"
_ASK_AGAIN = timedelta(seconds=30)


def is_supported(release: Release | None) -> bool:
    return release is None or (release.major == 1 and release.minor <= _NEWEST_MINOR)


def objection(running: Release, wanted: Release, *, passed: bool) -> str | None:
    steps = wanted.minor - running.minor
    earlier_patch = wanted.patch is not None and wanted.patch < (running.patch or 0)
    if steps < 0 or (steps == 0 and earlier_patch):
        return "it is a downgrade"
    if steps > 1:
        return f"{running.major}.{running.minor + 1} has to come first"
    if steps == 1 and not passed:
        return "`kanidmd domain upgrade-check` has not passed"
    return None


async def check_upgrade(
    it: Kanidm, sets: Collection[StatefulSet], pods: Collection[Pod], cluster: kw.Cluster
) -> None:
    """Brings `it.status.version` up to date, and raises Stalled if the image has to wait."""
    image = wanted_image(it)
    wanted = Reference.parse(image).release
    version = it.status.version = it.status.version or VersionStatus()
    version.compatibility_result = "compatible" if is_supported(wanted) else "incompatible"
    # An image that never came up has not touched the database, so it can be taken back.
    newest = max(filter(is_ready, pods), key=_release_order, default=None)
    if newest and (tag := _reference(newest).tag) != version.image_tag:
        version.image_tag, version.upgrade_check_result = tag, None
    if it.spec.disable_upgrade_checks:
        return

    is_new = {image_in(each.get("spec.template.spec.containers")) for each in sets} != {image}
    if is_new and not is_supported(wanted):
        message = f"{image} is not among the supported releases, 1.0 to 1.{_NEWEST_MINOR}"
        cluster.event(it, "VersionIncompatible", message, warning=True)
        raise kw.Stalled("UpgradeBlocked", message)
    # In the middle of a rollout there are two, and the image has to be fit to follow both.
    tags = {version.image_tag, *(_reference(pod).tag for pod in pods if is_ready(pod))}
    running = {tag: release for tag in sorted(tags) if (release := Reference("", tag, "").release)}
    if not (running and wanted):
        return
    if newest and (version.upgrade_check_result is None or is_new):
        await _ask(it, version, newest, cluster)
    passed = version.upgrade_check_result == "passed"
    for tag, release in running.items():
        if is_new and (why := objection(release, wanted, passed=passed)):
            message = f"{image} cannot follow {tag}: {why}"
            raise kw.Stalled("UpgradeBlocked", message, recheck=None if passed else _ASK_AGAIN)


async def _ask(it: Kanidm, version: VersionStatus, pod: Pod, cluster: kw.Cluster) -> None:
    try:
        # It exits with 0 whatever it finds.
        verdicts = await kanidmd(cluster, pod, "domain", "upgrade-check", find=_VERDICT)
    except kw.KubewrightError as error:
        version.upgrade_check_result = None
        cluster.event(it, "UpgradeCheckFailed", str(error), warning=True)
        return
    version.upgrade_check_result = "failed" if "FAIL" in verdicts else "passed"
    if "FAIL" in verdicts:
        note = f"`kanidmd domain upgrade-check` in {pod.name} says what has to change"
        cluster.event(it, "UpgradeCheckFailed", note, warning=True)


def _reference(pod: Pod) -> Reference:
    return Reference.parse(image_in(pod.get("spec.containers")))


def _release_order(pod: Pod) -> tuple[int, ...]:
    return tuple(part or 0 for part in _reference(pod).release or ())
