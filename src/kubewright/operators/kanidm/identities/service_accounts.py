"""KanidmServiceAccount, and its password."""

from hashlib import sha256

from kubewright.operators.kanidm.identities import accounts, tokens
from kubewright.operators.kanidm.identities.api import (
    KanidmServiceAccount,
    ServiceAccountSpec,
    ServiceAccountStatus,
)
from kubewright.operators.kanidm.identities.secrets import is_due, labels_for, rotation_state
from kubewright.operators.kanidm.identities.values import short_name
from kubewright.operators.kanidm.identities.visit import REFUSALS, Differences, Visit
from kubewright.operators.kanidm.rest import Entry, Refused

_FINGERPRINT = "kubewright.dev/fingerprint"
"""Ties a Secret's password to Kanidm's credential, so that a change in either shows."""


class ServiceAccount(Visit[ServiceAccountSpec, ServiceAccountStatus]):
    resource = KanidmServiceAccount
    manager = "kanidmservicesaccounts.kaniop.rs"
    collection = "service_account"
    selector = "service_account_namespace_selector"

    def objection(self, entry: Entry) -> str | None:
        if entry.is_built_in and (self.spec.generate_credentials or self.spec.api_tokens):
            return f"{self.name} is built into Kanidm, and gets no credentials from a resource"
        return None

    async def create(self) -> None:
        wanted = self.spec.service_account_attributes
        attributes = {
            "displayname": [wanted.displayname],
            "entry_managed_by": [short_name(wanted.entry_managed_by)],
        }
        await self.client.create("service_account", self.name, attributes)

    async def compare(self, entry: Entry) -> Differences:
        wanted = self.spec.service_account_attributes
        writes = accounts.to_attributes(self, entry, wanted)
        writes += await self.to_manager(entry, wanted.entry_managed_by)
        posix = accounts.posix_differences(self, entry, self.spec.posix_attributes)
        return {"Updated": writes} | posix

    async def finish(self, entry: Entry) -> None:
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
        for token in self.status.api_tokens or ():
            if token.token_id:
                await self.client.revoke_token(self.name, token.token_id)

    async def _require_charge_of(self, entry: Entry) -> None:
        """To anyone but its manager, an account seems to have no credentials."""
        manager = short_name(entry.one("entry_managed_by") or "")
        if manager == "idm_admin":
            return
        operator = await self.client.get("service_account", "idm_admin")
        if not operator or manager not in map(short_name, operator["memberof"]):
            need = "entryManagedBy must be idm_admin or a group that it is in"
            raise Refused(f"only an account's manager may handle its credentials: {need}", 403)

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
