"""The plans for whichever of the three operators have their CRDs in the cluster."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from kubewright.compat.takeover import cyphernetes, eevee, kaniop
from kubewright.compat.takeover.steps import ResourcePlan, dropped_fields
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.kube.api.client import Client
from kubewright.kube.api.live import LiveReader
from kubewright.model.errors import KubewrightError
from kubewright.model.reader import read_one
from kubewright.operators.dynamic.api import DynamicOperator
from kubewright.operators.eevee import api as eevee_api
from kubewright.operators.kanidm import definitions as kanidm
from kubewright.runtime.reconciler.rehearsal import Rehearsal
from kubewright.runtime.resources.models import Resource, served_as


async def plan_take_over(
    client: Client, namespace: str, custom: Sequence[CustomRelationship], max_rows: int
) -> AsyncIterator[ResourcePlan]:
    """The namespace "" means all of them."""
    catalog, stored = await client.catalog(refresh=True), LiveReader(client)
    rehearsal = Rehearsal(client, namespace)
    operators: list[tuple[Sequence[type[Resource[Any, Any]]], AsyncIterator[ResourcePlan]]] = [
        ([DynamicOperator], cyphernetes.plans(client, namespace, custom, max_rows)),
        (eevee_api.RESOURCES, eevee.plans(rehearsal)),
        (kanidm.RESOURCES, kaniop.plans(rehearsal)),
    ]
    installed = [
        (served, plans)
        for kinds, plans in operators
        if (served := {kind: each for each in kinds if (kind := served_as(each, catalog))})
    ]
    if not installed:
        raise KubewrightError("the cluster has no CRD of Cyphernetes, eevee or Kaniop")
    for served, plans in installed:
        async for plan in plans:
            if plan.ref.kind in served and (obj := await read_one(stored, plan.ref)):
                plan.note("differs", dropped_fields(obj, served[plan.ref.kind]))
            yield plan
