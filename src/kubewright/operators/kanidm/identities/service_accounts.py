"""KanidmServiceAccount, and its password."""

from hashlib import sha256
from typing import Any

import kubewright as kw
from kubewright.operators.kanidm.api.identities import (
    Identity,
    KanidmServiceAccount,
    ServiceAccountSpec,
    ServiceAccountStatus,
)
from kubewright.operators.kanidm.identities import accounts, tokens
from kubewright.operators.kanidm.identities.entry_sync import (
    REFUSALS,
    Differences,
    EntrySync,
    Write,
)
from kubewright.operators.kanidm.identities.secrets import is_due, labels_for, rotation_state
from kubewright.operators.kanidm.identities.values import short_name
from kubewright.operators.kanidm.rest.client import KanidmEntry
from kubewright.operators.kanidm.rest.session import Refused

_FINGERPRINT = "kubewright.dev/fingerprint"
"""Ties a Secret's password to Kanidm's credential, so that a change in either shows."""
_FOR_MANAGERS = ("displayname", "account_expire", "account_valid_from")
_NOT_MANAGER = "entryManagedBy must be idm_admin or a group that it is in"


class ServiceAccountSync(EntrySync[ServiceAccountSpec, ServiceAccountStatus]):
    resource = KanidmServiceAccount
    manager = "kanidmservicesaccounts.kaniop.rs"
    collection = "service_account"
    selector = "service_account_namespace_selector"
    _own_groups: list[str] | None = None

    def objection(self, entry: KanidmEntry) -> str | None:
        # People do let `anonymous` expire. The others are how Kanidm is administered.
        if entry.is_built_in and (self.name != "anonymous" or _has_credentials(self.spec)):
            return f"{self.name} is built into Kanidm; set kanidmName to another name"
        return super().objection(entry)

    async def create(self) -> None:
        """With its validity, which later on only its manager may set."""
        wanted = self.spec.service_account_attributes
        times = {key: time.isoformat() for key, time in accounts.validity(wanted).items()}
        self.status.last_known = {"displayname": wanted.displayname, **times}
        await self.save_status()
        attributes = {key: [value] for key, value in self.status.last_known.items()}
        attributes["entry_managed_by"] = [short_name(wanted.entry_managed_by)]
        await self.client.create("service_account", self.name, attributes)

    async def compare(self, entry: KanidmEntry) -> Differences:
        wanted = self.spec.service_account_attributes
        writes = accounts.to_attributes(self, await self._as_known(entry), wanted)
        writes += await self.to_manager(entry, wanted.entry_managed_by)
        posix = accounts.posix_differences(self, entry, self.spec.posix_attributes)
        return {"Updated": writes} | posix

    def set(self, attribute: str, *values: str) -> Write:
        write = super().set(attribute, *values)

        async def write_and_note() -> None:
            try:
                await write()
            except Refused as error:
                if error.code == 403:
                    raise Refused(f"{error}, for {attribute}: {_NOT_MANAGER}", 403) from None
                raise
            self.status.last_known = (self.status.last_known or {}) | {attribute: values[0]}

        return write_and_note if attribute in _FOR_MANAGERS else write

    async def finish(self, entry: KanidmEntry) -> None:
        entry = await self._as_known(entry)
        accounts.report_posix(self, entry)
        accounts.report_validity(self, entry)
        spec, name = self.spec, tokens.password_secret_name(self.it.name)
        if spec.api_tokens is not None or await tokens.any_issued(self):
            with self.reporting("ApiTokensUpdated"):
                await self._require_charge_of(entry)
                await tokens.keep_tokens(self)
            if spec.api_tokens is None and self.status.conditions[-1].status == "True":
                self.status.conditions.pop()
        if spec.generate_credentials:
            with self.reporting("CredentialsInitialized"):
                await self._require_charge_of(entry)
                await self._keep_password(name)
        elif self.status.credentials_secret or await self.secrets.find(name):
            try:
                await self._require_charge_of(entry)
                await self._end_password(name)
            except REFUSALS as error:
                self.say("CredentialsInitialized", False, str(error))

    async def leave(self) -> None:
        await tokens.revoke_issued(self)
        name = tokens.password_secret_name(self.it.name)
        if self.status.credentials_secret:
            await self._end_password(name)

    async def _require_charge_of(self, entry: KanidmEntry) -> None:
        # Two resources would revoke each other's credentials for ever.
        for peer in await self.peers():
            if _has_credentials(peer.spec) and _seniority(peer) < _seniority(self.it):
                who = f"{peer.namespace}/{peer.name}"
                raise kw.NameTaken(f"the older {who} handles the credentials of {self.name}")
        # To anyone but its manager, an account seems to have no credentials.
        if not await self._is_manager_of(entry):
            raise Refused(f"only its manager may handle its credentials: {_NOT_MANAGER}", 403)

    async def _is_manager_of(self, entry: KanidmEntry) -> bool:
        manager = short_name(entry.one("entry_managed_by") or "")
        if manager == "idm_admin":
            return True
        if self._own_groups is None:
            operator = await self.client.get("service_account", "idm_admin")
            self._own_groups = list(map(short_name, operator["memberof"] if operator else ()))
        return manager in self._own_groups

    async def _as_known(self, entry: KanidmEntry) -> KanidmEntry:
        """With what Kanidm hides from the operator filled in, or each pass would write it."""
        known = {} if await self._is_manager_of(entry) else self.status.last_known or {}
        entry = KanidmEntry({key: [value] for key, value in known.items()} | dict(entry.attributes))
        self.status.last_known = {key: entry[key][0] for key in _FOR_MANAGERS if entry[key]} or None
        return entry

    async def _keep_password(self, name: str) -> None:
        """Each new password ends the last, so one that is lost on its way is just made again."""
        rotation = self.spec.credentials_rotation
        kept = await self.secrets.writable(name)
        password = (kept and kept.text("password")) or ""
        fingerprint = await self._fingerprint(password)
        if not (
            kept
            and password
            and fingerprint
            and kept.metadata.annotations.get(_FINGERPRINT, fingerprint) == fingerprint
            and not is_due(rotation, kept)
        ):
            self.status.credentials_secret = name
            await self.save_status()
            kept, password = None, await self.client.generate_password(self.name)
            fingerprint = await self._fingerprint(password)
        labels = {"credential.kaniop.rs/account": self.it.name}
        labels = labels_for(tokens.MANAGER, self.it.name, labels)
        annotations = rotation_state(rotation, kept) | {_FINGERPRINT: fingerprint}
        await self.secrets.write(name, {"password": password}, labels, annotations)
        self.status.credentials_secret = name

    async def _end_password(self, name: str) -> None:
        await self.set("primary_credential")()
        if secret := await self.secrets.find(name):
            await self.cluster.delete(secret)
        self.status.credentials_secret = None

    async def _fingerprint(self, password: str) -> str:
        """Empty if Kanidm has no credential."""
        ids = await self.client.credential_ids("service_account", self.name)
        return sha256(f"{ids[0]} {password}".encode()).hexdigest() if ids else ""


def _has_credentials(spec: ServiceAccountSpec) -> bool:
    return spec.generate_credentials or spec.api_tokens is not None


def _seniority(it: Identity[Any, Any]) -> tuple[Any, ...]:
    return it.metadata.creation_timestamp, it.namespace, it.name
