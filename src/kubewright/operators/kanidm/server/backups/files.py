"""The backup files that a server writes: JSON, gzipped since Kanidm 1.8."""

import gzip
import json
import re
import zlib
from datetime import datetime
from pathlib import Path

import kubewright as kw

_NAME = re.compile(r"backup-(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?Z)\.json(?:\.gz)?")


class DamagedBackup(kw.KubewrightError):
    """Its text never quotes the file, which holds credentials."""


def time_of(name: str) -> datetime | None:
    """When the server began the backup of this name. None for any other file."""
    found = _NAME.fullmatch(name)
    return datetime.fromisoformat(found[1]) if found else None


def domain_in(file: Path) -> str:
    """Reads all of it, so it raises DamagedBackup for a file that is cut short."""
    domains: list[str] = []

    def without_entries(table: kw.JsonDict) -> kw.JsonDict | None:
        for values in table.get("attrs", {}).get("domain_name", {}).values():
            domains.extend(values)
        return None if "attrs" in table else table

    try:
        with (gzip.open if file.suffix == ".gz" else open)(file, "rb") as content:
            json.load(content, object_hook=without_entries)
    except (EOFError, gzip.BadGzipFile, zlib.error, ValueError, RecursionError):
        raise DamagedBackup("is damaged or cut short") from None
    except (AttributeError, TypeError):
        domains.clear()
    if len(domains) != 1:
        raise DamagedBackup("is not a backup of Kanidm")
    return str(domains[0])
