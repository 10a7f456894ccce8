"""Taking over from Kaniop.

Kanidm itself is not asked, since it can seldom be reached from outside the cluster. So what is said
of an identity follows from its spec, its Secrets and the status that Kaniop left.
"""

from collections.abc import AsyncIterator, Iterator
from typing import Any, TypeVar

import kubewright as kw
from kubewright.compat.takeover.steps import ResourcePlan, Step, plan_of
from kubewright.kinds import Namespace, Secret, StatefulSet
from kubewright.model.objects import Ref
from kubewright.operators.kanidm.api.identities import (
    GroupSpec,
    Identity,
    KanidmPersonAccount,
    ServiceAccountSpec,
)
from kubewright.operators.kanidm.api.restore import KanidmRestore
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.connections import Connections
from kubewright.operators.kanidm.identities.entry_sync import EntrySync
from kubewright.operators.kanidm.identities.groups import BUILT_IN_POLICIES, stated_rules
from kubewright.operators.kanidm.identities.people import reset_secret_name
from kubewright.operators.kanidm.identities.reconcilers import SYNCS
from kubewright.operators.kanidm.identities.secrets import is_due
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.reconciler import servers
from kubewright.operators.kanidm.server.statefulsets.template import KANIOPS_INIT_CONTAINER
from kubewright.operators.kanidm.settings import KanidmSettings
from kubewright.runtime.reconciler.cluster import reader_of
from kubewright.runtime.reconciler.rehearsal import Rehearsal
from kubewright.runtime.resources.models import Typed, kind_of

T = TypeVar("T", bound=Typed)

_ONLY_READ = ("kanidmd domain ", "kanidmd show-")


async def plans(rehearsal: Rehearsal) -> AsyncIterator[ResourcePlan]:
    # With no address, a server's own reconciler cannot log in either.
    settings = KanidmSettings(image="?", server_url="")
    async with Connections(settings) as connections:
        async for run in rehearsal.runs_of(servers(settings, connections)):
            plan, cluster = plan_of(run), rehearsal.cluster(run.ref.namespace)
            plan.note("run", (each for each in run.effects if not each.startswith(_ONLY_READ)))
            if run.outcome and run.outcome.reason != "Invalid":
                it = await cluster.need(Kanidm, run.ref.name)
                sets = await cluster.list(StatefulSet, labels=names.labels(it))
                plan.note("differs", _server_differences(it, sets))
            yield plan
    everywhere = rehearsal.cluster(rehearsal.namespace)
    for restore in await _all(KanidmRestore, everywhere):
        plan = ResourcePlan(await _ref(restore, everywhere))
        plan.note("stalls", [] if restore.finished else ["let it finish first"])
        yield plan
    for sync in SYNCS:
        for each in await _all(sync.resource, everywhere):
            yield await _identity_plan(each, sync, rehearsal.cluster(each.namespace))


def _server_differences(it: Kanidm, sets: list[StatefulSet]) -> Iterator[str]:
    spec = it.spec
    for each in sets:
        if names.LEFT_AS in each.metadata.annotations:
            yield f"{each.name} has its database in its pod, which runs until the spec changes"
    if any(each.get("name") == KANIOPS_INIT_CONTAINER for each in spec.init_containers or ()):
        yield f"the init container {KANIOPS_INIT_CONTAINER} is ignored"
    if spec.host_network:
        yield "hostNetwork takes effect, so the servers take ports on their nodes"
    if any(each.role == "read_only_replica" for each in spec.replica_groups) and it.replicated:
        if it.has_writers:
            yield f"read-only replicas leave the Service, for {names.readers_service(it)}"
        else:
            yield "it has only read-only replicas, so its identities are never written"
    if spec.mail_sender:
        yield f"the mail queue is read every {spec.mail_sender.queue_poll_interval_seconds} seconds"


async def _identity_plan(
    it: Identity[Any, Any], sync: type[EntrySync[Any, Any]], cluster: kw.Cluster
) -> ResourcePlan:
    plan = ResourcePlan(await _ref(it, cluster))
    kanidm = await cluster.get(Kanidm, *reversed(it.kanidm_key))
    if kanidm is None:
        plan.note("stalls", [f"KanidmNotFound: there is no Kanidm {'/'.join(it.kanidm_key)}"])
        return plan
    selector: kw.LabelSelector | None = getattr(kanidm.spec, sync.selector)
    labels = (await cluster.need(Namespace, it.namespace)).metadata.labels
    if not (selector.matches(labels) if selector else it.namespace == kanidm.namespace):
        plan.note("stalls", [f"ResourceNotWatched: the Kanidm leaves out {it.namespace}"])
        return plan

    secrets = [each for each in await cluster.list(Secret) if each.is_owned_by(it)]
    for secret in secrets:
        if why := _why_replaced(it, secret):
            plan.steps.append(Step("change", await _ref(secret, cluster), why))
        elif names.OWNER not in secret.metadata.annotations:
            plan.steps.append(Step("adopt", await _ref(secret, cluster)))
    said = {each.type: each.status for each in it.status.conditions}
    link = Secret(reset_secret_name(it.name), namespace=it.namespace)
    needs_link = isinstance(it, KanidmPersonAccount) and said.get("Credential") == "False"
    if needs_link and all(each.name != link.name for each in secrets):
        plan.steps.append(Step("create", await _ref(link, cluster), "a link to set credentials"))
    plan.note("differs", _identity_differences(it))
    return plan


def _why_replaced(it: Identity[Any, Any], secret: Secret) -> str | None:
    if secret.text("CLIENT_SECRET"):
        rotation = getattr(it.spec, "secret_rotation", None)
    else:
        field = "credentials_rotation" if secret.text("password") else "api_token_rotation"
        rotation = getattr(it.spec, field, None)
    return "its rotation is due" if is_due(rotation, secret) else None


def _identity_differences(it: Identity[Any, Any]) -> Iterator[str]:
    spec = it.spec
    if isinstance(spec, GroupSpec) and spec.account_policy:
        stated = stated_rules(spec.account_policy)
        for attribute, value in BUILT_IN_POLICIES.get(it.server_name, {}).items():
            if stated[attribute] is None:
                yield f"accountPolicy leaves out {attribute}, which goes back to {value}"
    if (
        isinstance(spec, ServiceAccountSpec)
        and spec.generate_credentials
        and it.server_name != it.name
    ):
        yield f"Kaniop set the password of {it.name}; here it is that of {it.server_name}"


async def _all(kind: type[T], cluster: kw.Cluster) -> list[T]:
    return await cluster.list(kind) if await cluster.serves(kind) else []


async def _ref(obj: Typed, cluster: kw.Cluster) -> Ref:
    return Ref(await kind_of(type(obj), reader_of(cluster)), obj.namespace, obj.name)
