"""Between a server's folder of backups and the bucket's folder `PREFIX/DOMAIN/`.

Nothing is ever deleted from the bucket. After a disaster, the new and empty server would otherwise
rotate away the very backups that it is to be restored from.
"""

import shutil
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from time import sleep

import kubewright as kw
from kubewright.operators.kanidm.server.backups.files import DamagedBackup, domain_in, time_of
from kubewright.operators.kanidm.server.names import FETCHED
from kubewright.operators.s3.bucket import Bucket

_CHUNK = 1 << 20
_GRACE = timedelta(minutes=1)
"""For the server to begin a backup that is due, and to add to one that it is writing."""
_POLL_SECONDS = 0.5
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class DomainBackups:
    bucket: Bucket
    domain: str

    def copy_from(self, folder: Path, due: datetime | None) -> str | None:
        """Stores each whole backup that the bucket lacks, and returns the newest one's name."""
        stored = self._sizes()
        while due and kw.now() < due + _GRACE and not _backups_in(folder, since=due):
            sleep(_POLL_SECONDS)
        faults: dict[str, DamagedBackup] = {}
        copied = []
        files = _backups_in(folder)
        for file in files:
            try:
                if file.name not in stored:
                    _wait_until_whole(file, may_grow=file is files[0])
                    self._store(file)
                copied.append(file.name)
            except DamagedBackup as fault:
                faults[file.name] = fault
            except FileNotFoundError:
                continue  # the server has rotated it away
        if files and (worst := faults.get(files[0].name)):
            raise DamagedBackup(f"the newest backup, {files[0].name}, {worst}; is the volume full?")
        return next(iter(copied), None)

    def fetch(self, name: str, target: Path) -> None:
        """`target` appears only if the backup is whole and of this domain."""
        stored = self._sizes()
        if name not in stored:
            newest = sorted(filter(time_of, stored), reverse=True)[:_NAMES_SHOWN]
            hint = f"its newest are {', '.join(newest)}" if newest else "it has no backups"
            raise kw.KubewrightError(f"{self.bucket.name}/{self._folder} has no {name}; {hint}")
        target.parent.mkdir(exist_ok=True)
        for earlier in target.parent.glob(f"{FETCHED}*"):
            earlier.unlink()
        if stored[name] > (free := shutil.disk_usage(target.parent).free):
            raise kw.KubewrightError(f"{name} has {stored[name]:,} bytes, and {free:,} are free")
        partial = target.with_name(f"{FETCHED}partial{target.suffix}")
        try:
            with self.bucket.download(self._folder + name) as read, partial.open("wb") as file:
                while chunk := read(_CHUNK):
                    file.write(chunk)
            if (domain := domain_in(partial)) != self.domain:
                raise DamagedBackup(f"is a backup of another domain, {domain[:253]}")
            partial.rename(target)
        except DamagedBackup as fault:
            raise DamagedBackup(f"{name} {fault}") from None
        finally:
            partial.unlink(missing_ok=True)

    @property
    def _folder(self) -> str:
        return f"{self.bucket.top}{self.domain}/"

    def _sizes(self) -> dict[str, int]:
        found = self.bucket.objects(self._folder)
        return {each["Key"].removeprefix(self._folder): each["Size"] for each in found}

    def _store(self, file: Path) -> None:
        key, size = self._folder + file.name, file.stat().st_size
        with file.open("rb") as content, self.bucket.upload(key, size) as write:
            while chunk := content.read(_CHUNK):
                write(chunk)
        print(f"Stored {key}", flush=True)


def _backups_in(folder: Path, since: datetime | None = None) -> list[Path]:
    """Newest first."""
    dated = [(began, each) for each in folder.glob("backup-*") if (began := time_of(each.name))]
    return [each for began, each in sorted(dated, reverse=True) if not since or began >= since]


def _wait_until_whole(file: Path, *, may_grow: bool) -> None:
    """The server writes a backup in place, under its final name."""
    while True:
        idle = kw.now().timestamp() - file.stat().st_mtime
        try:
            domain_in(file)
        except DamagedBackup:
            if not may_grow or idle > _GRACE.total_seconds():
                raise
            sleep(_POLL_SECONDS)
        else:
            return
