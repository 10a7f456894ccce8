"""When an identity resource may touch its Kanidm, and what it reports when it cannot."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any, TypeAlias

import structlog

import kubewright as kw
from kubewright import backoff
from kubewright.kinds import Namespace, Secret
from kubewright.operators.kanidm.api.identities import Identity, IdentityStatus
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.connections import Connections
from kubewright.operators.kanidm.identities.entry_sync import EntrySync
from kubewright.operators.kanidm.identities.groups import GroupSync
from kubewright.operators.kanidm.identities.oauth2 import OAuth2ClientSync
from kubewright.operators.kanidm.identities.people import PersonSync
from kubewright.operators.kanidm.identities.service_accounts import ServiceAccountSync
from kubewright.operators.kanidm.identities.values import short_name
from kubewright.operators.kanidm.rest.session import KanidmError, LoginDenied, Refused, Unreachable
from kubewright.operators.kanidm.settings import KanidmSettings

log = structlog.get_logger()

_Resource: TypeAlias = Identity[Any, Any]

SYNCS: tuple[type[EntrySync[Any, Any]], ...] = (
    PersonSync,
    GroupSync,
    OAuth2ClientSync,
    ServiceAccountSync,
)
_FIRST_RETRY_SECONDS = 0.5
_LONGEST_HOLD = timedelta(days=1)
"""Longer than an outage, since an account that outlives its resource can still log in."""
_WARNINGS = {
    KanidmError.reason: "KanidmError",
    "NotUpdated": "KanidmError",
    Unreachable.reason: "KanidmClientError",
    LoginDenied.reason: "KanidmClientError",
}
"""The Events that Kaniop's users watch for, by our reason."""


def _claimed_entry(obj: kw.JsonDict) -> tuple[str | None, str]:
    """The Kanidm in which a resource has taken charge of an entry, and that entry's name."""
    name = short_name(obj["spec"].get("kanidmName") or obj["metadata"]["name"])
    return obj.get("status", {}).get("kanidmRef"), name


def identity_reconcilers(
    settings: KanidmSettings, connections: Connections
) -> list[kw.Reconciler[Any]]:
    return [_IdentityReconciler(kind, settings, connections).reconciler() for kind in SYNCS]


class _IdentityReconciler:
    """For one kind: finds a resource's Kanidm, runs its EntrySync, and backs off on failure."""

    def __init__(
        self, kind: type[EntrySync[Any, Any]], settings: KanidmSettings, connections: Connections
    ) -> None:
        self._kind, self._settings, self._connections = kind, settings, connections
        self._failures: dict[str, tuple[tuple[int, str], int]] = {}
        """By uid: the generation and reason, and how many runs in a row have ended so."""

    def reconciler(self) -> kw.Reconciler[Any]:
        made = kw.reconciler(
            self._kind.resource,
            name=self._kind.manager,
            owns=[Secret],
            adopts=lambda it, existing: existing.is_owned_by(it),
        )(self._reconcile)
        made.finalize(self._finalize)
        return made

    async def _reconcile(self, it: _Resource, cluster: kw.Cluster) -> kw.Outcome[Any]:
        sync = None
        try:
            with _as_waiting():
                kanidm = await self._kanidm(it, cluster)
                sync = await self._sync_for(it, kanidm, cluster)
                await sync.run()
        except kw.Unready as raised:
            status = _in_doubt(sync.status if sync else it.status, it, raised.reason)
            return self._later(it, replace(raised, status=status), cluster)
        sync.status.ready = not sync.unmet
        if sync.unmet:
            message = "; ".join(dict.fromkeys(each.message for each in sync.unmet))
            return self._later(it, kw.Waiting("NotUpdated", message, status=sync.status), cluster)
        self._failures.pop(it.metadata.uid, None)
        return kw.Ready(sync.status, recheck=self._settings.identity_interval)

    async def _finalize(self, it: _Resource, cluster: kw.Cluster) -> kw.Unready[Any] | None:
        try:
            if it.status.kanidm_ref:
                with _as_waiting():
                    await self._delete_entry(it, cluster)
        except kw.Unready as raised:
            now = kw.now()
            if now < (it.metadata.deletion_timestamp or now) + _LONGEST_HOLD:
                status = _in_doubt(it.status, it, raised.reason)
                return self._later(it, replace(raised, status=status), cluster)
            note = f"{it.server_name} is left in Kanidm {it.status.kanidm_ref}: {raised.message}"
            log.warning("entry left", error=note)
            cluster.event(it, "EntryLeft", note, warning=True)
        self._failures.pop(it.metadata.uid, None)
        return None

    async def _delete_entry(self, it: _Resource, cluster: kw.Cluster) -> None:
        try:
            kanidm = await self._kanidm(it, cluster)
        except kw.Unready:
            return  # it has gone, or the entry is no longer this resource's to delete
        sync = await self._sync_for(it, kanidm, cluster)
        entry = await sync.client.get(sync.collection, sync.name)
        if entry is None or entry.is_built_in or sync.objection(entry):
            return
        if any(not peer.terminating for peer in await sync.peers()):
            await sync.leave()
            return
        try:
            await sync.client.delete(sync.collection, sync.name)
        except Refused as error:
            hint = "; take it out of every privileged group first" if error.code == 403 else ""
            raise Refused(f"{error}{hint}", error.code) from None

    async def _kanidm(self, it: _Resource, cluster: kw.Cluster) -> Kanidm:
        """Raises unless it exists and admits the resource."""
        namespace, name = it.kanidm_key
        kanidm = await cluster.get(Kanidm, name, namespace)
        if kanidm is None or kanidm.terminating:
            if kanidm is None:
                await self._connections.drop(namespace, name)
            raise kw.Waiting("KanidmNotFound", f"there is no Kanidm {namespace}/{name}")
        if not await self._admits(kanidm, it.namespace, cluster):
            field = type(kanidm.spec).model_fields[self._kind.selector].alias
            message = f"the {field} of Kanidm {namespace}/{name} leaves out {it.namespace}"
            raise kw.Stalled("ResourceNotWatched", message)
        return kanidm

    async def _admits(self, kanidm: Kanidm, namespace: str, cluster: kw.Cluster) -> bool:
        selector: kw.LabelSelector | None = getattr(kanidm.spec, self._kind.selector)
        if selector is None:
            return namespace == kanidm.namespace
        found = await cluster.get(Namespace, namespace)
        return bool(found and selector.matches(found.metadata.labels))

    async def _sync_for(
        self, it: _Resource, kanidm: Kanidm, cluster: kw.Cluster
    ) -> EntrySync[Any, Any]:
        if kanidm.restoring or kanidm.moving:
            what = "restored" if kanidm.restoring else "moved to a claim"
            message = f"Kanidm {kanidm.namespace}/{kanidm.name} is being {what}"
            raise kw.Waiting("KanidmRestoring", message)
        client = await self._connections.client(kanidm, cluster)
        peers = partial(self._peers, it, kanidm, cluster)
        return self._kind(it, kanidm, client, cluster, self._settings, peers)

    async def _peers(self, it: _Resource, kanidm: Kanidm, cluster: kw.Cluster) -> list[_Resource]:
        """The others that are in charge of the entry, as when a resource is moved or renamed."""
        where = kanidm.namespace if getattr(kanidm.spec, self._kind.selector) is None else ""
        entry = "/".join(it.kanidm_key), short_name(it.server_name)
        return [
            other
            for other in await cluster.find(type(it), _claimed_entry, entry, where)
            if other.metadata.uid != it.metadata.uid
            and await self._admits(kanidm, other.namespace, cluster)
        ]

    def _later(
        self, it: _Resource, outcome: kw.Unready[Any], cluster: kw.Cluster
    ) -> kw.Unready[Any]:
        """Kanidm has no watch, so only asking again shows that it has come right."""
        cause = it.metadata.generation, outcome.reason
        before, count = self._failures.get(it.metadata.uid, (cause, 0))
        count = count + 1 if before == cause else 1
        self._failures[it.metadata.uid] = cause, count
        if count == 1 and outcome.reason in _WARNINGS:
            cluster.event(it, _WARNINGS[outcome.reason], outcome.message, warning=True)
        longest = self._settings.identity_interval.total_seconds()
        seconds = backoff(count, _FIRST_RETRY_SECONDS, longest)
        return replace(outcome, recheck=timedelta(seconds=seconds))


@contextmanager
def _as_waiting() -> Iterator[None]:
    try:
        yield
    except KanidmError as error:
        raise kw.Waiting(error.reason, str(error)) from None


def _in_doubt(status: IdentityStatus, it: _Resource, reason: str) -> IdentityStatus:
    """The status when the entry could not be looked at."""
    doubts = [
        kw.Condition(type=each.type, status="Unknown", reason=reason)
        for each in it.status.conditions
    ]
    return status.model_copy(update={"ready": False, "conditions": doubts})
