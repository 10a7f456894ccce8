"""The programs of the eevee operator's Jobs. They take their settings from the environment."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import kubewright as kw
from kubewright.operators.eevee.backup.bucket import Bucket
from kubewright.operators.eevee.backup.restoring import take_back
from kubewright.operators.eevee.backup.transfers import ModuleBackups
from kubewright.operators.eevee.backup.volume import BackupError

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False, "": False}


class _Stopped(BaseException):
    """Not an Exception, which the S3 client would take for a reason to try again."""


def backup() -> None:
    backups = _backups("BACKUP")
    backup_id = backups.back_up()
    _on_stop(signal.SIG_IGN)
    print(f"Stored backup {backup_id} of {backups.namespace}/{backups.module}")


def restore() -> None:
    backups, backup_id = _backups("RESTORE"), _name("RESTORE_BACKUP_ID")
    # From the commit on, finishing is as quick as going back.
    backups.restore(backup_id, _flag("RESTORE_CLEAN"), lambda: _on_stop(signal.SIG_IGN))
    print(f"Restored backup {backup_id} of {backups.namespace}/{backups.module}")


def recover() -> None:
    _on_stop(signal.SIG_IGN)  # it takes a moment, and stopping would leave the volume mixed
    print("Took back an unfinished restore" if take_back(_volume()) else "The volume is whole")


def main() -> None:
    programs = {"backup": backup, "restore": restore, "recover": recover}
    if len(sys.argv) != 2 or sys.argv[1] not in programs:
        sys.exit(f"Usage: python -m {__package__} backup|restore|recover")
    _on_stop(_stop)
    try:
        programs[sys.argv[1]]()
    except (kw.KubewrightError, OSError, _Stopped) as error:
        _fail(f"The {'recovery' if sys.argv[1] == 'recover' else sys.argv[1]} failed: {error}")


def _backups(program: str) -> ModuleBackups:
    namespace, module = _name(f"{program}_NAMESPACE"), _name(f"{program}_MODULE")
    bucket = Bucket(
        _required("S3_ENDPOINT"),
        _required("S3_BUCKET"),
        _required("S3_ACCESS_ID"),
        _required("S3_SECRET_KEY"),
        prefix=os.environ.get("S3_PREFIX", ""),
        region=os.environ.get("S3_REGION", "").strip(),
        path_style=_flag("S3_PATH_STYLE"),
        signature_v2=_flag("S3_SIGNATURE_V2"),
        ca_bundle=os.environ.get("S3_CA_BUNDLE"),
        patient=True,
    )
    return ModuleBackups(bucket, namespace, module, _volume())


def _volume() -> Path:
    return Path(os.environ.get("BACKUP_PVC_PATH") or "/data")


def _required(variable: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    raise BackupError(f"{variable} is not set")


def _name(variable: str) -> str:
    value = _required(variable)
    if "/" in value or value in (".", ".."):
        raise BackupError(f"{variable} must be a name, not a path")
    return value


def _flag(variable: str) -> bool:
    try:
        return _BOOLEANS[os.environ.get(variable, "").strip().lower()]
    except KeyError:
        raise BackupError(f"{variable} must be true or false") from None


def _on_stop(handler: "signal._HANDLER") -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handler)


def _stop(number: int, _: object) -> NoReturn:
    _on_stop(signal.SIG_IGN)  # a second signal must not cut the cleaning up short
    raise _Stopped(f"it was stopped by {signal.Signals(number).name}")


def _fail(reason: str) -> NoReturn:
    """One line, whatever a file's name holds, for the log and for the pod's status."""
    line = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in reason[:800])
    # The kubelet provides the file; elsewhere none is made.
    with suppress(OSError), os.fdopen(os.open("/dev/termination-log", os.O_WRONLY), "wb") as log:
        log.write(f"{line}\n".encode())
    sys.exit(line)


if __name__ == "__main__":
    main()
