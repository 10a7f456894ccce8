"""What people and service accounts have in common, and what groups share of it."""

from datetime import datetime
from functools import partial
from typing import Any

import kubewright as kw
from kubewright.operators.kanidm.api.identities import (
    AccountAttributes,
    GroupPosixAttributes,
    PosixAttributes,
)
from kubewright.operators.kanidm.identities.entry_sync import Differences, EntrySync, Write
from kubewright.operators.kanidm.identities.values import time_in
from kubewright.operators.kanidm.rest.client import KanidmEntry


def validity(wanted: AccountAttributes) -> dict[str, datetime]:
    times = {
        "account_expire": wanted.account_expire,
        "account_valid_from": wanted.account_valid_from,
    }
    return {attribute: time for attribute, time in times.items() if time}


def to_attributes(
    sync: EntrySync[Any, Any], entry: KanidmEntry, wanted: AccountAttributes
) -> list[Write]:
    """One write for each, so that an address that is taken cannot keep an account from expiring."""
    return [
        *(
            sync.set(attribute, time.isoformat())
            for attribute, time in validity(wanted).items()
            if time != time_in(entry.one(attribute))
        ),
        *sync.to_text(entry, "displayname", wanted.displayname),
        *sync.to_mail(entry, wanted.mail),
    ]


def posix_differences(
    sync: EntrySync[Any, Any], entry: KanidmEntry, wanted: GroupPosixAttributes | None
) -> Differences:
    if wanted is None:
        return {}
    shell = wanted.loginshell if isinstance(wanted, PosixAttributes) else None
    is_fine = (
        _is_posix(entry)
        and wanted.gidnumber in (None, _gid(entry))
        and (shell is None or shell.lower() == entry.one("loginshell"))
    )
    write = partial(sync.client.set_posix, sync.collection, sync.name, wanted.gidnumber, shell)
    return {"PosixUpdated": [] if is_fine else [write]}


def report_posix(sync: EntrySync[Any, Any], entry: KanidmEntry) -> None:
    sync.status.gid = _gid(entry)
    sync.say("PosixInitialized", _is_posix(entry))


def report_validity(sync: EntrySync[Any, Any], entry: KanidmEntry) -> None:
    start = time_in(entry.one("account_valid_from"))
    if has_expired(entry):
        sync.say("Valid", False, f"it expired at {entry.one('account_expire')}", "Expired")
    elif start and start > kw.now():
        message = f"it is valid from {entry.one('account_valid_from')}"
        sync.say("Valid", False, message, "NotYetValid")
    else:
        sync.say("Valid", True)


def has_expired(entry: KanidmEntry) -> bool:
    end = time_in(entry.one("account_expire"))
    return end is not None and end <= kw.now()


def _is_posix(entry: KanidmEntry) -> bool:
    return not {"posixaccount", "posixgroup"}.isdisjoint(entry["class"])


def _gid(entry: KanidmEntry) -> int | None:
    return next(map(int, entry["gidnumber"]), None)
