"""What a mutating webhook puts into an owned object is not drift, for a rule or a reconciler."""

import json
import ssl
from base64 import b64encode

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

import kubewright as kw
from kubewright.kinds import ConfigMap, ServiceAccount
from kubewright.sandbox.credentials import Authority
from tests.operators.dynamic.lab import WRITES
from tests.operators.dynamic.test_drift import edit, owning, rerun
from tests.support import eventually

STATED, INJECTED = {"a": "1"}, {"injected": "1"}


async def inject(request):
    review = await request.json()
    patch = json.dumps([{"op": "add", "path": "/data/injected", "value": "1"}])
    answer = {"patchType": "JSONPatch", "patch": b64encode(patch.encode()).decode()}
    answer |= {"uid": review.pop("request")["uid"], "allowed": True}
    return web.json_response(review | {"response": answer})


@pytest.fixture
async def injecting(lab, tmp_path):
    """Adds a key to each ConfigMap named "it" in the lab's namespace."""
    authority, app = Authority(tmp_path / "ca"), web.Application()
    app.router.add_post("/", inject)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*authority.server())
    server = TestServer(app)
    await server.start_server(ssl=tls)
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    trusted = b64encode(authority.certificate.read_bytes()).decode()
    hook = {
        "name": "inject.example.dev",
        "clientConfig": {"url": str(server.make_url("/")), "caBundle": trusted},
        "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}},
        "matchConditions": [{"name": "it", "expression": "object.metadata.name == 'it'"}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    await lab.create("mutatingwebhookconfiguration", lab.namespace, webhooks=[hook])

    async def is_called():
        made = await lab.create("configmap", "it", data=STATED)
        await lab.delete("configmap", "it")
        return "injected" in made["data"]

    await eventually(is_called)
    yield
    await lab.delete("mutatingwebhookconfiguration", lab.namespace)
    await server.close()


async def is_repaired(lab):
    await lab.until("configmap", "it")
    await edit(lab, "configmap", "it", "kubectl-edit", {"data": {"added": "1", "injected": "2"}})
    await lab.until("configmap", "it", lambda it: it["data"] == STATED | INJECTED)


async def test_a_rule_does_not_fight_it(lab, injecting):
    await owning(lab, 'MERGE (:ConfigMap {name: "it", data: {a: "1"}})', "configmap", "it")
    await is_repaired(lab)
    await lab.at_rest()
    before = lab.requests(*WRITES, resource="configmaps")
    await rerun(lab)
    assert lab.requests(*WRITES, resource="configmaps") == before and len(before) <= 3


async def test_a_reconciler_does_not_fight_it(lab, injecting):
    runs, kubeconfig = [], lab.sandbox.kubeconfig_for(lab.user, ["system:masters"])

    @kw.reconciler(ServiceAccount, owns=[ConfigMap], name="injected.example.dev")
    async def state(it, cluster):
        runs.append(it)
        return kw.Ready(children=[ConfigMap("it", data=STATED)])

    async with kw.running(state, kubeconfig=kubeconfig, namespace=lab.namespace):
        await is_repaired(lab)
    before = lab.requests(*WRITES, resource="configmaps")
    runs.clear()
    async with kw.running(state, kubeconfig=kubeconfig, namespace=lab.namespace):
        await eventually(lambda: runs)
    assert lab.requests(*WRITES, resource="configmaps") == before and len(before) <= 3
