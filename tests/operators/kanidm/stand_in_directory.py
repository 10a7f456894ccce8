"""The entries behind the stand-in, under those of Kanidm's rules that the operator depends on."""

import json
import re
from collections import defaultdict
from copy import deepcopy
from datetime import UTC, datetime
from secrets import token_hex
from uuid import uuid4

from pydantic_core import Url

DOMAIN = "localhost"
CLASSES = {
    "person": ["person", "account"],
    "group": ["group"],
    "service_account": ["service_account", "account"],
    "oauth2": ["oauth2_resource_server", "account"],
}
SECRET = "oauth2_rs_basic_secret"
VALIDITY = {"account_expire", "account_valid_from"}
_CA_LIST = "webauthn_attestation_ca_list"
_PRIVILEGED = ("idm_admins", "idm_message_senders")
_REFERENCES = ("member", "entry_managed_by")
_SCOPES = ("oauth2_rs_scope_map", "oauth2_rs_sup_scope_map")
_SYNTAX = {
    "name": r"[a-z][a-z0-9_.-]{0,63}",
    "mail": r"[^@\s]+@[a-zA-Z0-9.-]+",
    "displayname": r"[^\n\r\t]+",
}


class Fault(Exception):
    def __init__(self, code, body):
        self.code, self.body = code, body


class Record:
    def __init__(self, uuid, classes):
        self.attributes = defaultdict(list, {"uuid": [uuid], "class": list(classes)})
        self.uuid = uuid
        self.scopes = {which: {} for which in _SCOPES}
        self.claims, self.joins, self.tokens = {}, {}, {}
        self.password = self.credential_id = None

    def __getitem__(self, attribute):
        return self.attributes[attribute]

    def set_password(self, password):
        self.password, self.credential_id = password, str(uuid4())
        self.attributes["primary_credential"] = ["primary"]
        return password


class Directory:
    def __init__(self):
        self.records = {}
        built_in = {
            "service_account": ["admin", "idm_admin", "anonymous"],
            "group": ["idm_all_persons", "idm_all_accounts", *_PRIVILEGED],
        }
        for kind, names in built_in.items():
            for name in names:
                uuid = f"00000000-0000-0000-0000-{len(self.records):012}"
                self.create(CLASSES[kind], {"name": [name]}, uuid)
        self.change(self.find("idm_admins"), {"member": ["idm_admin"]})
        self.find("idm_admins").attributes["entry_managed_by"] = [self.find("idm_admins").uuid]

    def find(self, name, kind=None):
        for record in self.records.values():
            others = () if kind == "oauth2" else (record.uuid, self._spn(record.uuid))
            if name.lower() in (*record["name"], *others):
                return record if kind is None or CLASSES[kind][0] in record["class"] else None
        return None

    def need(self, name, kind=None):
        if record := self.find(name, kind):
            return record
        raise Fault(404, "nomatchingentries")

    def create(self, classes, attributes, uuid=None):
        record = Record(uuid or str(uuid4()), classes)
        self.change(record, attributes)
        self.records[record.uuid] = record

    def change(self, record, attributes):
        """Replaces each attribute, or none."""
        after = deepcopy(record.attributes)
        for attribute, values in attributes.items():
            values = list(dict.fromkeys(self.stored(attribute, each) for each in values))
            after[attribute] = values[:1] + sorted(values[1:])
            if attribute in _REFERENCES and not {*self.records, record.uuid} >= set(values):
                raise Fault(500, {"plugin": {"referentialintegrity": "not found"}})
            if not all(re.fullmatch(_SYNTAX.get(attribute, "(?s).*"), each) for each in values):
                raise Fault(400, {"schemaviolation": {"invalidattributesyntax": attribute}})
            others = (each[attribute] for each in self.records.values() if each is not record)
            if attribute in ("name", "mail", "gidnumber") and any({*values} & {*o} for o in others):
                raise Fault(409, {"conflicting_attributes": [attribute]})
        if "oauth2_resource_server_basic" in after["class"] and not after[SECRET]:
            after[SECRET] = [token_hex(24)]
        if not after["primary_credential"]:
            record.password = record.credential_id = None
        record.attributes = after

    def stored(self, attribute, value):
        try:
            if attribute in _REFERENCES:
                return found.uuid if (found := self.find(value)) else ""
            if attribute in VALIDITY:
                time = datetime.fromisoformat(value).astimezone(UTC)
                return time.isoformat().replace("+00:00", "Z")
            if attribute.startswith("oauth2_rs_origin"):
                return str(Url(value))
        except ValueError:
            raise Fault(400, {"invalidattribute": attribute}) from None
        return value.lower() if attribute in ("name", "loginshell") else value

    def delete(self, record):
        is_privileged = any(record.uuid in self.find(each)["member"] for each in _PRIVILEGED)
        if record.uuid.startswith("00000000-") or (
            is_privileged and "person" not in record["class"]
        ):
            raise Fault(403, "accessdenied")
        del self.records[record.uuid]
        for other in self.records.values():
            for attribute in _REFERENCES:
                other.attributes[attribute] = [e for e in other[attribute] if e != record.uuid]
            for by_group in (*other.scopes.values(), *other.claims.values()):
                by_group.pop(record.uuid, None)

    def is_in_our_charge(self, record):
        """A service account is in its manager's."""
        user = self.find("idm_admin")
        is_manager = {user.uuid, *self._groups_of(user)} & {*record["entry_managed_by"]}
        return is_manager or "service_account" not in record["class"]

    def shown(self, record):
        """As idm_admin sees it."""
        shown = dict(record.attributes) | {"spn": [self._spn(record.uuid)]}
        if "service_account" not in record["class"] or record["name"] == ["idm_admin"]:
            shown["memberof"] = self._groups_of(record)
        for attribute in (*_REFERENCES, "memberof"):
            shown[attribute] = [self._spn(each) for each in shown.get(attribute, ())]
        for which, by_group in record.scopes.items():
            shown[which] = [
                f"{self._spn(group)}: {{{json.dumps(sorted(scopes))[1:-1]}}}"
                for group, scopes in by_group.items()
            ]
        shown["oauth2_rs_claim_map"] = [
            f"{claim}:{self._spn(group)}:{record.joins.get(claim, ';')}:"
            + json.dumps(",".join(sorted(values)))
            for claim, by_group in record.claims.items()
            for group, values in by_group.items()
        ]
        shown[_CA_LIST] = [
            device["en"]
            for text in record[_CA_LIST]
            for authority in json.loads(text)["cas"].values()
            for device in authority["aaguids"].values()
        ]
        if not self.is_in_our_charge(record):
            shown |= dict.fromkeys(("displayname", *VALIDITY))
        shown[SECRET] = ["hidden"] * len(record[SECRET])
        return {"attrs": {attribute: values for attribute, values in shown.items() if values}}

    def _groups_of(self, record):
        return [uuid for uuid, group in self.records.items() if record.uuid in group["member"]]

    def _spn(self, uuid):
        return f"{self.records[uuid]['name'][0]}@{DOMAIN}"
