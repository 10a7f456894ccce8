"""Introducing the servers to each other. Each makes its own key, and keeps it in its database."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

import kubewright as kw
from kubewright.kinds import Pod, StatefulSet
from kubewright.operators.kanidm.api.server import Kanidm, ReplicaState, ReplicaStatus
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.kanidmd.commands import (
    CommandFailed,
    age_of,
    is_ready,
    kanidmd,
)
from kubewright.operators.kanidm.server.kanidmd.config import Replica
from kubewright.operators.kanidm.server.kanidmd.databases import database_of
from kubewright.operators.kanidm.server.replication.certificates import Certificate, store, stored

_SHOWN = r'certificate\s*[:=]\s*"?([\w=-]{100,})'
_REFRESH = "refresh-replication-consumer --i-want-to-refresh-this-servers-database"
_TIME_TO_START = timedelta(minutes=2)


@dataclass(frozen=True)
class Peer:
    """One server, with the certificate that its peers are given and the mark of its volume."""

    replica: Replica
    certificate: Certificate | None
    database: str | None

    @property
    def has_another_volume(self) -> bool:
        return self.certificate is not None and self.certificate.read_from not in (
            "",
            self.database,
        )

    @property
    def key_state(self) -> ReplicaState:
        if self.certificate is None or self.certificate.read_from != self.database:
            return "pending"
        return self.certificate.state_at(self.replica.host)


async def peers_of(it: Kanidm, replicas: list[Replica], cluster: kw.Cluster) -> list[Peer]:
    """Empty unless they replicate."""
    return [
        Peer(each, await stored(each, cluster), await database_of(it, each.pod, cluster))
        for each in replicas
        if it.replicated
    ]


class Replication:
    """As it stood when the run began. What `advance` stores is for the next run to roll out."""

    def __init__(self, it: Kanidm, members: list[Peer], cluster: kw.Cluster) -> None:
        self._it = it
        self.members = members
        self._cluster = cluster
        self._primary = next((m.replica for m in members if m.replica.is_primary), None)
        self._model = self._primary or next((m.replica for m in members if m.replica.writes), None)
        """The server whose domain all have to share."""

    @property
    def certificates(self) -> dict[str, str]:
        """By pod. Not that of a primary which would have its peers copy the wrong database."""
        return {
            each.replica.pod: each.certificate.text
            for each in self.members
            if each.certificate
            and not self._is_wrong_primary(each.replica, each.certificate.domain)
        }

    def status_of(self, replica: Replica) -> ReplicaStatus:
        return ReplicaStatus(
            pod_name=replica.pod,
            statefulset_name=names.stateful_set(self._it, replica.group),
            state=next((self._state(m) for m in self.members if m.replica is replica), "ready"),
        )

    async def advance(self, pods: Mapping[str, Pod], domains: Mapping[str, str]) -> None:
        """`domains` are what the pods hold, as far as that is known."""
        domain = self._it.status.domain_uuid
        strangers = {pod for pod, held in domains.items() if held != domain}
        for each in self.members:
            if known := each.certificate:
                if domain and domains.get(each.replica.pod) == domain:
                    joined = each.replica is not self._model and each.key_state == "ready"
                    known = replace(known, domain=domain, joined=known.joined or joined)
                await store(self._it, each.replica, known, self._cluster)
        # Each new certificate restarts the servers, so those that come together are read together.
        if any(map(is_starting, pods.values())):
            return
        # A stranger may have a new key, if its volume was emptied under the same claim.
        due = [
            (each, pod)
            for each in self.members
            if (each.key_state != "ready" or each.replica.pod in strangers)
            and each.database
            and each.replica.pod in domains
            and (pod := pods.get(each.replica.pod))
            and await self._runs_present_config(each.replica, pod)
        ]
        if due:
            self._cluster.insist_on_live_reads()
        steps = (self._read_certificate(each, pod, domains[pod.name]) for each, pod in due)
        for result in await asyncio.gather(*steps, return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
        self._check_someone_gives_way(domains)

    def _state(self, member: Peer) -> ReplicaState:
        will_join = self._primary and member.key_state == "ready" and self._is_apart(member)
        return "pending" if will_join else member.key_state

    def _is_apart(self, member: Peer) -> bool:
        joined = member.certificate and member.certificate.joined
        return self._model not in (None, member.replica) and not joined

    async def _runs_present_config(self, replica: Replica, pod: Pod) -> bool:
        """Otherwise it may not replicate at all, or would renew its key for an earlier host."""
        own = await self._cluster.get(StatefulSet, names.stateful_set(self._it, replica.group))
        asked = own.get("spec.template.metadata.annotations", {}) if own else {}
        running = pod.metadata.annotations.get(names.CONFIG_HASH, "")
        return is_ready(pod) and running == asked.get(names.CONFIG_HASH)

    async def _read_certificate(self, member: Peer, pod: Pod, domain: str) -> None:
        it, cluster, replica, known = self._it, self._cluster, member.replica, member.certificate
        [text, *_] = await kanidmd(cluster, pod, "show-replication-certificate", find=_SHOWN)
        shown = Certificate.parse(text)
        if shown is None:
            raise CommandFailed(f"{pod.name} showed a replication certificate that cannot be read")
        same_key = known is not None and known.text == shown.text
        refreshed = same_key and known and known.domain not in ("", domain)
        if refreshed and it.spec.external_replication_nodes and domain != it.status.domain_uuid:
            it.status.domain_uuid = domain  # nothing else tells which domain an external node has
            return
        if replica.is_primary:
            if it.status.domain_uuid is None and it.status.domain_source != pod.name:
                return  # until it is known what its peers hold
            self._check_primary(member, domain, same_key=same_key)
        read = replace(shown, read_from=member.database or "", domain=domain)
        await store(it, replica, read, cluster)
        if (state := shown.state_at(replica.host)) != "ready":
            cluster.event(it, "RenewingCertificate", f"{pod.name} is in the state {state}")
            # Some releases take a minute to reload, and report a renewal that worked as failed.
            with suppress(CommandFailed):
                await kanidmd(cluster, pod, "renew-replication-certificate")

    def _is_wrong_primary(self, replica: Replica, domain: str) -> bool:
        """Whether it was made the primary before it had the domain's data."""
        status = self._it.status
        differs = bool(domain) and status.domain_uuid not in (None, domain)
        return replica.is_primary and differs and status.domain_source != replica.pod

    def _check_primary(self, primary: Peer, domain: str, *, same_key: bool) -> None:
        """Before its peers are given its key, on which they would copy its database."""
        status, name = self._it.status, primary.replica.pod
        if self._is_wrong_primary(primary.replica, domain):
            raise kw.Stalled(
                "PrimaryReplaced",
                f"{name} lacks the domain's data, which {status.domain_source} has, and would"
                " overwrite it there; take primaryNode from its group until it has copied the data",
            )
        is_new = primary.has_another_volume or status.domain_uuid not in (None, domain)
        if primary.certificate and is_new and not same_key:
            raise kw.Stalled(
                "PrimaryReplaced",
                f"{name} has a new database, which would overwrite those of its peers; take"
                f" primaryNode from its group, or delete Secret {names.certificate(name)}"
                " to let that happen",
            )

    def _check_someone_gives_way(self, domains: Mapping[str, str]) -> None:
        """A new server has a domain of its own until it is told whose database to copy."""
        it = self._it
        if self._primary or any(n.automatic_refresh for n in it.spec.external_replication_nodes):
            return
        introduced = [m.replica.pod for m in self.members if m.key_state == "ready"]
        for pod in introduced:
            if it.status.domain_uuid and domains.get(pod) not in (None, it.status.domain_uuid):
                raise kw.Waiting(
                    "DatabasesDiffer",
                    f"{pod} lacks the domain's data, and is not told whose to copy; set"
                    " primaryNode on the group whose first server has the data, or run `kubectl -n"
                    f" {it.namespace} exec {pod} -c {names.CONTAINER} -- kanidmd {_REFRESH}`",
                    recheck=timedelta(minutes=1),
                )


def is_starting(pod: Pod) -> bool:
    return not is_ready(pod) and age_of(pod) < _TIME_TO_START
