"""Where a module's backups are in a bucket: `PREFIX/NAMESPACE/MODULE/ID.tar.gz`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from kubewright.operators.s3.bucket import Bucket, BucketError

BEFORE_RESTORE = "before-restore-"
"""Starts the id of a backup that a restore took to make room. It is never the latest."""
_SUFFIX = ".tar.gz"


@dataclass(frozen=True)
class Archives:
    bucket: Bucket

    def latest(self, namespace: str, module: str) -> str | None:
        """The id of the module's newest backup. None means that it has none, never a failure."""
        folders = {self._folder(namespace, module)}
        # With a closing slash nothing was ever stored there, so it may be another namespace's.
        if not self.bucket.prefix.endswith("/"):
            folders.add(self._old_folder(namespace, module))
        backups = (
            (each["LastModified"], each["Key"].removeprefix(folder).removesuffix(_SUFFIX))
            for folder in folders
            for each in self.bucket.objects(folder)
            if each["Key"].endswith(_SUFFIX)
            and not each["Key"].startswith((folder + _SUFFIX, folder + BEFORE_RESTORE))
        )
        newest = max(backups, default=None)
        return newest[1] if newest else None

    def exists(self, namespace: str, module: str, backup_id: str) -> bool:
        return self._find(namespace, module, backup_id) is not None

    def download(
        self, namespace: str, module: str, backup_id: str
    ) -> AbstractContextManager[Callable[[int], bytes]]:
        key = self._find(namespace, module, backup_id)
        if key is None:
            folder = self._folder(namespace, module)
            raise BucketError(f"there is no backup {backup_id} in {self.bucket.name}/{folder}")
        return self.bucket.download(key)

    def upload(
        self, namespace: str, module: str, backup_id: str, most_bytes: int = 0
    ) -> AbstractContextManager[Callable[[bytes], None]]:
        return self.bucket.upload(self._folder(namespace, module) + backup_id + _SUFFIX, most_bytes)

    def _folder(self, namespace: str, module: str) -> str:
        return f"{self.bucket.top}{namespace}/{module}/"

    def _old_folder(self, namespace: str, module: str) -> str:
        """Where eevee's own backup image writes: it adds no slash to the prefix."""
        return f"{self.bucket.prefix.strip('/')}{namespace}/{module}/"

    def _find(self, namespace: str, module: str, backup_id: str) -> str | None:
        folders = self._folder(namespace, module), self._old_folder(namespace, module)
        keys = (each + backup_id + _SUFFIX for each in folders)
        return next(filter(self.bucket.holds, keys), None)
