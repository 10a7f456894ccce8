"""Between values as people write them and as Kanidm prints them."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from pydantic_core import Url, ValidationError

from kubewright.operators.kanidm.api.identities import JoinStrategy

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CLAIM = re.compile(r'(.+):([^:]+):([,; ]):"(.*)"')
_JOINS: dict[str, JoinStrategy] = {",": "csv", " ": "ssv", ";": "array"}


class Claim(NamedTuple):
    join: JoinStrategy
    values: dict[str, set[str]]
    """For each group."""


def short_name(name: str) -> str:
    return name.partition("@")[0].strip().lower()


def is_uuid(name: str) -> bool:
    return _UUID.fullmatch(name) is not None


def normal_url(text: str) -> str:
    """pydantic parses URLs with the library that Kanidm does. Kanidm will refuse a bad one."""
    try:
        return str(Url(text))
    except ValidationError:
        return text


def same_mail(held: Sequence[str], wanted: Sequence[str]) -> bool:
    """Kanidm sorts all but the primary address."""
    return held[:1] == wanted[:1] and set(held) == set(wanted)


def time_in(text: str | None) -> datetime | None:
    """None unless it is a time with its zone."""
    try:
        time = datetime.fromisoformat((text or "").upper())
    except ValueError:
        return None
    return time if time.tzinfo else None


def time_text(time: datetime) -> str:
    """A time in UTC, as Kubernetes writes it."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")


def scopes_in(lines: Iterable[str]) -> dict[str, set[str]]:
    """Each line is like `editors@example.com: {"email", "openid"}`."""
    pairs = (line.partition(": ") for line in lines)
    return {short_name(group): set(re.findall(r'"([^"]*)"', rest)) for group, _, rest in pairs}


def claims_in(lines: Iterable[str]) -> dict[str, Claim]:
    """Each line is like `role:editors@example.com:;:"editor,reader"`."""
    claims: dict[str, Claim] = {}
    for found in filter(None, map(_CLAIM.fullmatch, lines)):
        name, group, join, values = found.groups()
        claim = claims.setdefault(name, Claim(_JOINS[join], {}))
        claim.values[short_name(group)] = set(filter(None, values.split(",")))
    return claims


def devices_in(ca_list: str) -> list[str] | None:
    """The names of the authenticators, which is all that Kanidm shows of such a list."""
    try:
        authorities = json.loads(ca_list)["cas"].values()
        return sorted(device["en"] for each in authorities for device in each["aaguids"].values())
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
