"""What people and service accounts have in common, and what groups share of it."""

from datetime import UTC, datetime
from functools import partial
from typing import Any

from kubewright.operators.kanidm.api.identities import (
    AccountAttributes,
    GroupPosixAttributes,
    PosixAttributes,
)
from kubewright.operators.kanidm.identities.entry_sync import Differences, Visit, Write
from kubewright.operators.kanidm.identities.values import time_in
from kubewright.operators.kanidm.rest import Entry


def validity(wanted: AccountAttributes) -> dict[str, datetime]:
    times = {
        "account_expire": wanted.account_expire,
        "account_valid_from": wanted.account_valid_from,
    }
    return {attribute: time for attribute, time in times.items() if time}


def to_attributes(visit: Visit[Any, Any], entry: Entry, wanted: AccountAttributes) -> list[Write]:
    """One write for each, so that an address that is taken cannot keep an account from expiring."""
    return [
        *(
            visit.set(attribute, time.isoformat())
            for attribute, time in validity(wanted).items()
            if time != time_in(entry.one(attribute))
        ),
        *visit.to_text(entry, "displayname", wanted.displayname),
        *visit.to_mail(entry, wanted.mail),
    ]


def posix_differences(
    visit: Visit[Any, Any], entry: Entry, wanted: GroupPosixAttributes | None
) -> Differences:
    if wanted is None:
        return {}
    shell = wanted.loginshell if isinstance(wanted, PosixAttributes) else None
    is_fine = (
        _is_posix(entry)
        and wanted.gidnumber in (None, _gid(entry))
        and (shell is None or shell.lower() == entry.one("loginshell"))
    )
    write = partial(visit.client.set_posix, visit.collection, visit.name, wanted.gidnumber, shell)
    return {"PosixUpdated": [] if is_fine else [write]}


def report_posix(visit: Visit[Any, Any], entry: Entry) -> None:
    visit.status.gid = _gid(entry)
    visit.say("PosixInitialized", _is_posix(entry))


def report_validity(visit: Visit[Any, Any], entry: Entry) -> None:
    start = time_in(entry.one("account_valid_from"))
    if has_expired(entry):
        visit.say("Valid", False, f"it expired at {entry.one('account_expire')}", "Expired")
    elif start and start > datetime.now(UTC):
        message = f"it is valid from {entry.one('account_valid_from')}"
        visit.say("Valid", False, message, "NotYetValid")
    else:
        visit.say("Valid", True)


def has_expired(entry: Entry) -> bool:
    end = time_in(entry.one("account_expire"))
    return end is not None and end <= datetime.now(UTC)


def _is_posix(entry: Entry) -> bool:
    return not {"posixaccount", "posixgroup"}.isdisjoint(entry["class"])


def _gid(entry: Entry) -> int | None:
    return next(map(int, entry["gidnumber"]), None)
