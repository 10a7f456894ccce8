"""The programs of the Kanidm operator's Jobs. `containers.py` sets their variables."""

import os
import sys
from datetime import datetime
from pathlib import Path

from kubewright.operators.kanidm.server.backups.transfers import DomainBackups
from kubewright.operators.s3.program import (
    bucket_from_variables,
    required,
    required_name,
    run,
    set_termination_message,
)


def copy() -> None:
    due = os.environ.get("BACKUP_DUE")
    folder = Path(required("BACKUP_FOLDER"))
    newest = _backups().copy_from(folder, datetime.fromisoformat(due) if due else None)
    set_termination_message(newest or "")


def fetch() -> None:
    _backups().fetch(required_name("BACKUP_FILE"), Path(required("BACKUP_TARGET")))


def main() -> None:
    programs = {"copy": copy, "fetch": fetch}
    if len(sys.argv) != 2 or sys.argv[1] not in programs:
        sys.exit(f"Usage: python -m {__package__} copy|fetch")
    run(sys.argv[1], programs[sys.argv[1]])


def _backups() -> DomainBackups:
    return DomainBackups(bucket_from_variables(), required_name("BACKUP_DOMAIN"))


if __name__ == "__main__":
    main()
