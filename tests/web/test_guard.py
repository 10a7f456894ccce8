"""Who may use the console, and where it listens."""

import os
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from kubewright.web.routes import page, public
from tests.web.served import Served

TOKEN = "correct-horse-battery"
QUERY = {"query": "RETURN 1"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9"}, 200),
        ({"Host": "[::1]:9", "Origin": "http://[::1]:9"}, 200),
        ({"Content-Type": "Application/JSON; charset=utf-8"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.example", "Origin": "http://localhost.example"}, 403),
        ({"Host": "other.example@localhost"}, 403),
        ({"Host": "[oops"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
    ],
    ids=str,
)
def test_only_json_from_its_own_page_or_a_script_is_taken(console, headers, status):
    assert console.ask("/api/query", QUERY, headers).status == status


def test_the_page_may_load_nothing_foreign_or_inline(console):
    def policy():
        header = console.ask("/").headers["Content-Security-Policy"]
        return {name: sources for name, *sources in map(str.split, header.split(";"))}

    first = policy()
    assert first["default-src"] == first["frame-ancestors"] == ["'none'"]
    own, nonce = first.pop("style-src")
    assert {own}.union(*first.values()) == {"'none'", "'self'", "'script'"}
    assert nonce.startswith("'nonce-")
    assert nonce not in policy()["style-src"]


def test_a_token_is_asked_of_every_route(sandbox):
    with Served(sandbox.kubeconfig, env={"KUBEWRIGHT_WEB_TOKEN": TOKEN}) as console:
        assert TOKEN not in console.link
        for path, body in [
            ("/api/query", QUERY),
            ("/api/page/rules", None),
            ("/%61pi/context", None),
        ]:
            given = ["", "Bearer wrong", "Bearer é", f"Basic {TOKEN}", f"Bearer {TOKEN}"]
            statuses = [console.ask(path, body, {"Authorization": each}).status for each in given]
            assert statuses == [401, 401, 401, 401, 200]


def test_by_default_only_health_and_the_page_need_no_token(console):
    anonymous = {"Authorization": None}
    statuses = {
        (route.method, route.path): console.ask(
            route.path, QUERY if route.method == "POST" else None, anonymous
        ).status
        for route in (*public.routes, *page.routes)
    }
    assert statuses.pop(("GET", "/api/health")) == 200
    assert len(statuses) > 15 and set(statuses.values()) == {401}
    for path in ("/", "/console.js", "/console.css"):
        reply = console.ask(path, None, anonymous)
        assert reply.status == 200 and console.token not in reply.text + str(reply.headers)
    assert console.ask(f"/api/context?token={console.token}", None, anonymous).status == 401
    assert "Set-Cookie" not in console.ask("/api/context").headers


def test_each_start_makes_a_token_that_only_its_link_holds(sandbox, console, tmp_path):
    log = tmp_path / "stderr"
    with log.open("w") as stderr, Served(sandbox.kubeconfig, "-l", "debug", stderr=stderr) as other:
        assert len(other.token) >= 32
        assert other.ask("/api/namespaces").status == 200
        assert (
            console.ask("/api/context", None, {"Authorization": f"Bearer {other.token}"}).status
            == 401
        )
    assert "GET namespaces" in log.read_text() and other.token not in log.read_text()


@pytest.mark.parametrize(
    ("flags", "env", "said"),
    [
        (["--address=0.0.0.0"], {}, "set KUBEWRIGHT_WEB_TOKEN"),
        ([], {"KUBEWRIGHT_WEB_TOKEN": "short"}, "16 or more"),
    ],
)
def test_it_does_not_start_unprotected(sandbox, flags, env, said):
    ended = subprocess.run(
        [sys.executable, "-m", "kubewright", "web", "--port=0", *flags],
        env=os.environ | {"KUBECONFIG": str(sandbox.kubeconfig)} | env,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (ended.returncode, ended.stdout) == (2, "")
    assert said in ended.stderr


def test_it_takes_the_next_port_on_loopback_and_stops_on_ctrl_c(sandbox, shop):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with Served(sandbox.kubeconfig, f"--port={port}") as console:
            address = urlsplit(console.url)
            assert address.hostname == "127.0.0.1"
            assert port < address.port < port + 10
            with console.live(query="MATCH (p:Pod) RETURN p.name", namespace=shop) as states:
                next(states)
                console.process.send_signal(signal.SIGINT)
                assert console.process.wait(30) == 130
