"""Ingresses and Gateway API routes."""

import pytest

from kubewright.kinds import Ingress
from kubewright.operators.kanidm.server.networking import BackendTLSPolicy, HTTPRoute
from tests.operators.kanidm.server.site import DOMAIN, LABELS, claim
from tests.support import apply

GROUP = "gateway.networking.k8s.io"
PLURALS = {"HTTPRoute": "httproutes", "BackendTLSPolicy": "backendtlspolicies"}


@pytest.fixture
def install_gateway_api(sandbox):
    """Its two kinds, with no schema."""
    names = [f"crd/{plural}.{GROUP}" for plural in PLURALS.values()]

    def install():
        anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {"name": "v1", "served": True, "storage": True}
        for kind, plural in PLURALS.items():
            notes = {"api-approved.kubernetes.io": "unapproved, for a test"}
            crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
            crd["metadata"] = {"name": f"{plural}.{GROUP}", "annotations": notes}
            crd["spec"] = {
                "group": GROUP,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
            }
            apply(sandbox, crd)
        sandbox.kubectl("wait", "--for=condition=Established", *names)

    yield install
    sandbox.kubectl("delete", *names, "--ignore-not-found")


async def test_ingresses_come_and_go(site):
    main = {"ingressClassName": "nginx", "extraTlsHosts": ["ldap.example.com"]}
    await site.start(storage=claim(), ingress=main, regionIngress={"region": "eu"})
    first, regional = await site.list(Ingress)
    backend = {"service": {"name": "idm", "port": {"name": "https"}}}
    http = {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}
    assert (first.name, regional.name, first.metadata.labels) == ("idm", "idm-eu", LABELS)
    assert first["spec"] == {
        "ingressClassName": "nginx",
        "rules": [{"host": DOMAIN, "http": http}],
        "tls": [{"hosts": [DOMAIN, "ldap.example.com"], "secretName": "idm-tls"}],
    }
    assert regional["spec"] == {
        "rules": [{"host": f"eu.{DOMAIN}", "http": http}],
        "tls": [{"hosts": [DOMAIN, f"eu.{DOMAIN}"], "secretName": "idm-region-tls"}],
    }
    await site.check_settled()
    await site.change(ingress=None, regionIngress={"region": "us"})
    assert [each.name for each in await site.list(Ingress)] == ["idm-us"]


async def test_routes_are_made_once_the_cluster_serves_them(install_gateway_api, site):
    policy = {"validation": {"caCertificateRefs": [{"name": "ca", "kind": "ConfigMap"}]}}
    await site.start(portName="web")
    gateway = {"parentRefs": [{"name": "public", "port": 443}], "backendTlsPolicy": policy}
    it = await site.change("GatewayApiMissing", "HTTPRoute", gateway=gateway)
    assert it.status.condition("Available").status == "True"

    install_gateway_api()
    await site.run_again()
    await site.comes_to()
    assert (await site.get(HTTPRoute, "idm"))["spec"] == {
        "parentRefs": [{"group": GROUP, "kind": "Gateway", "name": "public", "port": 443}],
        "hostnames": [DOMAIN],
        "rules": [{"backendRefs": [{"name": "idm", "port": 8443}]}],
    }
    assert (await site.get(BackendTLSPolicy, "idm"))["spec"] == {
        "targetRefs": [{"group": "", "kind": "Service", "name": "idm", "sectionName": "web"}],
        "validation": {
            "hostname": DOMAIN,
            "caCertificateRefs": [{"group": "", "kind": "ConfigMap", "name": "ca"}],
        },
    }
    await site.check_settled()

    rules = [{"matches": [{"path": {"value": "/ui"}}]}]
    await site.change(gateway={"rules": rules, "backendTlsPolicy": None})
    assert (await site.get(HTTPRoute, "idm")).get("spec.rules") == rules
    assert await site.list(BackendTLSPolicy) == []
    await site.change(gateway=None)
    assert await site.list(HTTPRoute) == []
