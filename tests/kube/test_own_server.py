"""What needs API server flags, or would disturb other tests: these have a server of their own."""

import asyncio
import json
import ssl
import threading
import time
from base64 import b64encode, urlsafe_b64encode
from contextlib import closing
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256

from kubewright.kube.api.errors import Expired
from kubewright.model.errors import KubewrightError, Unavailable, UnknownKind
from kubewright.model.kinds import Kind
from kubewright.model.objects import name_of
from kubewright.model.reader import Selection
from kubewright.sandbox.control_plane import Sandbox
from kubewright.sandbox.credentials import Authority
from tests.harness.server import connect, create, remove
from tests.kube.helpers import CONFIG_MAP, POD, SECRET, name_seen, user_in, variant, who
from tests.support import eventually


def base64url(data):
    return urlsafe_b64encode(data).rstrip(b"=").decode()


class Issuer(ThreadingHTTPServer):
    """An OIDC provider whose refresh tokens work once."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), IssuerPages)
        self.authority = Authority(folder)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*self.authority.server())
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.key = rsa.generate_private_key(65537, 2048)
        self.renewals = 0

    def id_token(self, lifetime, audience="kube"):
        claims = {"iss": self.url, "aud": audience, "sub": "alice", "exp": time.time() + lifetime}
        signed = ".".join(
            base64url(json.dumps(each).encode()) for each in ({"alg": "RS256"}, claims)
        )
        return f"{signed}.{base64url(self.key.sign(signed.encode(), padding.PKCS1v15(), SHA256()))}"

    def user(self, id_token, **more):
        config = {
            "idp-issuer-url": self.url,
            "idp-certificate-authority": str(self.authority.certificate),
            "client-id": "kube",
            "client-secret": "hunter2",
            "id-token": id_token,
            "refresh-token": f"hunter2-{self.renewals}",
        }
        return {"auth-provider": {"name": "oidc", "config": config | more}}


class IssuerPages(BaseHTTPRequestHandler):
    def do_GET(self):
        url, modulus = self.server.url, self.server.key.public_key().public_numbers().n
        if self.path == "/keys":
            key = {"kty": "RSA", "e": "AQAB", "n": base64url(modulus.to_bytes(256))}
            self.answer(200, {"keys": [key]})
        else:
            about = {"issuer": url, "jwks_uri": f"{url}/keys", "token_endpoint": f"{url}/token"}
            self.answer(200, about)

    def do_POST(self):
        issuer = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        known = self.headers["Authorization"] == f"Basic {b64encode(b'kube:hunter2').decode()}"
        if known and form["refresh_token"] == f"hunter2-{issuer.renewals}":
            issuer.renewals += 1
            following = f"hunter2-{issuer.renewals}"
            self.answer(200, {"id_token": issuer.id_token(600), "refresh_token": following})
        else:
            self.answer(400, {"error": "invalid_grant", "error_description": str(form)})

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content := json.dumps(body).encode())))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class OwnSandbox(Sandbox):
    def __init__(self, flags):
        super().__init__()
        self._flags = flags

    def _serving_flags(self, token_keys):
        return super()._serving_flags(token_keys) | self._flags

    def compact(self):
        """Makes etcd forget its history, as it does every five minutes."""
        flags = self._api_flags
        tls = ssl.create_default_context(cafile=flags["etcd-cafile"])
        tls.load_cert_chain(flags["etcd-certfile"], flags["etcd-keyfile"])
        with closing(HTTPSConnection(urlsplit(flags["etcd-servers"]).netloc, context=tls)) as etcd:

            def call(method, body):
                etcd.request("POST", f"/v3/kv/{method}", json.dumps(body))
                return json.load(etcd.getresponse())["header"]

            call("compaction", {"revision": call("put", {"key": "eA=="})["revision"]})


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    with Issuer(tmp_path_factory.mktemp("oidc") / "issuer") as running:
        threading.Thread(target=running.serve_forever, args=(0.02,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture(scope="module")
def own(servers, issuer):
    flags = {
        "oidc-issuer-url": issuer.url,
        "oidc-client-id": "kube",
        "oidc-ca-file": issuer.authority.certificate,
        "oidc-username-prefix": "-",
        "watch-cache-sizes": "secrets#0",  # so that Secrets' history is etcd's alone
    }
    with OwnSandbox(flags) as sandbox:
        yield sandbox


@pytest.fixture
async def client(own):
    async with connect(own.kubeconfig) as connected:
        yield connected


async def test_a_list_whose_pages_expire_starts_again(own, client, monkeypatch):
    monkeypatch.setattr("kubewright.kube.api.client.PAGE_SIZE", 1)
    namespace, counts = own.new_namespace(), []
    for name in "abcd":
        await create(client, SECRET, namespace, name)

    def on_page(count):
        counts.append(count)
        if counts == [1]:
            own.kubectl("delete", "secret", "a", "-n", namespace)
            own.compact()

    listing = await client.list(Selection(SECRET, namespace), on_page=on_page)
    assert [name_of(obj) for obj in listing.items] == list("bcd")
    with pytest.raises(Expired):
        await client.list(Selection(SECRET, namespace), on_page=lambda _: own.compact())


async def test_a_watch_from_a_forgotten_version_is_expired(own, client):
    selection = Selection(SECRET, "default")
    start = (await client.list(selection)).version
    await create(client, SECRET, "default", "later")
    own.compact()
    with pytest.raises(Expired) as failure:
        await anext(client.watch(selection, start))
    assert failure.value.code == 410


async def test_a_group_that_is_down_is_unknown_and_harms_no_other(client):
    service = Kind("apiregistration.k8s.io", "v1", "APIService", "apiservices", namespaced=False)
    spec = {
        "group": "down.test",
        "version": "v1",
        "groupPriorityMinimum": 1,
        "versionPriority": 1,
        "service": {"namespace": "default", "name": "missing"},
    }
    ref, _ = await create(client, service, "", "v1.down.test", spec=spec)

    async def noticed():
        return (await client.catalog(refresh=True)).unavailable == ("down.test",)

    await eventually(noticed)
    catalog = await client.catalog()
    assert catalog.resolve("pods") == POD
    with pytest.raises(UnknownKind, match=r"did not answer: down\.test"):
        catalog.resolve("things.down.test")
    await remove(client, ref)


async def test_a_valid_oidc_token_is_used_as_it_is(own, issuer, tmp_path):
    path = variant(own, tmp_path, user=issuer.user(issuer.id_token(600)))
    before = path.read_text()
    assert await name_seen(path) == "alice"
    assert path.read_text() == before


@pytest.mark.parametrize(("lifetime", "audience"), [(-1, "kube"), (600, "refused")])
async def test_an_oidc_token_is_renewed_once_and_saved(own, issuer, tmp_path, lifetime, audience):
    path = variant(own, tmp_path, user=issuer.user(issuer.id_token(lifetime, audience)))
    link, renewals = tmp_path / "link", issuer.renewals
    link.symlink_to(path)
    async with connect(link) as first, connect(link) as other_process:
        await asyncio.gather(*(who(first) for _ in range(5)))
        assert (await who(other_process))["username"] == "alice"
    assert user_in(path)["auth-provider"]["config"]["refresh-token"] == f"hunter2-{renewals + 1}"
    assert (issuer.renewals, path.stat().st_mode & 0o777) == (renewals + 1, 0o600)
    assert "alice" in own.kubectl("--kubeconfig", str(path), "auth", "whoami").stdout


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"refresh-token": "hunter2-used"}, r"\(invalid_grant\); log in again"),
        ({"idp-certificate-authority": ""}, "cannot reach the OIDC issuer .* not trusted"),
    ],
)
async def test_a_failed_oidc_renewal_is_a_plain_error(own, issuer, tmp_path, settings, message):
    path = variant(own, tmp_path, user=issuer.user(issuer.id_token(-1), **settings))
    before = path.read_text()
    with pytest.raises(KubewrightError, match=message) as failure:
        await name_seen(path)
    assert "hunter2" not in str(failure.value)
    assert path.read_text() == before


async def test_after_a_restart_a_watch_breaks_and_its_version_is_expired(own, client):
    selection = Selection(CONFIG_MAP, "default", "c")
    start = (await client.list(selection)).version
    await create(client, CONFIG_MAP, "default", "c")
    events = client.watch(selection, start)
    await anext(events)
    await asyncio.to_thread(own.restart_api_server)
    with pytest.raises(Unavailable, match="connection was lost"):
        await anext(events)
    with pytest.raises(Expired):
        await anext(client.watch(selection, start))
    assert len((await client.list(selection)).items) == 1
