"""The programs of the eevee operator's Jobs. They take their settings from the environment."""

import os
import sys
from pathlib import Path

from kubewright.operators.eevee.backup.layout import Archives
from kubewright.operators.eevee.backup.restoring import take_back
from kubewright.operators.eevee.backup.transfers import ModuleBackups
from kubewright.operators.s3.program import (
    bucket_from_variables,
    flag,
    ignore_signals,
    required_name,
    run,
)


def backup() -> None:
    backups = _backups("BACKUP")
    backup_id = backups.back_up()
    ignore_signals()
    print(f"Stored backup {backup_id} of {backups.namespace}/{backups.module}")


def restore() -> None:
    backups, backup_id = _backups("RESTORE"), required_name("RESTORE_BACKUP_ID")
    # From the commit on, finishing is as quick as going back.
    backups.restore(backup_id, flag("RESTORE_CLEAN"), ignore_signals)
    print(f"Restored backup {backup_id} of {backups.namespace}/{backups.module}")


def recover() -> None:
    ignore_signals()  # it takes a moment, and stopping would leave the volume mixed
    print("Took back an unfinished restore" if take_back(_volume()) else "The volume is whole")


def main() -> None:
    programs = {"backup": backup, "restore": restore, "recover": recover}
    if len(sys.argv) != 2 or sys.argv[1] not in programs:
        sys.exit(f"Usage: python -m {__package__} backup|restore|recover")
    run("recovery" if sys.argv[1] == "recover" else sys.argv[1], programs[sys.argv[1]])


def _backups(program: str) -> ModuleBackups:
    namespace, module = required_name(f"{program}_NAMESPACE"), required_name(f"{program}_MODULE")
    return ModuleBackups(Archives(bucket_from_variables()), namespace, module, _volume())


def _volume() -> Path:
    return Path(os.environ.get("BACKUP_PVC_PATH") or "/data")


if __name__ == "__main__":
    main()
