import asyncio
import json
import subprocess
import sys
from base64 import b64decode, b64encode
from types import SimpleNamespace

import pytest
import yaml

from kubewright.kube.api.client import Client
from kubewright.kube.auth.config import load_config
from kubewright.kube.auth.credentials import Credentials
from kubewright.model.errors import ApiError, KubewrightError, Unavailable
from tests.harness.server import connect
from tests.kube.helpers import name_seen, user_in, variant, who

V1 = "client.authentication.k8s.io/v1"
ACCOUNT = "system:serviceaccount:default:default"
OTHER_ACCOUNT = "system:serviceaccount:kube-system:default"
NO_AUTHORITY = {"certificate-authority-data": None}


@pytest.fixture(scope="module")
def token(kubectl):
    return kubectl("create", "token", "default").stdout


@pytest.fixture(scope="module")
def other_token(kubectl):
    return kubectl("create", "token", "default", "-n", "kube-system").stdout


@pytest.fixture(scope="module")
def authority(sandbox):
    cluster = yaml.safe_load(sandbox.kubeconfig.read_text())["clusters"][0]["cluster"]
    return b64decode(cluster["certificate-authority-data"])


def pair_for(sandbox, name):
    user = user_in(sandbox.kubeconfig_for(name))
    return [b64decode(user[f"client-{part}-data"]).decode() for part in ("certificate", "key")]


async def test_certificates_are_found_beside_the_kubeconfig(sandbox, tmp_path, authority):
    for name, pem in zip(("crt", "key"), pair_for(sandbox, "alice"), strict=True):
        (tmp_path / name).write_text(pem, newline="\r\n")
    (tmp_path / "ca").write_bytes("# Zürich\n".encode() + authority)
    user = {"client-certificate": "crt", "client-key": "./key"}
    cluster = NO_AUTHORITY | {"certificate-authority": "ca"}
    assert await name_seen(variant(sandbox, tmp_path, user=user, cluster=cluster)) == "alice"


async def test_the_servers_certificate_is_checked(sandbox, tmp_path):
    def seen(cluster):
        return name_seen(variant(sandbox, tmp_path, cluster=cluster))

    assert await seen({"tls-server-name": "localhost"}) == "kubewright-admin"
    assert await seen(NO_AUTHORITY | {"insecure-skip-tls-verify": True}) == "kubewright-admin"
    for untrusted in (NO_AUTHORITY, {"tls-server-name": "other.test"}):
        with pytest.raises(Unavailable, match="certificate is not trusted"):
            await seen(untrusted)


async def test_a_pod_uses_its_service_account(sandbox, tmp_path, monkeypatch, token, authority):
    (tmp_path / "token").write_text(token)
    (tmp_path / "namespace").write_text("shop")
    (tmp_path / "ca.crt").write_bytes(authority)
    monkeypatch.setattr("kubewright.kube.auth.config.SERVICE_ACCOUNT", tmp_path)
    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", sandbox.server.rpartition(":")[2])
    async with Client(load_config()) as client:
        assert (client.config.namespace, (await who(client))["username"]) == ("shop", ACCOUNT)


async def test_a_token_file_is_reread_each_minute(
    sandbox, tmp_path, token, other_token, monkeypatch
):
    clock = SimpleNamespace(time=lambda: now)
    monkeypatch.setattr("kubewright.kube.auth.credentials.time", clock)
    async with connect(variant(sandbox, tmp_path, user={"tokenFile": "token"})) as client:
        for now, content, name in [  # noqa: B007
            (0, token, ACCOUNT),
            (59, other_token, ACCOUNT),
            (61, other_token, OTHER_ACCOUNT),
            (122, "", OTHER_ACCOUNT),
        ]:
            (tmp_path / "token").write_text(f"{content}\r\n")
            assert (await who(client))["username"] == name


async def test_a_refused_token_file_is_reread_at_once(sandbox, tmp_path, token):
    (tmp_path / "token").write_text("revoked")
    async with connect(variant(sandbox, tmp_path, user={"tokenFile": "token"})) as client:
        with pytest.raises(ApiError, match="did not accept the credentials"):
            await who(client)
        (tmp_path / "token").write_text(token)
        assert (await who(client))["username"] == ACCOUNT


async def test_a_password_is_sent_as_basic_auth_but_never_over_plain_http(sandbox, tmp_path):
    user = {"username": "me", "password": "pw"}
    for server, header in [("https://a.test", "Basic bWU6cHc="), ("http://a.test", "")]:
        config = load_config(variant(sandbox, tmp_path, user=user, cluster={"server": server}))
        assert (await Credentials(config).current()).authorization == header


async def test_the_kubeconfig_can_impersonate(sandbox, tmp_path):
    acting = {"as": "bob", "as-uid": "7", "as-groups": ["ops"], "as-user-extra": {"a/b": ["c"]}}
    async with connect(variant(sandbox, tmp_path, user=user_in(sandbox.kubeconfig) | acting)) as c:
        groups = ["ops", "system:authenticated"]
        assert await who(c) == {
            "username": "bob",
            "uid": "7",
            "groups": groups,
            "extra": {"a/b": ["c"]},
        }
        assert await who(c.impersonating("eve")) == {"username": "eve", "groups": groups[1:]}


async def test_a_proxy_gets_its_own_password_and_not_the_token(sandbox, tmp_path, tunnel, token):
    cluster = {"proxy-url": f"http://me:pw@{tunnel.address}", "tls-server-name": "localhost"}
    path = variant(sandbox, tmp_path, user={"token": token}, cluster=cluster)
    assert await name_seen(path) == ACCOUNT
    [greeting] = tunnel.greetings
    assert greeting.startswith(f"CONNECT {sandbox.server.removeprefix('https://')} ")
    assert "Proxy-Authorization: Basic bWU6cHc=" in greeting
    assert token not in greeting


async def test_a_server_url_can_have_a_path_prefix(sandbox, tmp_path):
    command = [sandbox.kubectl_path, "--kubeconfig", sandbox.kubeconfig, "proxy", "--port=0"]
    with subprocess.Popen([*command, "--api-prefix=/k8s/c-1/"], stdout=subprocess.PIPE) as proxy:
        try:
            address = proxy.stdout.readline().decode().split()[-1]
            cluster = {"server": f"http://{address}/k8s/c-1/"}
            async with connect(variant(sandbox, tmp_path, cluster=cluster)) as client:
                assert (
                    "spec" in (await client.schema((await client.catalog()).resolve("po"))).fields
                )
        finally:
            proxy.kill()


@pytest.fixture
def plugin(sandbox, tmp_path):
    """A kubeconfig whose plugin gives these answers in turn, and logs each run in `runs`."""

    def plugin(*statuses, **settings):
        for number, status in enumerate(statuses, 1):
            answer = {"apiVersion": V1, "kind": "ExecCredential", "status": status}
            (tmp_path / f"answer-{number}").write_text(json.dumps(answer))
        (tmp_path / "plugin").write_text(
            '#!/bin/sh\ncd "$FOLDER"\necho "$KUBERNETES_EXEC_INFO" >> runs\n'
            'cat "$1-$(grep -c . runs)"\n'
        )
        (tmp_path / "plugin").chmod(0o700)
        env = [{"name": "FOLDER", "value": str(tmp_path)}]
        run = {"apiVersion": V1, "command": "./plugin", "args": ["answer"], "env": env}
        return variant(sandbox, tmp_path, user={"exec": run | settings})

    return plugin


def runs(folder):
    return [json.loads(line) for line in (folder / "runs").read_text().splitlines()]


async def test_a_plugin_runs_once_for_all_callers_and_again_after_a_401(
    sandbox, plugin, tmp_path, token, authority
):
    path = plugin({"token": "revoked"}, {"token": token}, provideClusterInfo=True)
    async with connect(path) as client:
        seen = await asyncio.gather(*(who(client) for _ in range(10)))
    assert {each["username"] for each in seen} == {ACCOUNT}
    data = b64encode(authority).decode()
    spec = {
        "interactive": False,
        "cluster": {"server": sandbox.server, "certificate-authority-data": data},
    }
    assert runs(tmp_path) == [{"apiVersion": V1, "kind": "ExecCredential", "spec": spec}] * 2


async def test_a_plugins_certificate_is_replaced_when_it_expires(sandbox, plugin):
    def issued(name, year):
        certificate, key = pair_for(sandbox, name)
        expiry = {"expirationTimestamp": f"{year}-01-01T00:00:00Z"}
        return {"clientCertificateData": certificate, "clientKeyData": key} | expiry

    async with connect(plugin(issued("alice", 2001), issued("bob", 2999))) as client:
        assert [(await who(client))["username"] for _ in range(3)] == ["alice", "bob", "bob"]


async def test_a_failing_plugin_also_runs_once_for_all_callers(plugin, tmp_path):
    async with connect(plugin()) as client:
        errors = await asyncio.gather(*(who(client) for _ in range(5)), return_exceptions=True)
    assert all("failed with exit code 1" in str(error) for error in errors)
    assert len(runs(tmp_path)) == 1


@pytest.mark.parametrize(
    ("status", "settings", "message"),
    [
        ({}, {}, "neither a token nor a certificate"),
        ("hunter2", {}, "did not print an ExecCredential"),
        ({"token": "hunter2"}, {"apiVersion": f"{V1}beta1"}, "did not answer with apiVersion"),
        ({"token": "hunter2"}, {"interactiveMode": "Always"}, "needs a terminal"),
        ({}, {"command": "no-such-plugin", "installHint": "Ask ops."}, "cannot run.*\nAsk ops"),
        ({}, {"command": "sleep", "args": ["60"]}, "did not finish"),
    ],
)
async def test_a_plugins_failure_is_a_plain_error(plugin, status, settings, message, monkeypatch):
    if settings.get("command") == "sleep":
        monkeypatch.setattr("kubewright.kube.auth.plugins.PATIENCE_SECONDS", 0.1)
    with pytest.raises(KubewrightError, match=message) as failure:
        await name_seen(plugin(status, **settings))
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize(
    ("user", "message"),
    [
        ({"token": "hunter2"}, "did not accept the credentials"),
        ({"token": "hunter2\nmore"}, "line break"),
        ({"tokenFile": "missing"}, "cannot read the token file"),
        ({"client-key-data": "hunter2"}, "client-key-data .* is not base64"),
        ({"client-key-data": "hunter22"}, "not a matching, unencrypted PEM pair"),
        ({"client-key": "-----BEGIN KEY----- hunter2"}, "cannot read client-key"),
        ({"auth-provider": {"name": "gcp", "config": {"token": "hunter2"}}}, "exec plugin"),
        ({"auth-provider": {"name": "oidc", "config": {"id-token": "hunter2"}}}, "log in again"),
    ],
)
async def test_a_bad_credential_is_a_plain_error(sandbox, tmp_path, user, message):
    with pytest.raises(KubewrightError, match=message) as failure:
        await name_seen(variant(sandbox, tmp_path, user=user))
    assert "hunter2" not in str(failure.value)


def test_a_plain_request_imports_nothing_heavy():
    script = "import sys, kubewright.kube.api.live, kubewright.kube.api.writer; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "httptools" in loaded and "aiohttp" not in loaded
    assert not loaded & {"cryptography", "pydantic", "rich", "kubewright.kube.auth.oidc"}
