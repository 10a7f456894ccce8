"""`mutate` changes an object as it is written."""

from tests.operators.dynamic.lab import pod, workload
from tests.policies.lab import configmap
from tests.support import eventually

MIRROR = """
UNWIND containers(self) AS c
WITH c WHERE NOT c.image STARTS WITH "mirror/"
SET c.image = "mirror/" + c.image;
SET self.metadata.labels.mirrored = "yes"
"""


async def test_it_sets_and_removes_with_values_from_other_objects(lab):
    await lab.create("serviceaccount", "team", annotations={"owner": "blue"})
    query = """
        MATCH (a:ServiceAccount {name: "team"})
        SET self.metadata.labels["example.dev/owner"] = a.metadata.annotations.owner,
            self.data.n = 1
        REMOVE self.data.draft
    """
    await lab.rule(resourceKind="configmaps", mutate=query)
    assert await lab.entries() == {}
    made = await lab.create("cm", configmap("a", "draft", "kept"))
    assert made["metadata"]["labels"] == {"example.dev/owner": "blue"}
    assert made["data"] == {"kept": "x", "n": "1"}
    again = await lab.patch("cm", "a", labels={"example.dev/owner": "red"})
    assert again["metadata"]["labels"] == {"example.dev/owner": "blue"}
    generated = await lab.create("cm", {"metadata": {"name": "", "generateName": "x-"}})
    assert generated["data"] == {"n": "1"}

    await lab.edit(exemptions=[{"name": "spared"}])
    assert (await lab.create("cm", configmap("spared", "draft")))["data"] == {"draft": "x"}


async def test_one_that_never_settles_or_writes_another_object_gives_no_verdict(lab):
    await lab.rule(resourceKind="configmaps", mutate='SET self.data.n = self.data.n + "!"')
    assert "running it again" in await lab.refusal("cm", configmap("a", "n"))
    await lab.create("serviceaccount", "other", labels={"a": "b"})
    sneaky = 'MATCH (a:ServiceAccount {name: "other"}) WITH a.metadata.labels AS l SET l.a = "c"'
    await lab.edit(mutate=sneaky)
    assert "no verdict" in await lab.refusal("cm", configmap("a"), keep=True)
    assert (await lab.get("serviceaccount", "other"))["metadata"]["labels"] == {"a": "b"}
    await lab.edit(failurePolicy="Ignore")
    assert "no verdict" in await lab.warnings(configmap("a"))


async def test_a_dry_run_only_lists_what_it_would_change(lab):
    spec = {"resourceKind": "configmaps", "mutate": 'SET self.data.added = "x"', "dryRun": True}
    await lab.rule(reason="DryRun", **spec)
    assert "would change data.added" in await lab.warnings(configmap("a"))
    assert "data" not in await lab.get("cm", "a")
    status = await lab.status(lambda status: status["wouldChange"])
    assert status["wouldChange"][0]["fields"] == ["data.added"]


async def test_a_pod_from_before_can_still_be_updated(lab):
    await lab.create("pod", pod("old"))
    await lab.rule(resourceKind="pods", mutate=MIRROR + ', self.spec.hostname = "fixed"')
    new = await lab.create("pod", pod("new"))
    assert (new["spec"]["containers"][0]["image"], new["spec"]["hostname"]) == (
        "mirror/app:1",
        "fixed",
    )
    old = await lab.patch("pod", "old", labels={"a": "b"})
    assert old["metadata"]["labels"] == {"a": "b", "mirrored": "yes"}
    assert old["spec"]["containers"][0]["image"] == "app:1"
    assert (await lab.kubectl("set", "image", "pod/old", "main=app:2")).returncode == 0
    assert (await lab.get("pod", "old"))["spec"]["containers"][0]["image"] == "mirror/app:2"


async def test_a_workload_is_judged_as_its_pods_will_be_after_other_policies(lab):
    from_mirror = """
        UNWIND containers(self) AS c WITH c WHERE NOT c.image STARTS WITH "mirror/"
        RETURN "not from the mirror" AS message
    """
    await lab.create("deploy", workload("idle", 0))
    await lab.rule(resourceKind="pods", enforcement="Deny", validate=from_mirror)
    await lab.reported("fail Deployment idle: not from the mirror")
    assert "not from the mirror" in await lab.refusal("deploy", workload("web"))

    await lab.rule("mirror", resourceKind="pods", mutate=MIRROR)
    await lab.reported()
    made = await lab.create("deploy", workload("web"))
    assert made["spec"]["template"]["spec"]["containers"][0]["image"] == "app:1"
    (running,) = await eventually(lambda: lab.list("pod"))
    assert running["spec"]["containers"][0]["image"] == "mirror/app:1"
