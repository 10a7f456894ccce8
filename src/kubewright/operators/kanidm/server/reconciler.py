"""The Kanidm reconciler. A part that fails holds up no other, and the status stays true."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

import kubewright as kw
from kubewright.kinds import Deployment, Ingress, Pod, Secret, Service, StatefulSet
from kubewright.operators.kanidm import metrics
from kubewright.operators.kanidm.api.server import RESTORE_IN_PROGRESS, Kanidm, KanidmStatus
from kubewright.operators.kanidm.connections import Connections
from kubewright.operators.kanidm.rest.session import KanidmError
from kubewright.operators.kanidm.server import names, networking, status
from kubewright.operators.kanidm.server.backups.copying import copy_backups
from kubewright.operators.kanidm.server.checks import check_settings
from kubewright.operators.kanidm.server.kanidmd.config import Replica, config_for, replicas_of
from kubewright.operators.kanidm.server.networking import BackendTLSPolicy, HTTPRoute
from kubewright.operators.kanidm.server.replication import traffic
from kubewright.operators.kanidm.server.replication.certificates import external_peer
from kubewright.operators.kanidm.server.replication.peers import (
    Peer,
    Replication,
    is_starting,
    peers_of,
)
from kubewright.operators.kanidm.server.replication.traffic import Traffic
from kubewright.operators.kanidm.server.setup import mail
from kubewright.operators.kanidm.server.setup.appearance import ensure_appearance
from kubewright.operators.kanidm.server.setup.passwords import ensure_passwords
from kubewright.operators.kanidm.server.statefulsets.rollout import (
    check_a_server_stays,
    check_template,
    keep_only,
    roll_out,
)
from kubewright.operators.kanidm.server.statefulsets.storage import WithoutClaim, end_move
from kubewright.operators.kanidm.server.statefulsets.template import stateful_set_for, tls_hash_of
from kubewright.operators.kanidm.server.statefulsets.upgrades import check_upgrade
from kubewright.operators.kanidm.settings import KanidmSettings

_RESYNC = timedelta(hours=24)
_SOONEST, _LATEST = timedelta(seconds=2), timedelta(seconds=60)
_WHILE_STARTING = timedelta(seconds=1)
"""No watch tells when a server that is not yet ready can say which domain it holds."""


def servers(settings: KanidmSettings, connections: Connections) -> kw.Reconciler[Kanidm]:
    @kw.reconciler(
        Kanidm,
        owns=[StatefulSet, Service, Secret, Deployment, Ingress, HTTPRoute, BackendTLSPolicy],
        adopts=lambda it, existing: existing.is_owned_by(it),
        timeout=180,
    )
    async def reconcile(it: Kanidm, cluster: kw.Cluster) -> kw.Outcome[KanidmStatus]:
        replicas = list(replicas_of(it, settings.cluster_domain))
        metrics.SPEC_REPLICAS.labels("kanidm", it.namespace, it.name).set(len(replicas))
        members = await peers_of(it, replicas, cluster)
        if not it.restoring:
            it = await traffic.choose_source(await end_move(it, cluster), members, cluster)
        run = _ServerRun(it, replicas, members, connections, cluster, settings)
        return await run.outcome()

    @reconcile.finalize
    async def finalize(it: Kanidm, cluster: kw.Cluster) -> None:
        """The volumes may outlive it, but servers that are down must not hold it for ever."""
        try:
            await mail.remove_account(it, connections, cluster)
        except (kw.Unready, KanidmError):
            note = f"the service account {names.mail_sender(it)} could not be removed"
            cluster.event(it, "MailSenderAccountLeft", note, warning=True)
        await connections.drop(it.namespace, it.name)
        with suppress(KeyError):
            metrics.SPEC_REPLICAS.remove("kanidm", it.namespace, it.name)

    return reconcile


class _ServerRun:
    """One run for one Kanidm. It collects each step's fault, and reports the first."""

    def __init__(
        self,
        it: Kanidm,
        replicas: list[Replica],
        members: list[Peer],
        connections: Connections,
        cluster: kw.Cluster,
        settings: KanidmSettings,
    ) -> None:
        self._it = it
        self._settings = settings
        self._connections = connections
        self._cluster = cluster
        self._faults: list[kw.Unready[Any]] = []
        self._retry = _pause(it)
        self.replicas = replicas
        self._replication = Replication(it, members, cluster)

    async def outcome(self) -> kw.Outcome[KanidmStatus]:
        it, cluster = self._it, self._cluster
        wanted = {each.pod for each in self.replicas}
        found = await cluster.list(Pod, labels=names.labels(it))
        pods = {each.name: each for each in found if each.name in wanted}
        replication, admitted = self._replication, Traffic(selective=False)
        it.status.replica_statuses = list(map(replication.status_of, self.replicas))
        amiss: kw.Unready[Any] | None
        if it.restoring:
            it.status.last_restore_uid = it.metadata.annotations[RESTORE_IN_PROGRESS]
            await status.observe(it, pods.values(), cluster)
            amiss = kw.Progressing("Restoring", "a KanidmRestore has paused it")
        else:
            admitted = await traffic.admit(it, replication.members, found, wanted, cluster)
            await self._run_servers(pods, admitted)
            amiss = await self._set_up(pods, admitted)
        await status.conclude(it, amiss, cluster)
        self._faults += filter(None, [amiss])
        resync = min(await self._copy_backups(), _RESYNC)

        unready = self._faults
        if not unready:
            reason = "Available" if wanted else "ScaledToZero"
            return kw.Ready(it.status, reason=reason, message=status.counted(it), recheck=resync)
        # No watch tells of a server that has caught up with its peers.
        unwatched = any(each.state != "ready" for each in it.status.replica_statuses)
        pauses = [each.recheck for each in unready if isinstance(each.recheck, timedelta)]
        outside = [pod for pod in found if pod.name in admitted.kept_out and not it.moving]
        if any(is_starting(pod) and pod.name not in admitted.domains for pod in outside):
            pauses.append(_WHILE_STARTING)
        recheck = min([*pauses, resync, self._retry if unwatched or outside else _RESYNC])
        return replace(unready[0], status=it.status, recheck=recheck)

    async def _run_servers(self, pods: dict[str, Pod], admitted: Traffic) -> None:
        with self._attempt():
            await networking.ensure_services(self._it, self._cluster, selective=admitted.selective)
        with self._attempt():
            await self._roll_out(pods)
        for error in admitted.errors:
            with self._attempt():
                raise error
        with self._attempt():
            await self._replication.advance(pods, admitted.domains)
        with self._attempt():
            await networking.ensure_entrances(self._it, self._cluster)

    async def _roll_out(self, pods: dict[str, Pod]) -> None:
        it, cluster = self._it, self._cluster
        check_settings(it, self.replicas)
        await check_upgrade(it, await status.stateful_sets(it, cluster), pods.values(), cluster)
        tls_hash = await tls_hash_of(it, cluster)
        external_peers: kw.JsonDict = {}
        for node in it.spec.external_replication_nodes:
            external_peers |= await external_peer(node, cluster)
        certificates, groups = self._replication.certificates, it.spec.replica_groups
        configs = [
            config_for(it, each, self.replicas, certificates, external_peers) for each in groups
        ]
        sets = [stateful_set_for(it, *each, tls_hash) for each in zip(groups, configs, strict=True)]
        if unsaved := await WithoutClaim.find(it, cluster):
            if not it.moving:
                raise unsaved.explained(it)
            for each in sets:  # or the old pod would go, and none could take its place
                await check_template(each, cluster)
            raise await unsaved.move(it, sets, cluster)
        await check_a_server_stays(it, cluster)
        if it.replicated and await traffic.is_open(it, cluster):
            why = f"waiting for Service {it.name} to select only servers with the domain's data"
            raise kw.Progressing("RollingOut", why, recheck=self._retry)
        faults = len(self._faults)
        for config, stateful_set in zip(configs, sets, strict=True):
            with self._attempt():
                if config:
                    await cluster.apply(config)
                await roll_out(it, stateful_set, cluster)
        if len(self._faults) == faults:
            await keep_only(it, StatefulSet, sets, cluster)

    async def _set_up(self, pods: dict[str, Pod], admitted: Traffic) -> kw.Unready[Any] | None:
        """Does what takes running servers. Returns why they are not yet as the spec asks."""
        it, connections, cluster = self._it, self._connections, self._cluster
        amiss = await status.observe(it, pods.values(), cluster, admitted.kept_out)
        if it.moving:  # a write that came after the copy would be lost
            return kw.Progressing("Moving", "its database is being moved to a claim")
        can_log_in = False
        with self._attempt():
            can_log_in = await ensure_passwords(it, pods, connections, cluster, settled=not amiss)
        if self.replicas and not (amiss or can_log_in):
            amiss = kw.Progressing("Initializing", "waiting for the admin passwords")
        serving = bool(self.replicas) and not amiss
        with self._attempt():
            await mail.ensure_mail_sender(it, connections, cluster, serving=serving)
        if serving:
            with self._attempt():
                await ensure_appearance(it, connections, cluster)
        return amiss

    async def _copy_backups(self) -> timedelta:
        """Returns the time until the next copy."""
        with self._attempt():
            outcome = await copy_backups(self._it, self._cluster, self._settings)
            if isinstance(outcome, kw.Unready):
                raise outcome
            if isinstance(outcome.recheck, timedelta):
                return outcome.recheck
        return _RESYNC

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        try:
            yield
        except (kw.Stale, kw.AlreadyExists):
            raise
        except kw.Unready as fault:
            self._faults.append(fault)
        except (kw.Invalid, kw.NameTaken) as error:
            reason = "NameTaken" if isinstance(error, kw.NameTaken) else "Invalid"
            self._faults.append(kw.Stalled(reason, str(error)))
        except kw.ChildTerminating as error:
            self._faults.append(kw.Waiting("ChildTerminating", str(error)))
        except kw.KubewrightError as error:
            reason = error.reason if isinstance(error, KanidmError) else "ReconcileFailed"
            self._faults.append(kw.Waiting(reason, str(error), recheck=self._retry))


def _pause(it: Kanidm) -> timedelta:
    """Before trying again. It grows with the time for which the Kanidm has not been Ready."""
    said = it.status.condition("Ready")
    if said is None or said.status == "True" or said.last_transition_time is None:
        return _SOONEST
    return min(max((kw.now() - said.last_transition_time) / 20, _SOONEST), _LATEST)
