"""Which servers the Service may send requests to.

A server that starts on an empty volume makes up a domain of its own, and is ready at once. So where
there are several, the Service selects a label that a pod gets once it has shown the domain's uuid.
A readiness gate would change the pod template, and would keep a rollout from ever reaching the
primary, which has to restart before it trusts a new peer.

A read-only replica takes writes too, and passes them on to no peer. So its label has another value,
which only the readers' own Service selects.
"""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import kubewright as kw
from kubewright.kinds import Pod, Service
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.kanidmd.commands import (
    domain_of,
    is_ready,
    server_in,
    server_status,
)
from kubewright.operators.kanidm.server.kanidmd.databases import database_of
from kubewright.operators.kanidm.server.replication.peers import Peer


@dataclass(frozen=True)
class Traffic:
    selective: bool
    """Whether the Service is to select only the pods that have the label."""
    domains: Mapping[str, str] = field(default_factory=dict)
    """By pod, of the servers that have answered."""
    kept_out: Collection[str] = ()
    """The pods that the Service does not select."""
    errors: Collection[kw.KubewrightError] = ()
    """Why pods that are ready did not answer."""


async def is_open(it: Kanidm, cluster: kw.Cluster) -> bool:
    """Whether the Service, as it stands, sends requests to any server that is ready."""
    service = await cluster.get(Service, it.name)
    return service is not None and service.get("spec.selector") == names.labels(it)


async def choose_source(it: Kanidm, members: list[Peer], cluster: kw.Cluster) -> Kanidm:
    """Stores whose domain counts, before any added server has a volume that could be mistaken."""
    nodes = [each.name for each in it.spec.external_replication_nodes if each.automatic_refresh]
    ranked = sorted(members, key=lambda m: (not m.replica.is_primary, not m.replica.writes))
    pods = [each.replica.pod for each in ranked]
    pods += [names.pod(it, group) for group in it.spec.replica_groups if not group.replicas]
    if it.status.domain_source in (*pods, *nodes) or not members:
        return it
    earlier = [pod for pod in pods if await database_of(it, pod, cluster)]
    source = [*earlier, *nodes, *pods][0]
    return await cluster.save_status(it, it.status.model_copy(update={"domain_source": source}))


async def admit(
    it: Kanidm, members: list[Peer], pods: list[Pod], wanted: Collection[str], cluster: kw.Cluster
) -> Traffic:
    """Labels the pods, and brings the domain in `it.status` up to date."""
    was_open = await is_open(it, cluster)
    if it.moving:
        for pod in pods:
            await _mark(it, pod, None, cluster, serving=False)
        return Traffic(selective=True, kept_out=[pod.name for pod in pods])
    if not it.replicated:
        it.status.domain_source = it.status.domain_uuid = None
        # A lone server has the only copy. Those that are on their way out may have none.
        selective = not was_open and any(pod.name not in wanted for pod in pods)
        for pod in pods:
            if selective and pod.name in wanted:
                await _mark(it, pod, None, cluster, serving=True)
        return Traffic(selective=selective)

    answers = await asyncio.gather(*(_ask(it, pod, cluster) for pod in pods))
    domains = {
        pod.name: answer
        for pod, answer in zip(pods, answers, strict=True)
        if isinstance(answer, str)
    }
    errors = [each for each in answers if isinstance(each, kw.KubewrightError)]
    _settle_domain(it, members, domains)
    domain, kept_out = it.status.domain_uuid, []
    for pod in pods:
        checked = pod.metadata.annotations.get(names.CHECKED)
        if domain and pod.name in domains:
            serving, checked = domains[pod.name] == domain, _receipt(pod, domain)
        else:  # nothing new is known, so one that is serving goes on until it restarts
            checked = checked or _receipt(pod, "")
            serving = (was_open and is_ready(pod)) or (_is_serving(pod) and _holds(checked, pod))
        await _mark(it, pod, checked if serving else None, cluster, serving=serving)
        if not serving:
            kept_out.append(pod.name)
    return Traffic(selective=True, domains=domains, kept_out=kept_out, errors=errors)


async def _ask(it: Kanidm, pod: Pod, cluster: kw.Cluster) -> str | kw.KubewrightError | None:
    """Once for each start, since a volume can come back empty under the same claim.

    It does not wait for the pod to be ready: by then a rollout is already stopping the next one.
    """
    domain = it.status.domain_uuid
    if domain and pod.metadata.annotations.get(names.CHECKED) == _receipt(pod, domain):
        return domain
    if is_ready(pod) or (not pod.terminating and "running" in server_status(pod).get("state", {})):
        try:
            return await domain_of(pod, cluster)
        except kw.KubewrightError as error:
            return error if is_ready(pod) else None
    return None


def _settle_domain(it: Kanidm, members: list[Peer], domains: Mapping[str, str]) -> None:
    """The domain is first read from the source, and changes only if the primary is to be copied."""
    status = it.status
    answered = {each.replica.pod: each for each in members if each.replica.pod in domains}
    if status.domain_uuid is None:
        intact = [each for each in answered.values() if not each.has_another_volume]
        joined = [each for each in intact if each.certificate and each.certificate.joined]
        source = [each for each in intact if each.replica.pod == status.domain_source]
        status.domain_uuid = next((domains[each.replica.pod] for each in joined + source), None)

    holders = [pod for pod in answered if domains[pod] == status.domain_uuid]
    primary = next((pod for pod, each in answered.items() if each.replica.is_primary), None)
    is_lost = not holders and len(answered) == len(members) and status.domain_source in answered
    if primary and (primary in holders or is_lost):
        status.domain_source = primary
    elif holders and status.domain_source in answered.keys() - {primary, *holders}:
        status.domain_source = holders[0]

    # Its peers have been given the key of this very database, and so will copy it.
    known = answered[primary].certificate if primary else None
    if known and primary == status.domain_source and known.domain == domains.get(primary or ""):
        status.domain_uuid = known.domain


def _receipt(pod: Pod, domain: str) -> str:
    return f"{domain}/{server_status(pod).get('restartCount', 0)}"


def _holds(receipt: str, pod: Pod) -> bool:
    return receipt.endswith(_receipt(pod, ""))


def _is_serving(pod: Pod) -> bool:
    return names.SERVING in pod.metadata.labels


def _is_reader(it: Kanidm, pod: Pod) -> bool:
    """After a change of role, the pod has the earlier one until it has restarted."""
    group = pod.metadata.labels.get(names.GROUP)
    variables = server_in(pod.get("spec.containers")).get("env", ())
    roles = [each.role for each in it.spec.replica_groups if each.name == group]
    roles += [each.get("value") for each in variables if each["name"] == "KANIDM_ROLE"]
    return it.replicated and it.has_writers and "read_only_replica" in roles


async def _mark(
    it: Kanidm, pod: Pod, checked: str | None, cluster: kw.Cluster, *, serving: bool
) -> None:
    label = (names.READER if _is_reader(it, pod) else names.WRITER) if serving else None
    held = pod.metadata.labels.get(names.SERVING), pod.metadata.annotations.get(names.CHECKED)
    if held != (label, checked):
        marks = {"labels": {names.SERVING: label}, "annotations": {names.CHECKED: checked}}
        await cluster.patch(pod, {"metadata": marks})
