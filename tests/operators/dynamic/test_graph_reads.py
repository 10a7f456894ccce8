"""Rules over paths, subqueries and `can()` run again when what those read changes."""

from tests.engine.test_list_writes import budget, running_pod
from tests.harness.offline import reference
from tests.harness.server import ready_condition
from tests.support import eventually

ROOT = {"resourceKind": "configmaps", "selector": {"matchLabels": {"root": "yes"}}}


async def keeps(lab, expected):
    await lab.until("configmap", "root", lambda c: c["metadata"]["annotations"]["seen"] == expected)


async def reports(lab, reason):
    (rule,) = await lab.list("dynamicoperators")
    return ready_condition({"status": {}} | rule).get("reason") == reason


async def owned_by(lab, kind, name, owner):
    owners = {"ownerReferences": [reference(owner)] if owner else None}
    return await lab.patch(kind, name, {"metadata": owners})


async def test_a_path_runs_again_when_any_link_on_it_comes_or_goes(lab):
    root = await lab.create("configmap", "root", labels={"root": "yes"})
    middle = await lab.create("serviceaccount", "middle")
    await lab.create("secret", "leaf")
    found = "COLLECT { MATCH (self)-[*]->(s:Secret) RETURN DISTINCT s.name }"
    await lab.rule(
        **ROOT, reconcile=f'KEEP self.metadata.annotations.seen = "+" + join({found}, ",")'
    )
    await keeps(lab, "+")
    await owned_by(lab, "serviceaccount", "middle", root)
    await lab.at_rest()
    await owned_by(lab, "secret", "leaf", middle)
    await keeps(lab, "+leaf")
    await owned_by(lab, "serviceaccount", "middle", None)
    await keeps(lab, "+")
    await owned_by(lab, "serviceaccount", "middle", root)
    await keeps(lab, "+leaf")
    await lab.patch("serviceaccount", "middle", imagePullSecrets=[{"name": "pull"}])
    await lab.at_rest()
    await lab.create("secret", "pull")
    await keeps(lab, "+leaf,pull")
    await owned_by(lab, "secret", "leaf", None)
    await keeps(lab, "+pull")
    await lab.delete("serviceaccount", "middle")
    await keeps(lab, "+")


async def test_a_path_to_owners_runs_again_too(lab):
    top = await lab.create("secret", "top")
    middle = await lab.create("serviceaccount", "middle")
    await lab.create("configmap", "root", labels={"root": "yes"})
    await owned_by(lab, "configmap", "root", middle)
    query = "KEEP self.metadata.annotations.seen = COUNT { (self)<-[:OWNS*]-(:Secret) }"
    await lab.rule(**ROOT, reconcile=query)
    for owner, count in ((None, "0"), (top, "1"), (None, "0")):
        await owned_by(lab, "serviceaccount", "middle", owner)
        await keeps(lab, count)


async def test_a_path_search_that_explodes_meets_the_timeout(lab):
    maps = [await lab.create("configmap", f"m{n}") for n in range(12)]
    for each in maps:
        owners = {"ownerReferences": [reference(other) for other in maps if other is not each]}
        await lab.patch("configmap", each["metadata"]["name"], {"metadata": owners})
    await lab.patch("configmap", "m0", labels={"root": "yes"})
    query = "RETURN [n IN range(1, 999) | COUNT { (self)-[:OWNS*5]->(:cm) WHERE n > 0 }]"
    await lab.rule(**ROOT, timeout="1s", reconcile=query)
    await eventually(lambda: reports(lab, "Timeout"))


async def test_can_runs_again_when_a_binding_or_its_role_changes(lab):
    await lab.create("configmap", "root", labels={"root": "yes"})
    await lab.rule(
        **ROOT, reconcile='KEEP self.metadata.annotations.seen = can("ada", "get", self)'
    )
    await keeps(lab, "false")
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]
    await lab.bind("Role", "reader", rules, {"kind": "User", "name": "ada"})
    await keeps(lab, "true")
    await lab.patch("role", "reader", rules=[])
    await keeps(lab, "false")


async def test_a_rule_writes_into_a_list_of_its_watched_object(lab):
    await running_pod(lab, "a", "web")
    query = """UNWIND containers(self) AS c WITH c WHERE NOT c.image STARTS WITH "mirror/"
        SET c.image = "mirror/" + c.image"""
    await lab.rule(resourceKind="pods", reconcile=query)
    await lab.until("pod", "a", lambda pod: pod["spec"]["containers"][0]["image"] == "mirror/same")


async def test_a_refused_eviction_is_reported_tried_again_and_spends_no_delete_limit(lab):
    await running_pod(lab, "a", "db")
    await budget(lab, "db", 1)
    await lab.rule(
        resourceKind="pods", reconcile="EVICT self", deleteLimit={"count": 1, "per": "1h"}
    )

    await eventually(lambda: reports(lab, "EvictionRefused"))
    await eventually(lambda: len(lab.requests("create", resource="pods")) > 1)
    await lab.delete("pdb", "db")
    await lab.gone("pod", "a")
    await running_pod(lab, "b", "db")
    await eventually(lambda: reports(lab, "DeleteLimitReached"))
