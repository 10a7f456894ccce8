"""The relationships between Kubernetes' own kinds that no schema reveals."""

import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from kubewright.engine.relationships.forms import (
    Compares,
    LivesIn,
    ReferenceField,
    RefersTo,
    Selects,
    Side,
    Through,
    map_at,
    values_at,
)
from kubewright.engine.relationships.links import Keys, Relationship
from kubewright.language.values.graph import CONTAINS, OWNS, SELECTS
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj, labels_of, name_of, namespace_of, owner_reference
from kubewright.model.values.selectors import Selector
from kubewright.model.workloads import POD_TEMPLATES

OWNERS = {
    "pods": (
        "replicasets.apps",
        "statefulsets.apps",
        "daemonsets.apps",
        "jobs.batch",
        "replicationcontrollers",
    ),
    "replicasets.apps": ("deployments.apps",),
    "jobs.batch": ("cronjobs.batch",),
    "controllerrevisions.apps": ("statefulsets.apps", "daemonsets.apps"),
}
_SCALABLE = ("deployments.apps", "statefulsets.apps", "replicasets.apps", "replicationcontrollers")
_RBAC = ".rbac.authorization.k8s.io"
_GATEWAY = ".gateway.networking.k8s.io"
_PLACEHOLDER = re.compile(r"\$\{[^}]*\}")
_CLAIM = re.compile(r"(.+)-\d+")


def nest_in_lists(keys: Keys, value: Any) -> Any:
    """`value` at the end of a path, in which "[]" stands for a list of one."""
    for key in reversed(keys):
        value = [value] if key == "[]" else {key: value}
    return value


def owned_by(child: Kind, owner: Kind) -> Relationship:
    def initial_fields(bound: Obj, bound_is_child: bool) -> Obj:
        reference = None if bound_is_child else owner_reference(bound, namespace_of(bound))
        return nest_in_lists(("metadata", "ownerReferences", "[]"), reference) if reference else {}

    field = ReferenceField(("metadata", "ownerReferences"), typed=True)
    return RefersTo(
        f"{owner.name}_OWN_{child.name}".upper(),
        child,
        owner,
        (field,),
        initial_fields=initial_fields,
        type=OWNS,
        points_to_a=True,
    )


def reports_on(events: Kind, subject: Kind) -> Relationship:
    holder = "regarding" if events.group else "involvedObject"
    field = ReferenceField((holder,), namespace="namespace", typed=True)
    return RefersTo(f"EVENT_ABOUT_{subject.name}".upper(), events, subject, (field,))


def lives_in(kind: Kind, namespaces: Kind) -> Relationship:
    def initial_fields(bound: Obj, bound_is_resident: bool) -> Obj:
        return {} if bound_is_resident else {"metadata": {"namespace": name_of(bound)}}

    return LivesIn(
        "NAMESPACE_HAS_RESOURCE",
        kind,
        namespaces,
        initial_fields=initial_fields,
        type=CONTAINS,
        points_to_a=True,
    )


def builtin_relationships(catalog: Catalog) -> Iterator[Relationship]:
    """Where a pair has several relationships, CREATE follows the first."""
    for resource_a, resource_b, make in _definitions():
        a, b = catalog.get(resource_a), catalog.get(resource_b)
        if a and b:
            yield make(a, b)
    pods, jobs, cronjobs = map(catalog.get, ("pods", "jobs.batch", "cronjobs.batch"))
    if pods and jobs and cronjobs:
        first, second = owned_by(pods, jobs), owned_by(jobs, cronjobs)
        yield Through("CRONJOB_OWN_POD", pods, cronjobs, first, second, type=OWNS, points_to_a=True)


def _definitions() -> Iterator[tuple[str, str, Callable[[Kind, Kind], Relationship]]]:
    for child, owners in OWNERS.items():
        for owner in owners:
            yield child, owner, owned_by

    port = {"ports": [{"port": 80}]}
    exposes = partial(_selects, "SERVICE_EXPOSE_{b}", "selector", bare=True, defaults=port)
    yield "services", "deployments.apps", exposes(("spec", "selector", "matchLabels"))
    for holder, template in POD_TEMPLATES.items():
        labels = (*template, "metadata", "labels")
        yield "services", holder, exposes(labels)
        policy = _selects("NETWORKPOLICY_APPLY_{b}", "podSelector", labels)
        yield "networkpolicies.networking.k8s.io", holder, policy
        yield "poddisruptionbudgets.policy", holder, _selects("PDB_PROTECT_{b}", "selector", labels)
        claim = ".".join((*template, "spec.volumes.[].persistentVolumeClaim.claimName"))
        yield holder, "persistentvolumeclaims", _names("PVC_TO_{a}", claim)
    yield "statefulsets.apps", "persistentvolumeclaims", _claim_templates
    yield "persistentvolumeclaims", "persistentvolumes", _names("PVC_TO_PV", "spec.volumeName")

    yield "endpoints", "services", _names("SERVICE_HAS_ENDPOINTS", "metadata.name")
    slices = _names("SERVICE_HAS_ENDPOINTSLICE", r"metadata.labels.kubernetes\.io/service-name")
    yield "endpointslices.discovery.k8s.io", "services", slices
    yield "ingresses.networking.k8s.io", "services", _route
    for timing in ("mutating", "validating"):
        service = "webhooks.[].clientConfig.service.name"
        target = _names(f"{timing}WEBHOOK_TARGET_SERVICE", service, namespace="namespace")
        yield f"{timing}webhookconfigurations.admissionregistration.k8s.io", "services", target
    served_by = _names("APISERVICE_TARGET_SERVICE", "spec.service.name", namespace="namespace")
    yield "apiservices.apiregistration.k8s.io", "services", served_by
    yield from _gateway_api()

    for scaled in _SCALABLE:
        scales = _names("HPA_SCALE_{b}", "spec.scaleTargetRef.name", typed=True)
        yield "horizontalpodautoscalers.autoscaling", scaled, scales
    for binding in (f"rolebindings{_RBAC}", f"clusterrolebindings{_RBAC}"):
        yield binding, f"clusterroles{_RBAC}", _names("{a}_GRANT_{b}", "roleRef.name", typed=True)
        subject = _names("{a}_BIND_{b}", "subjects.[].name", namespace="namespace", typed=True)
        yield binding, "serviceaccounts", subject
    grants = _names("ROLE_INSPEC_{a}", "roleRef.name", typed=True)
    yield f"rolebindings{_RBAC}", f"roles{_RBAC}", grants
    yield f"clusterroles{_RBAC}", f"clusterroles{_RBAC}", _aggregates
    for role in (f"roles{_RBAC}", f"clusterroles{_RBAC}"):
        yield from ((role, granted, _resource_names) for granted in ("secrets", "configmaps"))

    account = r"metadata.annotations.kubernetes\.io/service-account\.name"
    yield "secrets", "serviceaccounts", _names("TOKEN_OF_SERVICEACCOUNT", account)
    yield "storageclasses.storage.k8s.io", "secrets", _storage_secrets
    yield "persistentvolumes", "secrets", _deletion_secret


def _gateway_api() -> Iterator[tuple[str, str, Callable[[Kind, Kind], Relationship]]]:
    def refers(name: str, *holders: str) -> Callable[[Kind, Kind], Relationship]:
        """Each reference may leave out its kind and group, which are then the usual ones."""
        fields = tuple(
            ReferenceField(tuple(holder.split(".")), "name", "namespace", typed=True, group="group")
            for holder in holders
        )
        return lambda a, b: RefersTo(_named_for(name, a, b), a, b, fields)

    gateways, mirror = f"gateways{_GATEWAY}", "spec.rules.filters.requestMirror.backendRef"
    for protocol in ("http", "grpc", "tls", "tcp", "udp"):
        routes = f"{protocol}routes{_GATEWAY}"
        yield routes, gateways, refers("{a}_ATTACH_GATEWAY", "spec.parentRefs")
        yield routes, "services", refers("{a}_ROUTE", "spec.rules.backendRefs", mirror)
    yield gateways, "secrets", refers("GATEWAY_USE_SECRET", "spec.listeners.tls.certificateRefs")
    yield gateways, f"gatewayclasses{_GATEWAY}", _names("GATEWAY_OF_CLASS", "spec.gatewayClassName")


def _aggregates(roles: Kind, _: Kind) -> Relationship:
    path = ("aggregationRule", "clusterRoleSelectors")
    selectors = Side(path, lambda role: map(Selector.parse, values_at(role, path)))
    labels = Side(("metadata", "labels"), lambda role: [labels_of(role)])
    name = "CLUSTERROLE_AGGREGATE_CLUSTERROLE"
    return Compares(name, roles, roles, selectors, labels, Selector.matches, type=SELECTS)


def _named_for(name: str, a: Kind, b: Kind) -> str:
    return name.format(a=a.name, b=b.name).upper()


def _names(
    name: str, path: str, namespace: str | None = None, *, typed: bool = False
) -> Callable[[Kind, Kind], Relationship]:
    *holder, key = (part.replace("\\.", ".") for part in re.split(r"(?<!\\)\.", path))

    def make(a: Kind, b: Kind) -> Relationship:
        def initial_fields(bound: Obj, bound_is_a: bool) -> Obj:
            if bound_is_a:
                named = next(relationship.targets(bound), None)
                return {"metadata": {"name": named[1]}} if named else {}
            reference = {key: name_of(bound)}
            if namespace:
                reference[namespace] = namespace_of(bound)
            if typed:
                reference["kind"] = b.name
            if b.resource in _SCALABLE:
                reference["apiVersion"] = b.api_version
            initial: Obj = nest_in_lists(tuple(holder), reference)
            return initial

        field = ReferenceField(
            tuple(part for part in holder if part != "[]"), key, namespace, typed
        )
        relationship = RefersTo(
            _named_for(name, a, b), a, b, (field,), initial_fields=initial_fields
        )
        return relationship

    return make


def _selects(
    name: str, field: str, labels: Keys, *, bare: bool = False, defaults: Obj | None = None
) -> Callable[[Kind, Kind], Relationship]:
    pairs = ("spec", field) if bare else ("spec", field, "matchLabels")

    def initial_fields(bound: Obj, bound_selects: bool) -> Any:
        if bound_selects:
            return nest_in_lists(labels, map_at(bound, pairs))
        return {"spec": nest_in_lists(pairs[1:], map_at(bound, labels)) | (defaults or {})}

    return lambda a, b: Selects(
        _named_for(name, a, b),
        a,
        b,
        ("spec", field),
        labels,
        bare,
        initial_fields=initial_fields,
        type=SELECTS,
    )


def _route(ingresses: Kind, services: Kind) -> Relationship:
    def initial_fields(bound: Obj, bound_is_ingress: bool) -> Any:
        if bound_is_ingress:
            return {}
        backend = {"service": {"name": name_of(bound), "port": {"number": 80}}}
        path = {"path": "/", "pathType": "ImplementationSpecific", "backend": backend}
        return nest_in_lists(("spec", "rules", "[]", "http", "paths", "[]"), path)

    field = ReferenceField(("spec", "rules", "http", "paths", "backend", "service"))
    return RefersTo("ROUTE", ingresses, services, (field,), initial_fields=initial_fields)


def _claim_templates(sets: Kind, claims: Kind) -> Relationship:
    """A StatefulSet's claims are named `<template>-<set>-<ordinal>`."""
    templates = ("spec", "volumeClaimTemplates", "metadata", "name")
    stems = Side(templates, lambda obj: [f"{t}-{name_of(obj)}" for t in values_at(obj, templates)])
    stem = Side(
        ("metadata", "name"),
        lambda obj: [found[1]] if (found := _CLAIM.fullmatch(name_of(obj))) else [],
    )
    return Compares("PVC_TO_STATEFULSET", sets, claims, stems, stem)


_WHOLE_NAME = Side(("metadata", "name"), lambda obj: [name_of(obj)])


def _resource_names(roles: Kind, granted: Kind) -> Relationship:
    """A right to one object by name is the only trace of a program that reads it."""

    def names(role: Obj) -> list[str]:
        return [
            name
            for rule in values_at(role, ("rules",))
            if {granted.plural, "*"}.intersection(values_at(rule, ("resources",)))
            for name in values_at(rule, ("resourceNames",))
        ]

    title = _named_for("{a}_GRANT_{b}", roles, granted)
    return Compares(title, roles, granted, Side(("rules",), names), _WHOLE_NAME)


def _deletion_secret(volumes: Kind, secrets: Kind) -> Relationship:
    """A CSI provisioner notes here the Secret that it will need to delete the volume."""
    key = "volume.kubernetes.io/provisioner-deletion-secret-"
    field = ReferenceField(("metadata", "annotations"), f"{key}name", f"{key}namespace")
    return RefersTo("PV_PROVISIONED_WITH_SECRET", volumes, secrets, (field,))


def _storage_secrets(classes: Kind, secrets: Kind) -> Relationship:
    """Parameters such as `csi.storage.k8s.io/node-stage-secret-name` and `adminSecretName`.

    Their values may hold `${pvc.name}` and its like, which here stand for any text.
    """

    def patterns(storage_class: Obj) -> list[str]:
        parameters = map_at(storage_class, ("parameters",)) or {}
        return [
            _PLACEHOLDER.sub("*", f"{parameters.get(f'{key}space') or '*'}/{name}")
            for key, name in parameters.items()
            if key.lower().endswith(("secretname", "secret-name"))
        ]

    def matches(pattern: str, place: str) -> bool:
        return fnmatchcase(place, pattern)

    place = Side(("metadata", "name"), lambda obj: [f"{namespace_of(obj)}/{name_of(obj)}"])
    named = Side(("parameters",), patterns)
    return Compares("STORAGECLASS_USE_SECRET", classes, secrets, named, place, matches)
