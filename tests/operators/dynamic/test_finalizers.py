"""Finalizers are held only while they are needed, whatever state the rule is in."""

import pytest

from kubewright.operators.dynamic.state.finalizers import UPSTREAM_FINALIZER
from tests.operators.dynamic.lab import pod
from tests.support import eventually

FAILS = "RETURN toInteger(self.name)"


def finalizers(obj):
    return obj["metadata"].get("finalizers", [])


async def ledgers(lab, rule):
    return {name for name in await lab.names("ruleledgers") if rule["metadata"]["uid"] in name}


async def test_only_on_delete_puts_anything_on_a_watched_object(lab):
    before = await lab.create("secret", "a")
    rule = await lab.rule(resourceKind="secrets", onCreate="RETURN 1", onUpdate="RETURN 1")
    await lab.runs(1)
    assert await lab.get("secret", "a") == before
    await lab.edit(onDelete="RETURN 1")
    await lab.until(
        "secret", "a", lambda s: finalizers(s) == [f"kubewright.dev/{rule['metadata']['uid']}"]
    )
    await lab.edit(onDelete=None)
    await lab.until("secret", "a", lambda s: not finalizers(s))


@pytest.mark.parametrize("how", ["running", "down", "forced"])
async def test_deleting_a_rule_leaves_none_of_its_finalizers_and_no_ledger(lab, how):
    await lab.create("secret", "a", finalizers=["example.dev/theirs"])
    rule = await lab.rule(
        resourceKind="secrets",
        onCreate="CREATE (:ConfigMap {name: self.name})",
        onDelete="RETURN 1",
    )
    await lab.until("configmap", "a", finalizers)
    assert await ledgers(lab, rule)
    if how != "running":
        await lab.stop()
    if how == "forced":
        await lab.patch("dynamicoperator", "rule", {"metadata": {"finalizers": None}})
    await lab.delete("dynamicoperator", "rule")
    if how != "running":
        await lab.start()
    await lab.gone("dynamicoperator", "rule")
    if how == "forced":
        await lab.gone("ruleledger", f"{rule['metadata']['uid']}-0")
    assert finalizers(await lab.get("secret", "a")) == ["example.dev/theirs"]
    assert finalizers(await lab.get("configmap", "a")) == []
    assert not await ledgers(lab, rule)


@pytest.mark.parametrize(
    "edit", [{"resourceKind": "configmaps"}, {"namespace": "kube-node-lease"}, {"dryRun": True}]
)
async def test_an_edit_releases_what_the_rule_no_longer_watches(lab, edit):
    await lab.create("secret", "a")
    await lab.rule(resourceKind="secrets", onDelete='CREATE (:sa {name: "ran"})')
    await lab.until("secret", "a", finalizers)
    await lab.edit(**edit)
    await lab.until("secret", "a", lambda secret: not finalizers(secret))
    await lab.at_rest()
    assert await lab.get("serviceaccount", "ran") is None


@pytest.mark.parametrize(
    "edit", [{"onDelete": FAILS}, {"suspend": True}, {"onCreate": "MATCH"}], ids=str
)
async def test_an_object_is_held_for_a_limited_time(lab, edit):
    await lab.restart(max_hold=1.5)
    await lab.create("secret", "a")
    await lab.rule(resourceKind="secrets", onDelete="RETURN 1")
    await lab.until("secret", "a", finalizers)
    await lab.edit(**edit)
    await lab.delete("secret", "a")
    await lab.gone("secret", "a")

    async def warnings():
        return [e for e in await lab.events() if e["reason"] == "HoldExpired"]

    (warning,) = await eventually(warnings)
    assert warning["type"] == "Warning"
    assert f"Secret {lab.namespace}/a" in warning["message"]


async def test_a_failing_on_delete_holds_its_object_until_it_succeeds(lab):
    await lab.create("pod", pod("a"))
    await lab.rule(resourceKind="pods", onDelete=FAILS)
    await lab.until("pod", "a", finalizers)
    await lab.delete("pod", "a")
    await lab.status(lambda status: status["errors"] >= 2)
    assert await lab.get("pod", "a")
    await lab.edit(onDelete='CREATE (:ConfigMap {name: "ran"})')
    await lab.gone("pod", "a")
    assert await lab.get("configmap", "ran")


async def test_a_created_object_goes_at_once_even_under_a_broken_rule(lab):
    await lab.create("secret", "a")
    await lab.rule(resourceKind="secrets", onCreate="CREATE (:ConfigMap {name: self.name})")
    await lab.until("configmap", "a", finalizers)
    await lab.edit(onCreate="MATCH", reason="InvalidQuery")
    await lab.restart()
    await lab.delete("configmap", "a")
    await lab.gone("configmap", "a")


async def test_cyphernetes_finalizer_is_released_after_on_delete_has_run(lab):
    for name in ("stays", "going"):
        await lab.create("secret", name, finalizers=[UPSTREAM_FINALIZER])
    await lab.delete("secret", "going")
    rule = await lab.rule(resourceKind="secrets", onDelete="CREATE (:ConfigMap {name: self.name})")
    await lab.gone("secret", "going")
    ours = [f"kubewright.dev/{rule['metadata']['uid']}"]
    await lab.until("secret", "stays", lambda secret: finalizers(secret) == ours)
    assert await lab.names("configmaps") == {"going"}


async def test_a_namespace_with_held_objects_and_its_rule_can_be_deleted(lab):
    other = await lab.new_namespace("doomed")
    await lab.create("secret", f"{other}/a")
    await lab.rule(
        f"{other}/rule",
        namespace=other,
        resourceKind="secrets",
        onDelete="CREATE (:ConfigMap {name: self.name})",
    )
    await lab.until("secret", f"{other}/a", finalizers)
    await lab.delete("namespace", other)
    await lab.gone("secret", f"{other}/a")
    await lab.gone("dynamicoperator", f"{other}/rule")
