"""KanidmPersonAccount."""

from urllib.parse import urlencode

import kubewright as kw
from kubewright.operators.kanidm.api.identities import KanidmPersonAccount, PersonSpec, PosixStatus
from kubewright.operators.kanidm.identities import accounts
from kubewright.operators.kanidm.identities.entry_sync import REFUSALS, Differences, EntrySync
from kubewright.operators.kanidm.identities.secrets import labels_for
from kubewright.operators.kanidm.identities.values import time_in, time_text
from kubewright.operators.kanidm.rest.client import KanidmEntry

_CREDENTIALS = ("primary_credential", "passkeys", "attested_passkeys")
_ENTRY = "kubewright.dev/entry"
"""The UUID of the entry that a link is for, since one of the same name may replace it."""


def reset_secret_name(resource: str) -> str:
    return f"{resource}-kanidm-credential-reset"


class PersonSync(EntrySync[PersonSpec, PosixStatus]):
    resource = KanidmPersonAccount
    manager = "kanidmpersonsaccounts.kaniop.rs"
    collection = "person"
    selector = "person_namespace_selector"

    async def create(self) -> None:
        attributes = {"displayname": [self.spec.person_attributes.displayname]}
        await self.client.create("person", self.name, attributes)

    async def compare(self, entry: KanidmEntry) -> Differences:
        wanted = self.spec.person_attributes
        writes = accounts.to_attributes(self, entry, wanted)
        writes += self.to_text(entry, "legalname", wanted.legalname)
        posix = accounts.posix_differences(self, entry, self.spec.posix_attributes)
        return {"Updated": writes} | posix

    async def finish(self, entry: KanidmEntry) -> None:
        accounts.report_posix(self, entry)
        accounts.report_validity(self, entry)
        has_credentials = any(entry[each] for each in _CREDENTIALS)
        message = ""
        if not has_credentials and not accounts.has_expired(entry):
            try:
                message = await self._offer_link(entry)
            except REFUSALS as error:
                message = f"no link to set credentials: {error}"
        self.say("Credential", has_credentials, message)

    async def _offer_link(self, entry: KanidmEntry) -> str:
        """Says where the link is. One that is lost on its way there just expires."""
        name, uuid = reset_secret_name(self.it.name), entry.one("uuid") or ""
        link = expiry = None
        secret = await self.secrets.writable(name)
        if secret and secret.metadata.annotations.get(_ENTRY) == uuid:
            link, expiry = secret.text("url"), time_in(secret.text("expiry"))
        is_new = False
        if not (link and expiry and expiry > kw.now()):
            seconds = self.spec.credentials_token_ttl
            token, expiry = await self.client.issue_reset_token(self.name, seconds)
            link = f"{self.kanidm.origin.rstrip('/')}/ui/reset?{urlencode({'token': token})}"
            is_new = True
        until = time_text(expiry)
        labels = labels_for("kaniop-person-account", self.it.name)
        await self.secrets.write(name, {"url": link, "expiry": until}, labels, {_ENTRY: uuid})
        message = f"Secret {name} has a link to set credentials until {until}"
        if is_new:
            note = f"{message}: {link}" if self.settings.reset_links_in_events else message
            self.cluster.event(self.it, "TokenCreated", note)
        return message
