"""How the servers are reached: Services, Ingresses and Gateway API routes."""

from collections.abc import Iterator
from datetime import timedelta

import kubewright as kw
from kubewright.kinds import Ingress, Service
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.api.server_fields import IngressSpec, RegionIngress, ServiceSpec
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.kanidmd.config import expand
from kubewright.operators.kanidm.server.statefulsets.rollout import keep_only, replace
from kubewright.operators.kanidm.server.statefulsets.template import ports

_GATEWAY_API = "gateway.networking.k8s.io/v1"


# A cluster that has only an earlier version counts as having none.
class HTTPRoute(kw.Object, api=_GATEWAY_API, preferred_only=True): ...


class BackendTLSPolicy(kw.Object, api=_GATEWAY_API, preferred_only=True): ...


async def ensure_services(it: Kanidm, cluster: kw.Cluster, *, selective: bool) -> None:
    """If `selective`, only the pods that are labelled as serving get requests."""
    main, others = (
        _service(it, selective=selective),
        [*_readers_service(it), *_replica_services(it)],
    )
    await replace(it, main, _is_headless, cluster)
    for each in others:
        await cluster.apply(each)
    await keep_only(it, Service, [main, *others], cluster)
    groups = it.spec.replica_groups
    named_outside = all(g.services and g.services.replication_hostname_template for g in groups)
    if it.replicated and not (_is_headless(main) or named_outside):
        raise kw.Stalled(
            "PeersUnreachable",
            "replicas find each other through a headless Service, so service.type must be"
            " ClusterIP unless each group has services.replicationHostnameTemplate",
        )


async def ensure_entrances(it: Kanidm, cluster: kw.Cluster) -> None:
    wanted = [*_ingresses(it), *_routes(it)]
    for kind in (Ingress, HTTPRoute, BackendTLSPolicy):
        await keep_only(it, kind, wanted, cluster)
    for each in wanted:
        try:
            await cluster.apply(each)
        except kw.UnknownKind:
            message = f"the cluster does not serve {each.kind} in {each.api_version}"
            raise kw.Waiting("GatewayApiMissing", message, recheck=timedelta(minutes=1)) from None


def _service(it: Kanidm, *, selective: bool) -> Service:
    given = it.spec.service or ServiceSpec()
    spec = {
        "type": given.type,
        "clusterIP": "None" if it.replicated and given.type in (None, "ClusterIP") else None,
        "selector": names.labels(it) | ({names.SERVING: names.WRITER} if selective else {}),
        "ports": [_port(name, number) for name, number in ports(it).items()],
    }
    labels = (given.additional_labels or {}) | names.labels(it)
    return Service(it.name, labels=labels, annotations=given.annotations, spec=spec)


def _readers_service(it: Kanidm) -> Iterator[Service]:
    if {each.role == "read_only_replica" for each in it.spec.replica_groups} == {True, False}:
        spec = {
            "selector": names.labels(it) | {names.SERVING: names.READER},
            "ports": [_port(name, number) for name, number in ports(it).items()],
        }
        yield Service(names.readers_service(it), labels=names.labels(it), spec=spec)


def _is_headless(service: Service) -> bool:
    return bool(service.get("spec.clusterIP") == "None")


def _replica_services(it: Kanidm) -> Iterator[Service]:
    for group in it.spec.replica_groups:
        if (given := group.services) is None:
            continue
        of_group = names.labels(it) | {names.GROUP: group.name}
        templates = (given.annotations_template or {}).items()
        for index, pod in enumerate(names.pods(it, group)):
            yield Service(
                pod,
                labels=(given.additional_labels or {}) | of_group | {names.REPLICA: pod},
                annotations={key: expand(text, it, group, index) for key, text in templates},
                spec={
                    "type": "LoadBalancer",
                    "selector": of_group | {"apps.kubernetes.io/pod-index": str(index)},
                    "ports": [_port("replication", names.REPLICATION_PORT)],
                },
            )


def _ingresses(it: Kanidm) -> Iterator[Ingress]:
    domain = it.spec.domain
    if main := it.spec.ingress:
        yield _ingress(it, main, it.name, domain, main.extra_tls_hosts or [], "tls")
    if regional := it.spec.region_ingress:
        name, host = f"{it.name}-{regional.region}", f"{regional.region}.{domain}"
        yield _ingress(it, regional, name, host, [host], "region-tls")


def _routes(it: Kanidm) -> Iterator[kw.Object]:
    if (gateway := it.spec.gateway) is None:
        return
    everything = {"backendRefs": [{"name": it.name, "port": names.HTTPS_PORT}]}
    spec: kw.JsonDict = {
        "parentRefs": gateway.parent_refs,
        "hostnames": gateway.hostnames or [it.spec.domain],
        "rules": gateway.route_rules or [everything],
    }
    labels = names.labels(it)
    yield HTTPRoute(it.name, labels=labels, annotations=gateway.annotations, spec=spec)
    if policy := gateway.backend_tls_policy:
        target = {"group": "", "kind": "Service", "name": it.name, "sectionName": it.spec.port_name}
        validation = {
            "hostname": policy.validation.hostname or it.spec.domain,
            "wellKnownCACertificates": policy.validation.well_known_ca_certificates,
            "caCertificateRefs": policy.validation.ca_certificate_refs,
        }
        spec = {"targetRefs": [target], "validation": validation}
        yield BackendTLSPolicy(it.name, labels=labels, annotations=policy.annotations, spec=spec)


def _port(name: str, number: int) -> kw.JsonDict:
    return {"name": name, "port": number, "targetPort": name}


def _ingress(
    it: Kanidm,
    given: IngressSpec | RegionIngress,
    name: str,
    host: str,
    more_hosts: list[str],
    secret_ending: str,
) -> Ingress:
    backend = {"service": {"name": it.name, "port": {"name": it.spec.port_name}}}
    path = {"path": "/", "pathType": "Prefix", "backend": backend}
    tls = {
        "hosts": list(dict.fromkeys([it.spec.domain, *more_hosts])),
        "secretName": given.tls_secret_name or f"{it.name}-{secret_ending}",
    }
    spec = {
        "ingressClassName": given.ingress_class_name,
        "rules": [{"host": host, "http": {"paths": [path]}}],
        "tls": [tls],
    }
    return Ingress(name, labels=names.labels(it), annotations=given.annotations, spec=spec)
