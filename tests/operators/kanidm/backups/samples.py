"""Files with as much of a backup's shape as our own programs read."""

import gzip
import json
from secrets import token_hex

DOMAIN = "localhost"


def name_at(day):
    return f"backup-2026-01-{day:02}T02:00:00.123456789Z.json.gz"


def backup_of(domain=DOMAIN):
    attributes = [{"name": {"N8": [token_hex()]}}, {"domain_name": {"N8": [domain]}}]
    changes = {"changes": {"domain_name": {"t": {"secs": 1}}}}
    entries = [{"ent": {"V3": {"changestate": changes, "attrs": each}}} for each in attributes]
    return gzip.compress(json.dumps({"version": "1.10", "entries": entries}).encode())
