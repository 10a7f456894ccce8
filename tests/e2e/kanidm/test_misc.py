"""The mail sender and the domain's appearance."""

from pathlib import Path

import pytest
import yaml

from tests.e2e.pods import pod, python
from tests.manual.pages import blocks
from tests.support import apply, wait_for

pytestmark = pytest.mark.timeout(900)

PASSWORD = 'with "quotes" and \\'


@pytest.fixture
def relay(site, relay_authority):
    site.issue_certificate("relay-tls", "relay", relay_authority)
    server = pod(
        "relay",
        site.cluster.image,
        spec={"volumes": [{"name": "tls", "secret": {"secretName": "relay-tls"}}]},
        command=python(Path(__file__).with_name("relay.py").read_text()),
        volumeMounts=[{"name": "tls", "mountPath": "/tls"}],
    )
    apply(site.cluster, server, namespace=site.namespace)
    ports = [{"port": 465, "targetPort": 4650}]
    site.add("Service", "relay", "v1", spec={"selector": {"app": "relay"}, "ports": ports})
    site.kubectl("wait", "--for=condition=Ready", "pod/relay", "--timeout=2m")
    yield site.host("relay")
    site.kubectl("delete", "pod", "relay")


@pytest.fixture(scope="module")
def indexed(site, single):
    if site.images.server.endswith(":1.11.1"):
        shown = blocks("kanidm.md", "yaml")[1].replace("idm.example.com", site.host(single.name))
        single.edit(**yaml.safe_load(shown.replace("kanidm/server:1.11.1", site.images.server)))
        single.says()
        single.edit(initContainers=None)
        single.says()


@pytest.mark.parametrize("scheme", ["", "smtps://"])
def test_queued_mail_reaches_the_relay(site, single, indexed, relay, scheme):
    site.add("Secret", "smtp", "v1", stringData={"username": "postman", "password": PASSWORD})
    sender = {
        "relay": scheme + relay,
        "fromAddress": "idm@example.com",
        "credentialsSecret": {"name": "smtp"},
        "queuePollIntervalSeconds": 2,
    }
    single.edit(mailSender=sender, domainAppearance={"displayName": "Example"})
    wait_for(lambda: single.says()["status"]["mailSender"]["ready"], 120)
    with single.api(user=None) as visitor:
        assert b"Example" in visitor.send("GET", "/ui/login").content
    with single.api() as api:
        api.add_person("reader", mail=["reader@example.com"])
        api.call("GET", "/scim/v1/Person/reader/_message/_send_test")
        wait_for(lambda: "Subject:" in site.kubectl("logs", "relay"), 90)
        assert {
            f"login postman {PASSWORD}",
            "From: Example <idm@example.com>",
            "To: reader@example.com",
            "Subject: Example: Test Message",
        } <= set(site.kubectl("logs", "relay").splitlines())

        api.call("DELETE", "/v1/person/reader")
        single.edit(mailSender=None)
        assert "mailSender" not in single.says()["status"]
        assert api.call("GET", "/v1/service_account/single-mail-sender") is None
    assert site.get("deployments")["items"] == []
