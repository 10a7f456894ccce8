"""No policy, and no fault of one, may keep a cluster from recovering."""

import asyncio
import json
import ssl
from base64 import b64decode

import aiohttp

from kubewright.operators.dynamic.settings import WebhookEndpoint
from tests.operators.dynamic.lab import pod
from tests.policies.lab import NO_BAD_KEYS, WEBHOOK_KINDS, configmap
from tests.support import eventually

NEVER = {"enforcement": "Deny", "validate": 'RETURN "never" AS message'}
DENY_KEYS = {"resourceKind": "configmaps", "enforcement": "Deny", "validate": NO_BAD_KEYS}


async def test_a_webhook_that_is_down_spares_what_a_cluster_needs_to_come_back(lab):
    home = await lab.new_namespace("home")
    endpoint = WebhookEndpoint(bind_address=lab.address, namespace=home, url=lab.url)
    await lab.restart(webhook=endpoint, namespace=home)
    await lab.rule(
        resourceKind="pods", namespace="", mutate="SET self.metadata.labels.a = 1", **NEVER
    )
    await lab.stop()
    assert "failed calling webhook" in await lab.refusal("pod", pod("p"))
    for spared in (home, "kube-system", "kube-node-lease"):
        await lab.until("serviceaccount", f"{spared}/default")
        assert await lab.refusal("pod", pod(f"{spared}/p")) == ""

    said = await lab.program("operator", "disarm", "--dry-run")
    assert said.stdout.count("deleted (dry run)") == 2 and await lab.entries()
    said = await lab.program("operator", "disarm")
    assert (said.returncode, said.stdout.count("deleted")) == (0, 2), said.stderr
    await lab.in_effect()
    assert await lab.refusal("pod", pod("p")) == ""

    await lab.start(webhook=endpoint, namespace=home)
    await lab.create("pod", pod("kube-system/audited"))
    await lab.reported("fail Pod audited: never", namespace="kube-system")
    await lab.delete("pod", "kube-system/audited")
    await eventually(lab.entries)


async def test_some_kinds_are_only_ever_audited(lab):
    kinds = ["nodes", "leases", "core.events", "events.events.k8s.io", "dynamicoperators"]
    kinds += ["ruleledgers", *WEBHOOK_KINDS, "validatingadmissionpolicies"]
    await lab.create("lease", "leader")
    selected = {"selector": {"matchLabels": {"none": "such"}}}
    for n, kind in enumerate(kinds):
        spec = NEVER | {"mutate": "SET self.metadata.labels.a = 1", "namespace": lab.namespace}
        spec |= {"resourceKind": kind} | (selected if kind != "leases" else {})
        await lab.create("dynamicoperator", f"rule-{n}", spec=spec)
    for n in range(len(kinds)):
        await lab.judged(f"rule-{n}", "AuditOnly")
    await lab.rule("system", "AuditOnly", resourceKind="secrets", namespace="kube-system", **NEVER)
    await lab.rule("reviews", "InvalidSpec", resourceKind="subjectaccessreviews", **NEVER)
    assert [await lab.entries(kind) for kind in WEBHOOK_KINDS] == [{}, {}]
    await lab.reported("fail Lease leader: never")


async def test_a_policy_on_secrets_does_not_keep_the_operator_from_its_certificate(lab):
    await lab.rule(resourceKind="secrets", namespace="default", **NEVER)
    await lab.stop()
    await lab.delete("secret", "default/kubewright-policies-tls")
    await lab.start()

    async def answers():
        return "never" in await lab.refusal("secret", {"metadata": {"name": "default/other"}})

    await eventually(answers)


async def test_an_entry_is_no_wider_than_its_rule_takes_no_parameters_and_is_repaired(lab):
    await lab.rule(**DENY_KEYS, selector={"matchLabels": {"a": "b"}}, timeout="3s")
    entry = (await lab.entries())["rule"]
    assert [each["resources"] for each in entry["rules"]] == [["configmaps"]]
    assert entry["objectSelector"]["matchExpressions"][0]["values"] == ["b"]
    assert entry["namespaceSelector"]["matchExpressions"][1]["values"] == [lab.namespace]
    assert entry["timeoutSeconds"] == 4
    for each in await lab.list("validatingadmissionpolicy"):
        assert "paramKind" not in each["spec"]

    async def is_as_it_was():
        return (await lab.entries()).get("rule") == entry

    ignoring = [entry | {"failurePolicy": "Ignore"}]
    await lab.patch(WEBHOOK_KINDS[0], "kubewright-policies", webhooks=ignoring)
    await eventually(is_as_it_was)
    await lab.delete(WEBHOOK_KINDS[0], "kubewright-policies")
    await eventually(is_as_it_was)
    await lab.at_rest()
    before = lab.writes()
    await lab.rule("bad-label", "InvalidSpec", **DENY_KEYS, selector={"matchLabels": {"a b": "c"}})
    assert await is_as_it_was()
    assert not [each for each in lab.writes()[len(before) :] if "webhook" in each.resource]


async def post(lab, entry, body, path=None):
    config = entry["clientConfig"]
    trust = ssl.create_default_context(cadata=b64decode(config["caBundle"]).decode())
    async with (
        aiohttp.ClientSession() as session,
        session.post(path or config["url"], data=body, ssl=trust) as answer,
    ):
        return answer.status, await answer.text()


def review(**request):
    asked = {"uid": "1", "operation": "CREATE", "resource": {"resource": "configmaps"}}
    return json.dumps({"request": asked | request}).encode()


async def test_a_malformed_or_oversized_review_gets_an_error_and_harms_no_other(lab):
    await lab.rule(**DENY_KEYS)
    entry = (await lab.entries())["rule"]
    deep = b'{"request": {"uid": "1", "operation": "CREATE", "object": {"a": ' + b"[" * 100_000
    malformed = [b"", b"\xff", b"[]", b'{"request": {}}', deep, review(object=[])]
    malformed += [review(object={"metadata": 1}), review(operation="EAT"), review()]
    for body in malformed:
        assert (await post(lab, entry, body))[0] == 400, body[:100]
    assert (await post(lab, entry, b" " * (8 << 20)))[0] == 413
    odd = review(object={"metadata": {"name": [], "labels": 7}, "data": 1})
    status, text = await post(lab, entry, odd)
    assert status == 500 or not json.loads(text)["response"]["allowed"]
    assert "bad is bad" in await lab.refusal("cm", configmap("a", "bad"))
    assert await lab.refusal("cm", configmap("a"), keep=True) == ""


async def test_only_the_api_server_is_told_the_path_and_a_new_leader_changes_it(lab):
    await lab.rule(**DENY_KEYS)
    entry = (await lab.entries())["rule"]
    asked = review(namespace=lab.namespace, object=configmap("a", "bad"))
    assert "bad is bad" in (await post(lab, entry, asked))[1]
    guessed = entry["clientConfig"]["url"].rpartition("/")[0] + "/" + "0" * 32
    assert (await post(lab, entry, asked, guessed))[0] == 404
    await lab.restart()
    await lab.at_rest()
    assert (await lab.entries())["rule"]["clientConfig"]["url"] != entry["clientConfig"]["url"]


async def test_a_slow_policy_meets_its_deadline_and_delays_no_other(lab):
    endless = """
        WITH reduce(n = 0, a IN range(1, 9000) | n + size([b IN range(1, 9000) WHERE b < 0])) AS n
        WHERE n > 0 RETURN "never" AS message
    """
    await lab.rule(**DENY_KEYS)
    await lab.rule(
        "slow", resourceKind="secrets", enforcement="Deny", validate=endless, timeout="2s"
    )
    secret = {"metadata": {"name": "s"}}
    slow = asyncio.gather(*(lab.refusal("secret", secret) for _ in range(8)))
    meanwhile = 0
    while not slow.done():
        assert "bad is bad" in await lab.refusal("cm", configmap("a", "bad"))
        meanwhile += 1
    assert meanwhile > 5
    for said in await slow:
        assert "no verdict: validate: ran for more than 2s" in said
