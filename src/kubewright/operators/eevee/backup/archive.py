"""The stored format, a gzipped tar with members `./...`, written and read as a stream."""

import gzip
import io
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from kubewright.operators.eevee.backup.attributes import Attributes
from kubewright.operators.eevee.backup.volume import NOT_DATA, BackupError, relative

CHUNK = 1 << 20
FILE, FOLDER, PIPE = tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.FIFOTYPE
SYMLINK, HARD_LINK = tarfile.SYMTYPE, tarfile.LNKTYPE
_BLOCK = tarfile.BLOCKSIZE


class TarMember(NamedTuple):
    """Paths, and the target of a hard link, are relative to the volume's root."""

    path: PurePosixPath
    type: bytes
    attributes: Attributes
    target: str = ""
    size: int = 0
    content: Iterable[bytes] = ()


class TarWriter:
    """Streams a gzipped tar archive to `write`."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._gzip = zlib.compressobj(level=3, wbits=31)

    def add(self, member: TarMember) -> None:
        """A member replaces an earlier one of the same path, for any tar that reads it."""
        info = tarfile.TarInfo(f"./{member.path}" if member.path.parts else ".")
        info.type, info.size = member.type, member.size
        info.linkname = f"./{member.target}" if member.type == HARD_LINK else member.target
        info.mode, info.uid, info.gid, mtime_ns = member.attributes
        info.mtime = mtime_ns // 10**9
        info.pax_headers = {"mtime": f"{Decimal(mtime_ns).scaleb(-9):f}"}
        self._put(info.tobuf(tarfile.PAX_FORMAT))
        for chunk in member.content:
            self._put(chunk)
        self._put(bytes(-member.size % _BLOCK))

    def finish(self) -> None:
        self._put(bytes(2 * _BLOCK))
        self._write(self._gzip.flush())

    def _put(self, data: bytes) -> None:
        self._write(self._gzip.compress(data))


def members(read: Callable[[int], bytes]) -> Iterator[TarMember]:
    """Raises at the first unsafe member. Only an iteration that ends has proved the checksum."""
    links: set[PurePosixPath] = set()
    stream = _Unzipped(fileobj=io.BufferedReader(_ReadStream(read), CHUNK), mode="rb")
    with _undamaged(), tarfile.TarFile(fileobj=stream) as tar:
        while info := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # or it would keep them all
            member = _member(tar, info)
            source = relative(member.target) if member.type == HARD_LINK else member.path
            if not links.isdisjoint((*member.path.parents, *source.parents)):
                raise BackupError(f"the archive's {info.name} leads through a symbolic link")
            if member.type == SYMLINK or (member.type == HARD_LINK and source in links):
                links.add(member.path)
            if not member.path.parts or member.path.parts[0] not in NOT_DATA:
                yield member
        # tarfile takes a missing or garbled header for the end.
        if stream.last != bytes(_BLOCK):
            raise tarfile.ReadError("it has no end marker")
        while rest := stream.read(CHUNK):
            if rest.strip(b"\0"):
                raise tarfile.ReadError("it goes on after its end marker")


def _member(tar: tarfile.TarFile, info: tarfile.TarInfo) -> TarMember:
    path = relative(info.name)
    kind = FILE if info.isreg() else info.type
    if kind not in (FILE, FOLDER, PIPE, SYMLINK, HARD_LINK):
        raise BackupError(f"the archive's {info.name} is a device or of an unknown type")
    if kind != FOLDER and not path.parts:
        raise BackupError("the archive's root is not a folder")
    mtime_ns = int(Decimal(info.pax_headers.get("mtime", info.mtime)).scaleb(9))
    ids_fit = all(0 <= each < 2**32 for each in (info.uid, info.gid))
    if not ids_fit or abs(mtime_ns) >= 2**80 or info.size < 0 or "\0" in info.linkname:
        raise tarfile.ReadError(f"the header of {info.name} is not valid")
    attributes = Attributes(info.mode & 0o7777, info.uid, info.gid, mtime_ns)
    return TarMember(path, kind, attributes, info.linkname, info.size, _content(tar, info))


def _content(tar: tarfile.TarFile, info: tarfile.TarInfo) -> Iterator[bytes]:
    with _undamaged():
        file = tar.extractfile(info)
        while file and (chunk := file.read(CHUNK // 2)):
            yield chunk


@contextmanager
def _undamaged() -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise BackupError("the archive is cut short") from None
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, ValueError, ArithmeticError) as error:
        raise BackupError(f"the archive is damaged: {error}") from None


class _ReadStream(io.RawIOBase):
    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class _Unzipped(gzip.GzipFile):
    last = b""

    def read(self, size: int | None = -1) -> bytes:
        # tarfile reads an extended header whole, whatever size it claims.
        if size is None or not 0 <= size <= CHUNK:
            raise tarfile.ReadError("a header is larger than 1 MiB")
        self.last = super().read(size)
        return self.last
