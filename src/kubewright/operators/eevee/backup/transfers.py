"""Between one module's volume and its backups in a bucket."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import kubewright as kw
from kubewright.operators.eevee.backup.archive import FILE, TarMember, members
from kubewright.operators.eevee.backup.layout import BEFORE_RESTORE, Archives
from kubewright.operators.eevee.backup.packing import most_bytes, pack, pack_claimed
from kubewright.operators.eevee.backup.restoring import VolumeRestore, restoring
from kubewright.operators.eevee.backup.unpacking import stored_bytes
from kubewright.operators.eevee.backup.volume import BackupError, NoRoom, displaced_to


@dataclass(frozen=True)
class ModuleBackups:
    archives: Archives
    namespace: str
    module: str
    volume: Path

    def back_up(self) -> str:
        return self._store(str(uuid4()), pack)

    def restore(self, backup_id: str, clean: bool, before_commit: Callable[[], None]) -> None:
        """If the backup does not fit beside the present files, those go to the bucket first."""
        with restoring(self.volume) as change:
            # Downloaded again each time: a copy would need as much scratch space as it is large.
            print(f"Verified backup {backup_id}: {self._verify(backup_id)} entries", flush=True)
            if saved := displaced_to(self.volume):  # by a restore that was killed
                clean |= saved == backup_id
                if not clean:
                    self._put_back(change, saved)
            try:
                if saved := displaced_to(self.volume):
                    change.displace(saved, None)
                self._stage(change, backup_id, clean)
                before_commit()
                change.commit(clean)
            except BaseException as error:
                if saved := displaced_to(self.volume):
                    self._put_back(change, saved, f"{error}; ")
                raise

    def _stage(self, change: VolumeRestore, backup_id: str, clean: bool) -> None:
        with suppress(NoRoom):
            return change.stage(self._members(backup_id))
        change.finish()
        files = {e.path: stored_bytes(e) for e in self._members(backup_id) if e.type == FILE}
        needed, size = sum(files.values()), shutil.disk_usage(self.volume).total
        if needed > size:
            raise NoRoom(f"the backup needs {needed:,} bytes, and the volume has {size:,} in all")
        if not displaced_to(self.volume):
            saved = self._store(f"{BEFORE_RESTORE}{uuid4()}", pack_claimed)
            self._verify(saved)
            print(f"To make room, stored the present files as backup {saved}", flush=True)
            change.displace(saved, None if clean else files)
        return change.stage(self._members(backup_id))

    def _put_back(self, change: VolumeRestore, saved: str, cause: str = "") -> None:
        try:
            self._verify(saved)
            change.displace(saved, None)
            change.stage(self._members(saved))
            change.commit(clean=True)
        except (kw.KubewrightError, OSError) as error:
            where = f"the volume's own files are in the backup {saved}"
            raise BackupError(f"{cause}{where}, and were not put back: {error}") from None

    def _store(
        self, backup_id: str, packer: Callable[[Path, Callable[[bytes], None]], None]
    ) -> str:
        most = most_bytes(self.volume)
        with self.archives.upload(self.namespace, self.module, backup_id, most) as write:
            packer(self.volume, write)
        return backup_id

    def _verify(self, backup_id: str) -> int:
        return sum(1 for _ in self._members(backup_id))

    def _members(self, backup_id: str) -> Iterator[TarMember]:
        with self.archives.download(self.namespace, self.module, backup_id) as read:
            yield from members(read)
