"""The webhook, as the chart registers it and a real API server calls it."""

import ssl
from base64 import b64decode
from contextlib import asynccontextmanager
from secrets import token_hex

import aiohttp
import pytest

import kubewright as kw
from kubewright.kinds import Secret
from kubewright.kube.auth.config import load_config
from kubewright.operators.kanidm.api.identities import IDENTITIES, KanidmGroup
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.operator import Endpoint, KanidmSettings, kanidm_webhook
from kubewright.runtime.process.manager import connected
from tests.install.test_chart import render
from tests.operators.kanidm.test_validation import GOOD, Judge, servers
from tests.support import apply, eventually, free_port

NAME = "kw-kubewright-kanidm-webhook"


def charted():
    objects = render({"kanidm": {"enabled": True, "webhook": {"enabled": True}}})
    files = {key: b64decode(text) for key, text in objects["Secret", NAME]["data"].items()}
    return objects["ValidatingWebhookConfiguration", NAME], files


class Hook:
    def __init__(self, sandbox, client, namespace, folder):
        self.sandbox, self.namespace, self.folder = sandbox, namespace, folder
        self.port = free_port()
        self.refusal = Judge(client, namespace).refusal
        self.registration, self.files = charted()
        self.save(self.files)

    def save(self, files):
        for name, content in files.items():
            (self.folder / name).write_bytes(content)

    @asynccontextmanager
    async def serving(self, url="https://127.0.0.1:1"):
        pair = self.folder / "tls.crt", self.folder / "tls.key"
        endpoint = Endpoint(f"127.0.0.1:{self.port}", *pair)
        async with (
            connected(load_config(self.sandbox.kubeconfig)) as context,
            kanidm_webhook(kw.Manager(context), KanidmSettings(server_url=url), endpoint),
        ):
            yield

    async def register(self):
        """For this namespace only, and through a Service that leads to loopback."""
        for each in self.registration["webhooks"]:
            each["clientConfig"]["service"]["port"] = self.port
            own = {"kubernetes.io/metadata.name": self.namespace}
            each["namespaceSelector"] = {"matchLabels": own}
        route = {"type": "ExternalName", "externalName": "localhost"}
        service = {"apiVersion": "v1", "kind": "Service", "spec": route}
        apply(
            self.sandbox,
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ops"}},
            service | {"metadata": {"name": NAME, "namespace": "ops"}},
            self.registration,
        )

        async def is_called():
            return f":{self.port}: connect" in await self.refusal(KanidmGroup, {})

        await eventually(is_called)

    async def ask(self, method, path, authority=None, **more):
        trust = ssl.create_default_context(cadata=(authority or self.files["ca.crt"]).decode())
        url, host = f"https://127.0.0.1:{self.port}{path}", f"{NAME}.ops.svc"
        async with (
            aiohttp.ClientSession() as session,
            session.request(method, url, ssl=trust, server_hostname=host, **more) as answer,
        ):
            return answer.status


@pytest.fixture
async def hook(sandbox, client, namespace, kanidm_crds, tmp_path):
    made = Hook(sandbox, client, namespace, tmp_path)
    await made.register()
    yield made
    sandbox.kubectl("delete", "validatingwebhookconfiguration", NAME)


async def test_a_second_resource_for_one_entry_is_refused(hook, client, kubectl):
    other = Judge(client, f"{hook.namespace}-b")
    kubectl("create", "namespace", other.namespace)
    here = {"kanidmRef": {"name": "idm", "namespace": hook.namespace}}
    async with hook.serving():
        for kind in IDENTITIES:
            assert not await hook.refusal(kind, {}, "first", keep=True)
            assert not await other.refusal(kind, here, "far", keep=True)

            said = await hook.refusal(kind, here | {"kanidmName": "FIRST"}, "second")
            assert f"a {kind.__name__} for the entry first of Kanidm" in said
            assert f"already exists: {hook.namespace}/first" in said
            assert f"already exists: {other.namespace}/far" in await hook.refusal(kind, {}, "far")

            assert not await hook.refusal(kind, {}, "second")
            another = {"kanidmRef": {"name": "another"}, "kanidmName": "first"}
            assert not await hook.refusal(kind, another, "second")
            again = await hook.refusal(kind, {}, "first")
            assert "already exists" in again and "webhook" not in again


async def test_with_external_nodes_the_server_is_asked_too(hook, kanidm_server):
    async with kw.connect(hook.sandbox.kubeconfig, namespace=hook.namespace) as cluster:
        body = {"metadata": {"name": "idm"}, "spec": GOOD[Kanidm] | servers(nodes=[{}])}
        await cluster.create(Kanidm.from_dict(body))
        taken, free = {"kanidmName": "idm_admins"}, {"kanidmName": f"free-{token_hex(4)}"}
        async with hook.serving(kanidm_server.url):
            assert "is taken: there is no Secret" in await hook.refusal(KanidmGroup, free)
            await cluster.create(Secret("idm-tls", stringData=kanidm_server.tls))
            admins = kanidm_server.admin_secret
            await cluster.create(Secret("idm-admin-passwords", stringData=admins))
            assert "another cluster may manage it" in await hook.refusal(KanidmGroup, taken)
            assert not await hook.refusal(KanidmGroup, free)
        async with hook.serving():
            assert "cannot tell whether the entry" in await hook.refusal(KanidmGroup, free)


async def test_a_renewed_certificate_is_served_once_both_files_are_there(hook):
    _, renewed = charted()
    async with hook.serving():
        hook.save({"tls.crt": renewed["tls.crt"]})
        assert await hook.ask("GET", "/livez") == 200
        hook.save(renewed)
        assert await hook.ask("GET", "/readyz", renewed["ca.crt"]) == 200
        with pytest.raises(aiohttp.ClientConnectorCertificateError):
            await hook.ask("GET", "/livez")


async def test_anything_but_a_review_is_a_bad_request(hook):
    async with hook.serving():
        for body in (b"", b"[]", b'{"request": {}}', b'{"request": 1}', b"\xff"):
            assert await hook.ask("POST", "/validate-kanidm-group", data=body) == 400
