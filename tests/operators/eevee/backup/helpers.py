"""Volumes, archives and the two programs, for tests."""

import gzip
import io
import os
import shlex
import stat
import subprocess
import sys
import tarfile
from functools import cache

import pytest

from kubewright.operators.eevee.backup.archive import members
from kubewright.operators.eevee.backup.packing import pack
from kubewright.operators.eevee.backup.restoring import restoring

PROGRAM = [sys.executable, "-m", "kubewright.operators.eevee.backup"]


def fill(root, files):
    root.mkdir(exist_ok=True)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def contents(root):
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def state(root):
    """All that a backup promises to keep."""
    found, first_names = {}, {}
    for path in [root, *sorted(root.rglob("*"))]:
        name, status = str(path.relative_to(root)), path.lstat()
        found[name] = (
            stat.filemode(status.st_mode),
            (status.st_uid, status.st_gid),
            status.st_mtime_ns,
            first_names.setdefault(status.st_ino, name),
            path.is_symlink() and path.readlink(),
            stat.S_ISREG(status.st_mode) and path.read_bytes(),
        )
    return found


def packed(volume):
    archive = io.BytesIO()
    pack(volume, archive.write)
    return archive.getvalue()


def restore(archive, volume, clean=False):
    if not volume.exists():
        volume.mkdir()
    with restoring(volume) as change:
        change.stage(members(io.BytesIO(archive).read))
        change.commit(clean)
    return volume


def entry(name, kind=tarfile.REGTYPE, target="", content=b"", **headers):
    """One member's blocks, however ill-behaved."""
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.size, info.pax_headers = kind, str(target), len(content), headers
    return info.tobuf() + content + bytes(-len(content) % 512)


def archive_of(*entries):
    return gzip.compress(b"".join(entries) + bytes(1024))


def settings(minio, bucket, volume, **changes):
    return {
        "PATH": os.environ["PATH"],
        "S3_ENDPOINT": minio.endpoint,
        "S3_BUCKET": bucket,
        "S3_ACCESS_ID": minio.access_id,
        "S3_SECRET_KEY": minio.secret_key,
        "S3_PREFIX": "prod",
        "S3_PATH_STYLE": "true",
        "BACKUP_PVC_PATH": str(volume),
        "BACKUP_NAMESPACE": "bot",
        "BACKUP_MODULE": "echo",
        "RESTORE_NAMESPACE": "bot",
        "RESTORE_MODULE": "echo",
        "RESTORE_BACKUP_ID": "given",
    } | changes


@cache
def _can_unshare():
    return not subprocess.run("unshare -Urm mount -t tmpfs none /dev", shell=True).returncode


def _unshare(*words):
    if not _can_unshare():
        pytest.skip("this machine allows no user and mount namespaces")
    return ["unshare", "--user", *words]


def with_mounts(*commands):
    """A prefix that runs a program after these commands, with mounts that only it sees."""
    script = " && ".join([*(shlex.join(map(str, words)) for words in commands), 'exec "$@"'])
    return _unshare("--map-root-user", "--mount", "sh", "-c", script, "sh")


def read_only(path):
    return ["mount", "--bind", "-o", "ro", path, path]


def unprivileged():
    """A prefix that runs a program as a user who owns our files and has no other rights."""
    return _unshare("--map-user=1000", "--map-group=1000")
