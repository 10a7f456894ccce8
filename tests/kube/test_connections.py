"""HTTP as real servers and proxies speak it."""

import asyncio
import ssl
import subprocess
from base64 import b64decode, b64encode
from contextlib import aclosing

import pytest
import uvloop
import yaml

from kubewright.kube.network.connection import HttpConnection
from kubewright.model.errors import Invalid, Unavailable
from kubewright.model.objects import name_of
from kubewright.model.reader import Selection
from kubewright.sandbox.credentials import Authority
from tests.harness.server import connect, create
from tests.kube.helpers import CONFIG_MAP, Tunnel, variant, who
from tests.support import eventually, free_port

both_loops = pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])


@pytest.fixture
def answers(monkeypatch):
    """The connection and the headers of each answer."""
    heard, head = [], HttpConnection.head

    async def noting(connection):
        status = await head(connection)
        heard.append((connection, connection.headers))
        return status

    monkeypatch.setattr(HttpConnection, "head", noting)
    return heard


def port_of(sandbox):
    return int(sandbox.server.rpartition(":")[2])


async def test_requests_in_turn_share_a_connection_also_after_a_refusal(client, answers):
    await who(client)
    with pytest.raises(Invalid):
        await client.request("POST", "/api/v1/namespaces", body={"metadata": {"name": "A"}})
    await who(client)
    assert len({connection for connection, _ in answers}) == 1


async def test_a_request_that_is_given_up_leaves_its_answer_to_no_other(client, namespace):
    refs = [(await create(client, CONFIG_MAP, namespace, name))[0] for name in "ab"]
    for steps in range(1, 30):
        given_up = asyncio.create_task(client.get(refs[0]))
        for _ in range(steps):
            await asyncio.sleep(0)
        given_up.cancel()
        assert name_of(await client.get(refs[1])) == "b"


async def test_nor_does_one_that_is_given_up_just_as_its_answer_comes(
    client, namespace, monkeypatch
):
    refs = [(await create(client, CONFIG_MAP, namespace, name))[0] for name in "ab"]
    given_up = asyncio.create_task(client.get(refs[0]))
    complete = HttpConnection.on_message_complete

    def give_up(connection):
        complete(connection)
        given_up.cancel()

    monkeypatch.setattr(HttpConnection, "on_message_complete", give_up)
    with pytest.raises(asyncio.CancelledError):
        await given_up
    assert name_of(await client.get(refs[1])) == "b"


async def test_a_distant_server_is_asked_to_compress(sandbox, namespace, answers, monkeypatch):
    monkeypatch.setattr("kubewright.kube.api.transport.is_loopback", lambda host: False)
    async with connect(sandbox.kubeconfig) as client:
        ref, made = await create(client, CONFIG_MAP, namespace, "a", data={"a": "é" * 200_000})
        assert await client.get(ref) == made and made["data"] == {"a": "é" * 200_000}
    assert answers[-1][1][b"content-encoding"] == b"gzip"


@both_loops
def test_a_server_is_reached_by_name_and_through_a_proxy_that_speaks_tls(sandbox, tmp_path, run):
    authority, tls = Authority(tmp_path / "proxy"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*authority.server())
    own = yaml.safe_load(sandbox.kubeconfig.read_text())["clusters"][0]["cluster"]
    both = b64decode(own["certificate-authority-data"]) + authority.certificate.read_bytes()
    named = {"server": f"https://localhost:{port_of(sandbox)}"}

    async def ask():
        async with Tunnel(port_of(sandbox), tls) as tunnel:
            trust = {"certificate-authority-data": b64encode(both).decode()}
            for cluster in (named, trust | {"proxy-url": f"https://{tunnel.address}"}):
                async with connect(variant(sandbox, tmp_path, cluster=cluster)) as client:
                    assert "components" in await client.request("GET", "/openapi/v3/api/v1")
            assert len(tunnel.greetings) == 1

    run(ask())


async def test_a_plain_server_is_reached_through_a_proxy_with_no_tunnel(sandbox, tmp_path):
    command = [sandbox.kubectl_path, "--kubeconfig", sandbox.kubeconfig, "proxy", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            address = server.stdout.readline().decode().split()[-1]
            async with Tunnel(int(address.rpartition(":")[2])) as proxy:
                cluster = {"server": f"http://{address}", "proxy-url": f"a:b%40@{proxy.address}"}
                async with connect(variant(sandbox, tmp_path, cluster=cluster)) as client:
                    assert "major" in await client.request("GET", "/version")
        finally:
            server.kill()
    assert proxy.greetings[0].startswith(f"GET http://{address}/version ")
    assert f"Proxy-Authorization: Basic {b64encode(b'a:b@').decode()}" in proxy.greetings[0]


async def test_a_proxy_that_fails_is_named_without_its_password(sandbox, tmp_path):
    async with Tunnel(port_of(sandbox), answer="407 Who are you") as tunnel:
        down = f"127.0.0.1:{free_port()}"
        for address, words in ((tunnel.address, "answered 407"), (down, f"at {down} did not")):
            path = variant(sandbox, tmp_path, cluster={"proxy-url": f"me:hunter2@{address}"})
            async with connect(path) as client:
                with pytest.raises(Unavailable, match=f"the proxy {words}") as failure:
                    await who(client)
            assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize("path", ["/version HTTP/1.1", "/version\r\nImpersonate-User: a"])
async def test_text_cannot_add_to_a_request(client, sent, path):
    with pytest.raises(Invalid, match="HTTP cannot carry"):
        await client.request("GET", path)
    assert [status for _, _, status in sent] == [0]


@both_loops
def test_large_objects_come_in_smaller_pages_and_wait_for_a_slow_watcher(
    sandbox, namespace, answers, monkeypatch, run
):
    monkeypatch.setattr("kubewright.kube.api.client.PAGE_BYTES", 1 << 20)
    names, selection = [f"c{n:02}" for n in range(16)], Selection(CONFIG_MAP, namespace)

    async def read():
        async with connect(sandbox.kubeconfig) as client:
            start = (await client.list(selection)).version
            for name in names:
                await create(client, CONFIG_MAP, namespace, name, data={"a": "x" * 300_000})
            counts = [0]
            listing = await client.list(selection, on_page=counts.append)
            assert [name for name in map(name_of, listing.items) if name in names] == names
            assert len(counts) > 4

            async with aclosing(client.watch(selection, start)) as events:
                heard = {name_of((await anext(events)).object)}
                await eventually(lambda: answers[-1][0]._is_paused)
                while not heard >= set(names):
                    heard.add(name_of((await anext(events)).object))

    run(read())
