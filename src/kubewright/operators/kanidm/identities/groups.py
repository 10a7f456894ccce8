"""KanidmGroup."""

from functools import partial

import kubewright as kw
from kubewright.operators.kanidm.api.identities import (
    AccountPolicy,
    GroupSpec,
    GroupStatus,
    KanidmGroup,
)
from kubewright.operators.kanidm.identities import accounts
from kubewright.operators.kanidm.identities.entry_sync import Differences, EntrySync, Write
from kubewright.operators.kanidm.identities.values import devices_in, short_name
from kubewright.operators.kanidm.rest.client import KanidmEntry

_CA_LIST = "webauthn_attestation_ca_list"
BUILT_IN_POLICIES = {
    "idm_all_accounts": {"authsession_expiry": "86400", "privilege_expiry": "600"},
    "idm_all_persons": {"credential_type_minimum": "mfa"},
}
"""What Kanidm 1.10 and 1.11 come with, and so what a rule that is left out means there."""


def stated_rules(policy: AccountPolicy) -> dict[str, object]:
    """By Kanidm's attribute. None for one that is left out."""
    return {
        "authsession_expiry": policy.auth_session_expiry,
        "auth_password_minimum_length": policy.password_minimum_length,
        "privilege_expiry": policy.privilege_expiry,
        "credential_type_minimum": policy.credential_type_minimum,
        "allow_primary_cred_fallback": policy.allow_primary_cred_fallback,
        "limit_search_max_results": policy.limit_search_max_results,
        "limit_search_max_filter_test": policy.limit_search_max_filter_test,
    }


class GroupSync(EntrySync[GroupSpec, GroupStatus]):
    resource = KanidmGroup
    manager = "kanidmgroups.kaniop.rs"
    collection = "group"
    selector = "group_namespace_selector"

    async def create(self) -> None:
        # Its manager comes afterwards, since that may be the group itself.
        await self.client.create("group", self.name, {})

    async def compare(self, entry: KanidmEntry) -> Differences:
        spec, found = self.spec, Differences()
        if spec.entry_managed_by is not None:
            found["ManagedUpdated"] = await self.to_manager(entry, spec.entry_managed_by)
        if spec.mail is not None:
            found["MailUpdated"] = self.to_mail(entry, spec.mail)
        if spec.members is not None:
            held, wanted = map(short_name, entry["member"]), await self.names(spec.members)
            if entry["name"] == ["idm_admins"]:
                wanted.append("idm_admin")  # or the operator would lock itself out for good
            found["MembersUpdated"] = self.to_exactly("member", held, wanted)
        found |= accounts.posix_differences(self, entry, spec.posix_attributes)
        if spec.account_policy is not None:
            found["AccountPolicyUpdated"] = self._to_policy(entry, spec.account_policy)
        return found

    async def finish(self, entry: KanidmEntry) -> None:
        accounts.report_posix(self, entry)
        if self.spec.account_policy is not None:
            self.say("AccountPolicyEnabled", "account_policy" in entry["class"])

    def _to_policy(self, entry: KanidmEntry, policy: AccountPolicy) -> list[Write]:
        writes = self.to_exactly("class", entry["class"], [*entry["class"], "account_policy"])
        built_in = BUILT_IN_POLICIES.get(entry.one("name") or "", {})
        for attribute, stated in stated_rules(policy).items():
            rule = built_in.get(attribute) if stated is None else stated
            wanted = [] if rule is None else [str(rule).lower()]
            if entry[attribute] != wanted:
                writes.append(self.set(attribute, *wanted))
        ca_list = policy.webauthn_attestation_ca_list
        shown = sorted(entry[_CA_LIST]), self.status.attestation_ca_list_hash
        if shown != ((devices_in(ca_list), kw.digest(ca_list)) if ca_list else ([], None)):
            writes.append(partial(self._set_ca_list, ca_list))
        return writes

    async def _set_ca_list(self, ca_list: str | None) -> None:
        await self.set(_CA_LIST, *filter(None, [ca_list]))()
        self.status.attestation_ca_list_hash = kw.digest(ca_list) if ca_list else None
