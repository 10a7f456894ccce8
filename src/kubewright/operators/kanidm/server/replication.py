"""Introducing the servers to each other. Each makes its own key, and keeps it in its database."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Self

import kubewright as kw
from kubewright.kinds import Pod, StatefulSet
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.api import Kanidm, ReplicaState, ReplicaStatus
from kubewright.operators.kanidm.server.certificates import Certificate, store, stored
from kubewright.operators.kanidm.server.commands import CommandFailed, age_of, is_ready, kanidmd
from kubewright.operators.kanidm.server.config import Replica
from kubewright.operators.kanidm.server.databases import database_of

_SHOWN = r'certificate\s*[:=]\s*"?([\w=-]{100,})'
_DOMAIN = r"domain_uuid\s*:\s*([0-9a-f-]{36})"
_TIME_TO_START = timedelta(minutes=2)


@dataclass(frozen=True)
class _Member:
    replica: Replica
    certificate: Certificate | None
    database: str | None

    @property
    def key_state(self) -> ReplicaState:
        if self.certificate is None or self.certificate.read_from != self.database:
            return "pending"
        return self.certificate.state_at(self.replica.host)


class Replication:
    """As it stood when the run began. What `advance` stores is for the next run to roll out."""

    def __init__(self, it: Kanidm, members: list[_Member], cluster: kw.Cluster) -> None:
        self._it = it
        self._members = members
        self._cluster = cluster
        self._primary = next((m.replica for m in members if m.replica.is_primary), None)
        self._model = self._primary or next((m.replica for m in members if m.replica.writes), None)
        """The server whose domain all have to share."""
        self.certificates = {m.replica.pod: m.certificate.text for m in members if m.certificate}

    @classmethod
    async def read(cls, it: Kanidm, replicas: list[Replica], cluster: kw.Cluster) -> Self:
        members = [
            _Member(each, await stored(each, cluster), await database_of(it, each.pod, cluster))
            for each in replicas
            if it.replicated
        ]
        return cls(it, members, cluster)

    def status_of(self, replica: Replica) -> ReplicaStatus:
        return ReplicaStatus(
            pod_name=replica.pod,
            statefulset_name=names.stateful_set(self._it, replica.group),
            state=next((self._state(m) for m in self._members if m.replica is replica), "ready"),
        )

    async def advance(self, pods: Mapping[str, Pod]) -> None:
        for each in self._members:
            if each.certificate:
                await store(self._it, each.replica, each.certificate, self._cluster)
        # Each new certificate restarts the servers, so those that come together are read together.
        if any(map(_is_starting, pods.values())):
            return
        due = [
            (each, pod)
            for each in self._members
            if (each.key_state != "ready" or self._is_apart(each))
            and each.database
            and (pod := pods.get(each.replica.pod))
            and await self._runs_present_config(each.replica, pod)
        ]
        if due:
            self._cluster.insist_on_live_reads()
        steps = (
            self._check_joined(each, pod, pods)
            if each.key_state == "ready"
            else self._read_certificate(each, pod)
            for each, pod in due
        )
        for result in await asyncio.gather(*steps, return_exceptions=True):
            if isinstance(result, BaseException):
                raise result

    def _state(self, member: _Member) -> ReplicaState:
        will_join = self._primary and member.key_state == "ready" and self._is_apart(member)
        return "pending" if will_join else member.key_state

    def _is_apart(self, member: _Member) -> bool:
        joined = member.certificate and member.certificate.joined
        return self._model not in (None, member.replica) and not joined

    async def _runs_present_config(self, replica: Replica, pod: Pod) -> bool:
        """Otherwise it may not replicate at all, or would renew its key for an earlier host."""
        own = await self._cluster.get(StatefulSet, names.stateful_set(self._it, replica.group))
        asked = own.get("spec.template.metadata.annotations", {}) if own else {}
        running = pod.metadata.annotations.get(names.CONFIG_HASH, "")
        return is_ready(pod) and running == asked.get(names.CONFIG_HASH)

    async def _read_certificate(self, member: _Member, pod: Pod) -> None:
        it, cluster, replica, known = self._it, self._cluster, member.replica, member.certificate
        [text, *_] = await kanidmd(cluster, pod, "show-replication-certificate", find=_SHOWN)
        shown = Certificate.parse(text)
        if shown is None:
            raise CommandFailed(f"{pod.name} showed a replication certificate that cannot be read")
        moved = known and known.read_from not in ("", member.database) and known.text != shown.text
        if moved and replica.is_primary:
            raise kw.Stalled(
                "PrimaryReplaced",
                f"{pod.name} has a new database, which would overwrite those of its peers; take"
                f" primaryNode from its group, or delete Secret {names.certificate(pod.name)}"
                " to let that happen",
            )
        await store(it, replica, replace(shown, read_from=member.database or ""), cluster)
        if (state := shown.state_at(replica.host)) != "ready":
            cluster.event(it, "RenewingCertificate", f"{pod.name} is in the state {state}")
            # Some releases take a minute to reload, and report a renewal that worked as failed.
            with suppress(CommandFailed):
                await kanidmd(cluster, pod, "renew-replication-certificate")

    async def _check_joined(self, member: _Member, pod: Pod, pods: Mapping[str, Pod]) -> None:
        """A new server has a domain of its own until it has copied the primary's database."""
        model = pods.get(self._model.pod) if self._model else None
        if not (model and is_ready(model) and member.certificate):
            return
        own, wanted = [
            await kanidmd(self._cluster, each, "domain", "show", find=_DOMAIN)
            for each in (pod, model)
        ]
        if own == wanted:
            joined = replace(member.certificate, joined=True)
            await store(self._it, member.replica, joined, self._cluster)
        elif self._primary is None:
            raise kw.Waiting(
                "DatabasesDiffer",
                f"{pod.name} and {model.name} have unrelated databases, and neither is told to"
                " give way; set primaryNode on the group whose first server has the data",
                recheck=timedelta(minutes=1),
            )


def _is_starting(pod: Pod) -> bool:
    return not is_ready(pod) and age_of(pod) < _TIME_TO_START
