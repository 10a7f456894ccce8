"""What a policy answers when the API server asks it about a write."""

import asyncio
from datetime import UTC, datetime

import pytest

from tests.harness.server import connect, ready_condition
from tests.operators.dynamic.lab import job, pod, workload
from tests.policies.lab import (
    NO_BAD_KEYS,
    NO_LATEST,
    UNIQUE_HOSTS,
    WEBHOOK_KINDS,
    configmap,
    ingress,
)
from tests.support import eventually, install

DENY_KEYS = {"resourceKind": "configmaps", "enforcement": "Deny", "validate": NO_BAD_KEYS}
DENY_LATEST = {"resourceKind": "pods", "enforcement": "Deny", "validate": NO_LATEST}
DENY_HOSTS = {"resourceKind": "ingresses", "enforcement": "Deny", "validate": UNIQUE_HOSTS}
LATEST = [{"name": "main", "image": "app:latest"}]


async def test_audit_has_no_webhook_warn_tells_and_deny_refuses(lab):
    await lab.rule(**DENY_KEYS | {"enforcement": None}, description="Keys are good.")
    assert [await lab.entries(kind) for kind in WEBHOOK_KINDS] == [{}, {}]
    assert await lab.warnings(configmap("a", "bad")) == ""

    await lab.edit(enforcement="Warn", severity="high")
    said = await lab.warnings(configmap("b", "bad"))
    assert "rule: bad is bad (high)" in said and "Keys are good." in said
    assert (await lab.entries())["rule"]["failurePolicy"] == "Ignore"

    await lab.edit(enforcement="Deny")
    assert (await lab.refusal("cm", configmap("c", "bad1", "bad2", "good"))).endswith(
        "denied the request: bad1 is bad (high); bad2 is bad (high). Keys are good."
    )
    assert await lab.refusal("cm", configmap("c", "good")) == ""
    assert (await lab.entries())["rule"]["failurePolicy"] == "Fail"

    await lab.edit(reason="DryRun", dryRun=True)
    assert "bad is bad" in await lab.warnings(configmap("d", "bad"))
    await lab.edit(reason="Suspended", dryRun=False, suspend=True)
    assert await lab.entries() == {}
    await lab.edit(suspend=False)
    assert "bad is bad" in await lab.refusal("cm", configmap("e", "bad"))
    await lab.delete("dynamicoperator", "rule")
    await lab.gone("dynamicoperator", "rule")
    assert await lab.entries() == {}


async def test_an_update_is_refused_only_for_a_new_finding(lab):
    await lab.create("cm", "old", data={"bad1": "x", "bad2": "x"}, finalizers=["example.dev/hold"])
    await lab.rule(**DENY_KEYS)
    assert await lab.patch_refusal("cm", "old", {"data": {"good": "x"}}) == ""
    assert await lab.patch_refusal("cm", "old", {"data": {"bad2": None}}) == ""
    said = await lab.patch_refusal("cm", "old", {"data": {"bad3": "x"}})
    assert "bad3 is bad" in said and "bad1" not in said
    assert await lab.delete_refusal("cm", "old") == ""
    assert await lab.patch_refusal("cm", "old", {"metadata": {"finalizers": None}}) == ""
    await lab.gone("cm", "old")


async def test_a_second_finding_with_the_same_words_is_new(lab):
    await lab.create("cm", configmap("old", "bad1"))
    alike = NO_BAD_KEYS.replace('key + " is bad"', '"a bad key"')
    await lab.rule(**DENY_KEYS | {"validate": alike})
    assert "a bad key" in await lab.patch_refusal("cm", "old", {"data": {"bad2": "x"}})


async def test_leaving_and_entering_the_selector_are_judged(lab):
    await lab.rule(**DENY_KEYS, selector={"matchLabels": {"checked": "yes"}})
    await lab.create("cm", configmap("in", labels={"checked": "yes"}))
    await lab.create("cm", configmap("out", "bad"))
    leave = {"metadata": {"labels": {"checked": None}}}
    assert "bad is bad" in await lab.patch_refusal("cm", "in", leave | {"data": {"bad": "x"}})
    assert await lab.patch_refusal("cm", "in", leave) == ""
    enter = {"metadata": {"labels": {"checked": "yes"}}}
    assert "bad is bad" in await lab.patch_refusal("cm", "out", enter)


async def test_old_self_and_request_judge_the_write_and_deletes_need_the_operation(lab):
    frozen = """
        WITH self WHERE oldSelf IS NOT NULL AND self.data.size != oldSelf.data.size
        RETURN "size was " + oldSelf.data.size AS message;
        WITH self WHERE request.user = "intern" AND "young" IN request.groups
        RETURN "not by " + request.user + ", dry run " + toString(request.dryRun) AS message
    """
    await lab.rule(**DENY_KEYS | {"validate": frozen})
    assert (await lab.entries())["rule"]["rules"][0]["operations"] == ["CREATE", "UPDATE"]
    await lab.create("cm", "a", data={"size": "1"})
    assert "size was 1" in await lab.patch_refusal("cm", "a", {"data": {"size": "2"}})
    async with connect(lab.sandbox.kubeconfig_for("intern", ["young", "system:masters"])) as intern:
        assert "dry run true" in await lab.refusal("cm", configmap("b"), client=intern)

    keep = 'WITH self WHERE request.operation = "DELETE" AND self.data.keep IS NOT NULL'
    await lab.create("cm", configmap("kept", "keep"))
    await lab.create("cm", configmap("other", "bad"))
    await lab.edit(validate=f'{keep} RETURN self.name + " stays" AS message; {NO_BAD_KEYS}')
    assert "kept stays" in await lab.delete_refusal("cm", "kept")
    assert await lab.delete_refusal("cm", "other") == ""


async def test_a_policy_on_pods_refuses_each_workload_and_an_ephemeral_container(lab):
    await lab.rule(**DENY_LATEST)
    template = workload("w", containers=LATEST)["spec"]["template"]
    selected = {"selector": {"matchLabels": {"app": "w"}}, "template": template}
    once = job("w")["spec"]["template"]
    once["spec"]["containers"] = LATEST
    for kind, content in {
        "pod": {"spec": template["spec"]},
        "deployment": {"spec": selected},
        "replicaset": {"spec": selected},
        "statefulset": {"spec": selected},
        "daemonset": {"spec": selected},
        "replicationcontroller": {"spec": {"template": template}},
        "job": {"spec": {"template": once}},
        "podtemplate": {"template": template},
        "cronjob": {"spec": {"schedule": "@daily", "jobTemplate": {"spec": {"template": once}}}},
    }.items():
        said = await lab.refusal(kind, {"metadata": {"name": "w"}} | content)
        assert "main runs app:latest" in said, kind
    assert "spec.jobTemplate.spec.template.spec.containers" in said

    await lab.create("pod", pod("good"))
    debug = {"spec": {"ephemeralContainers": [{"name": "debug", "image": "shell:latest"}]}}
    assert "debug runs" in await lab.patch_refusal("pod", "good", debug, "/ephemeralcontainers")


async def test_a_template_is_judged_with_a_pods_labels_defaults_and_owner(lab):
    as_a_pod = """
        WITH self, self.spec.containers[0] AS c
        RETURN self.spec.serviceAccountName + " " + c.resources.requests.cpu + " "
            + self.metadata.ownerReferences[0].kind AS message
    """
    wanted = [{"key": "app", "operator": "In", "values": ["web"]}]
    wanted += [{"key": "example.dev/skip", "operator": "DoesNotExist"}]
    await lab.rule(**DENY_LATEST | {"validate": as_a_pod}, selector={"matchExpressions": wanted})
    limited = [{"name": "main", "image": "app:1", "resources": {"limits": {"cpu": "2"}}}]
    said = await lab.refusal("deploy", workload("web", containers=limited))
    assert "default 2 ReplicaSet" in said
    await lab.stop()
    assert "failed calling webhook" in await lab.refusal("deploy", workload("web"))
    assert "failed calling webhook" in await lab.refusal("pod", pod("a", {"app": "web"}))
    assert await lab.refusal("deploy", workload("other")) == ""
    assert await lab.refusal("pod", pod("unlabelled")) == ""
    assert await lab.refusal("pod", pod("a", {"app": "web", "example.dev/skip": "1"})) == ""


async def test_a_workload_from_before_the_policy_still_gets_its_pods(lab):
    async def has_pods(count):
        return len(await lab.names("pod")) == count

    await lab.create("deploy", workload("old", 1, containers=LATEST))
    await eventually(lambda: has_pods(1))
    await lab.rule(**DENY_LATEST, exemptions=[{"name": "spared"}])
    assert await lab.patch_refusal("deploy", "old", {"spec": {"replicas": 2}}, "/scale") == ""
    await eventually(lambda: has_pods(2))
    await lab.create("deploy", workload("spared", 1, containers=LATEST))
    await eventually(lambda: has_pods(3))
    restart = {"spec": {"template": {"metadata": {"annotations": {"restarted": "now"}}}}}
    assert await lab.patch_refusal("deploy", "old", restart) == ""
    await eventually(lambda: has_pods(4))

    forged = pod("forged", image="app:latest")
    forged["metadata"]["ownerReferences"] = (await lab.list("pod"))[0]["metadata"][
        "ownerReferences"
    ]
    assert "main runs app:latest" in await lab.refusal("pod", forged)


@pytest.fixture(scope="module")
def pools(sandbox):
    scale = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
    sized = {"type": "object", "properties": {"size": {"type": "integer"}}}
    schema = {"type": "object", "properties": {"spec": sized, "status": sized}}
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"scale": scale}}
    spec = {"group": "example.dev", "scope": "Namespaced"}
    spec["names"] = {"kind": "Pool", "plural": "pools"}
    spec["versions"] = [version | {"schema": {"openAPIV3Schema": schema}}]
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    install(sandbox, head | {"metadata": {"name": "pools.example.dev"}, "spec": spec})


async def test_scale_is_judged_as_the_object_that_it_scales(lab, pools):
    def at_most(field):
        query = f'WITH self WHERE self.spec.{field} > 3 RETURN "too many" AS message'
        return {"enforcement": "Deny", "validate": query}

    small = {"matchLabels": {"small": "yes"}}
    await lab.rule(resourceKind="deployments", selector=small, **at_most("replicas"))
    await lab.rule("pools", resourceKind="pools", **at_most("size"))
    await lab.create("deploy", workload("free", 0))
    await lab.create("deploy", "small", labels={"small": "yes"}, spec=workload("small", 0)["spec"])
    await lab.create("pool", "small", spec={"size": 1})
    for kind in ("deploy", "pool"):
        assert await lab.patch_refusal(kind, "small", {"spec": {"replicas": 2}}, "/scale") == ""
        said = await lab.patch_refusal(kind, "small", {"spec": {"replicas": 4}}, "/scale")
        assert "too many" in said
    assert await lab.patch_refusal("deploy", "free", {"spec": {"replicas": 4}}, "/scale") == ""

    clamp = "WITH self WHERE self.spec.replicas > 3 SET self.spec.replicas = 3"
    await lab.edit(mutate=clamp)
    assert await lab.patch_refusal("deploy", "small", {"spec": {"replicas": 9}}, "/scale") == ""
    assert (await lab.get("deploy", "small"))["spec"]["replicas"] == 3


async def test_what_was_just_admitted_is_seen_before_the_watch_brings_it(lab, lag):
    await lab.rule(**DENY_HOSTS)
    await lab.rule(
        "no-tls",
        **DENY_HOSTS | {"validate": 'WITH self WHERE self.name = "vetoed" RETURN "no" AS message'},
    )
    await lab.create("ingress", ingress("taken", "taken.dev"))
    await lab.counted(pass_=1)
    await lab.at_rest()
    caught_up = lag("ingresses")
    before = len(lab.requests("get", "list"))

    assert await lab.refusal("ingress", ingress("dry", "a.dev")) == ""
    assert "no" in await lab.refusal("ingress", ingress("vetoed", "a.dev"), keep=True)
    assert "exists" in await lab.refusal("ingress", ingress("taken", "a.dev"), keep=True)
    assert await lab.refusal("ingress", ingress("first", "a.dev"), keep=True) == ""
    assert "a.dev belongs to first" in await lab.refusal("ingress", ingress("second", "a.dev"))
    assert "belongs to taken" in await lab.refusal("ingress", ingress("second", "taken.dev"))
    racing = (lab.refusal("ingress", ingress(f"r{n}", "b.dev"), keep=True) for n in range(20))
    assert (await asyncio.gather(*racing)).count("") == 1
    assert len(lab.requests("get", "list")) == before

    caught_up.set()
    await lab.delete("ingress", "first")

    async def is_free():
        return await lab.refusal("ingress", ingress("second", "a.dev")) == ""

    await eventually(is_free)


async def test_an_update_stands_in_place_of_its_stored_version(lab):
    total = """
        MATCH (c:ConfigMap {team: "a"}) WITH sum(toInteger(c.data.quota)) AS total
        WHERE total > 10 RETURN "they would have " + toString(total) AS message
    """
    await lab.rule(**DENY_KEYS | {"validate": total}, selector={"matchLabels": {"team": "a"}})
    await lab.create("cm", "one", labels={"team": "a"}, data={"quota": "6"})
    assert await lab.patch_refusal("cm", "one", {"data": {"quota": "7"}}) == ""
    more = {"metadata": {"name": "two", "labels": {"team": "a"}}, "data": {"quota": "4"}}
    assert "would have 11" in await lab.refusal("cm", more)


async def test_an_error_is_no_pass_and_the_failure_policy_decides(lab):
    failing = 'WITH self WHERE 1 / toInteger(self.data.n) > 0 RETURN "positive" AS message'
    await lab.create("cm", "old", data={"n": "0"})
    await lab.rule(reason=None, **DENY_KEYS | {"validate": failing})
    zero = {"metadata": {"name": "zero"}, "data": {"n": "0"}}
    assert "no verdict: validate: line 1" in await lab.refusal("cm", zero)
    assert await lab.patch_refusal("cm", "old", {"metadata": {"labels": {"a": "b"}}}) == ""
    await lab.edit(reason=None, failurePolicy="Ignore")
    assert "no verdict" in await lab.warnings(zero)


async def test_exemptions_are_the_rules_and_end_on_time(lab, clock):
    exemptions = [
        {"name": "named", "reason": "legacy"},
        {"selector": {"matchLabels": {"old": "yes"}}, "until": "2099-01-01"},
        {"namespace": "elsewhere"},
    ]
    await lab.rule(**DENY_KEYS, exemptions=exemptions)
    await lab.create("cm", configmap("named", "bad"))
    await lab.create("cm", configmap("labelled", "bad", labels={"old": "yes"}))
    assert "bad is bad" in await lab.refusal("cm", configmap("other", "bad"))
    results = await lab.reported(
        *(f"skip ConfigMap {n}: bad is bad" for n in ("named", "labelled"))
    )
    assert {"exemption": "legacy"} in [each.get("properties") for each in results]
    assert "elsewhere" in str((await lab.entries())["rule"]["namespaceSelector"])

    await lab.edit(exemptions=[exemptions[0], exemptions[1] | {"until": in_a_minute(clock)}])
    await lab.at_rest()
    clock.advance(61)
    await lab.reported("skip ConfigMap named: bad is bad", "fail ConfigMap labelled: bad is bad")
    assert "bad is bad" in await lab.refusal("cm", configmap("late", "bad", labels={"old": "yes"}))


def in_a_minute(clock):
    return datetime.fromtimestamp(clock.now() + 60, UTC).isoformat()


async def test_no_message_holds_a_secrets_value(lab, capsys):
    leaky = """
        WITH self WHERE self.data.password IS NOT NULL
        RETURN "weak: " + base64decode(self.data.password) AS message,
            self.data.password AS encoded, self.name AS secret;
        WITH self WHERE self.data.password IS NOT NULL AND self.data.password
        RETURN "never" AS message
    """
    await lab.create("secret", "old", stringData={"password": "hunter2"})
    await lab.rule(reason=None, resourceKind="secrets", enforcement="Deny", validate=leaky)
    said = await lab.refusal(
        "secret", {"metadata": {"name": "s"}, "stringData": {"password": "hunter2"}}
    )
    assert "weak: (hidden)" in said and "no verdict" in said
    status = await lab.counted(fail=1, error=1)
    await lab.at_rest()
    results = await lab.results()
    assert {"encoded": "(hidden)", "secret": "old"} in [each.get("properties") for each in results]
    scanned = await lab.program("scan", "-n", lab.namespace, "-ojson")
    assert "weak: (hidden)" in scanned.stdout
    everything = str(
        [said, status, results, await lab.list("core.events"), scanned, capsys.readouterr()]
    )
    assert "hunter2" not in everything and "aHVudGVyMg" not in everything


async def test_the_last_good_version_stays_in_force_across_restarts(lab):
    await lab.rule(**DENY_KEYS)
    rule = await lab.edit(reason="InvalidQuery", validate="RETURN self.dta AS message")
    assert "Stalled" in {each["type"] for each in rule["status"]["conditions"]}
    assert ready_condition(rule)["message"].endswith("generation 1 stays in force")
    await lab.create("cm", configmap("good"))
    for _ in range(2):
        assert "bad is bad" in await lab.refusal("cm", configmap("a", "bad"))
        assert await lab.refusal("cm", configmap("a", "good")) == ""
        await lab.restart()
    await lab.create("cm", configmap("audited"))
    await lab.counted(pass_=3)

    await lab.edit(reason="InvalidQuery", dryRun=True)
    assert "bad is bad" in await lab.warnings(configmap("b", "bad"))
    await lab.edit(dryRun=False, validate=NO_BAD_KEYS.replace('"bad"', '"worse"'))
    assert await lab.refusal("cm", configmap("a", "bad")) == ""

    await lab.rule("never-good", "InvalidQuery", **DENY_KEYS | {"validate": "RETURN 1 AS m"})
    assert list(await lab.entries()) == ["rule"]


async def test_a_policy_and_a_handler_share_a_rule(lab):
    await lab.rule(**DENY_KEYS, onCreate='SET self.metadata.labels.seen = "yes"')
    assert "bad is bad" in await lab.refusal("cm", configmap("a", "bad"))
    await lab.create("cm", configmap("a"))
    await lab.until("cm", "a", lambda found: found["metadata"]["labels"]["seen"])
    await lab.edit(validate=None, enforcement=None)
    assert await lab.entries() == {}
    await lab.status(lambda status: "findings" not in status and "enforcedGeneration" not in status)


async def test_an_operator_with_no_webhook_says_so_and_leaves_none_behind(lab):
    await lab.rule(**DENY_KEYS)
    await lab.restart(webhook=None)
    said = await lab.reports("dynamicoperator", "rule", "NotEnforced")
    assert said["status"] == "False" and "--admission-url" in said["message"]
    await lab.in_effect()
    await lab.create("cm", configmap("a", "bad"))
    await lab.reported("fail ConfigMap a: bad is bad")
