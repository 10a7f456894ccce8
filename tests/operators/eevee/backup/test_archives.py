import gzip
import io
import os
import random
import socket
import subprocess
import tarfile

import pytest

from kubewright.operators.eevee.backup import copies
from kubewright.operators.eevee.backup.archive import members
from kubewright.operators.eevee.backup.packing import pack
from kubewright.operators.eevee.backup.volume import BackupError
from tests.operators.eevee.backup.helpers import (
    archive_of,
    contents,
    entry,
    fill,
    packed,
    restore,
    state,
)


@pytest.fixture
def varied(tmp_path):
    names = [".hidden", "a/b/c", "new\nline", "ünï/" + "x" * 255, os.fsdecode(b"latin\xe9"), "run"]
    volume = fill(tmp_path / "varied", {name: os.fsencode(name) for name in names})
    fill(volume, {"empty": b"", "big": random.Random(1).randbytes(1_500_000), "a/lost+found": b"1"})
    (volume / "nothing").mkdir(0o700)
    (volume / "link").symlink_to("a/b")
    (volume / "dangling").symlink_to("/no/such/place")
    (volume / "twin").hardlink_to(volume / "a/b/c")
    os.mkfifo(volume / "pipe")
    if os.geteuid() == 0:
        for name in ("run", "link", "a", "."):
            os.lchown(volume / name, 1000, 3_000_000)
    (volume / "run").chmod(0o4750)
    (volume / "a/b").chmod(0o2555)
    os.utime(volume / "empty", ns=(0, 1_234_567_890_123_456_789))
    return volume


def test_a_restore_gives_back_contents_modes_owners_times_and_links(varied, tmp_path):
    archive = packed(varied)
    assert state(restore(archive, tmp_path / "copy")) == state(varied)
    assert state(restore(archive, tmp_path / "copy")) == state(varied)


def test_plain_tar_reads_our_archives(varied, tmp_path):
    copy, archive = fill(tmp_path / "copy", {}), packed(varied)
    subprocess.run(["tar", "-xzpf", "-", "-C", copy], input=archive, check=True)
    assert state(copy) == state(varied)
    names = subprocess.check_output(["tar", "-tzf", "-"], input=archive).splitlines()
    assert names[0] == b"./"
    assert all(name.startswith(b"./") for name in names)


@pytest.mark.parametrize("form", ["posix", "gnu"])
def test_we_read_the_archives_of_plain_tar(varied, tmp_path, form):
    with (varied / "sparse").open("wb") as sparse:
        sparse.seek(3_000_000)
        sparse.write(b"end")
    if form == "gnu":  # it keeps whole seconds
        for path in [varied, *varied.rglob("*")]:
            os.utime(path, (0, int(path.lstat().st_mtime)), follow_symlinks=False)
    command = ["tar", f"--format={form}", "--sparse", "-czf", "-", "-C", varied, "."]
    copy = restore(subprocess.check_output(command), tmp_path / "copy")
    assert state(copy) == state(varied)
    assert (copy / "sparse").stat().st_blocks * 512 < 1_000_000


def test_lost_and_found_at_the_root_and_sockets_are_left_out(tmp_path, monkeypatch):
    volume = fill(tmp_path / "volume", {"lost+found/1": b"", "kept": b""})
    monkeypatch.chdir(volume)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        archive = packed(volume)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        assert tar.getnames() == [".", "./kept"]


def test_a_path_too_deep_to_restore_is_refused(tmp_path):
    volume = fill(tmp_path / "volume", {"d/" * 199 + "f": b"1"})
    assert contents(restore(packed(volume), tmp_path / "copy")) == contents(volume)
    with pytest.raises(BackupError, match="over 200 folders deep"):
        packed(fill(volume, {"d/" * 200 + "f": b"1"}))


def test_every_truncation_and_damaged_byte_is_noticed(tmp_path):
    archive = packed(fill(tmp_path / "volume", {"a": b"one", "b/c": b"two" * 500}))
    damaged = [archive[:length] for length in range(len(archive))]
    # The checksum covers none of gzip's own header, nor the last bits before it.
    for at in [*range(10, len(archive) - 10), *range(len(archive) - 8, len(archive))]:
        damaged.append(archive[:at] + bytes([archive[at] ^ 0xFF]) + archive[at + 1 :])
    for each in damaged:
        try:
            list(members(io.BytesIO(each).read))
        except BackupError:
            continue
        assert gzip.decompress(each) == gzip.decompress(archive)


@pytest.mark.parametrize(
    "tar",
    [
        entry("a"),
        entry("a") + entry("b")[:100],
        entry("a", content=b"x" * 2000)[:1024],
        entry("a") + b"?" * 512 + entry("b") + bytes(1024),
        entry("a") + bytes(512) + entry("b") + bytes(1024),
        entry("a", comment="x" * 2_000_000) + bytes(1024),
        entry("a", mtime="nan") + bytes(1024),
        entry("a", uid="9" * 30) + bytes(1024),
    ],
    ids=["no end", "cut header", "cut file", "garbled", "gap", "huge header", "time", "owner"],
)
def test_a_broken_tar_in_a_sound_gzip_is_noticed(tar):
    with pytest.raises(BackupError, match="the archive is damaged"):
        list(members(io.BytesIO(gzip.compress(tar)).read))


def test_an_archive_need_not_list_folders_and_may_name_a_file_twice(tmp_path):
    archive = archive_of(
        entry("a/b", content=b"first"),
        entry("a/b", content=b"second"),
        entry("a/b", tarfile.LNKTYPE, "a/b"),
    )
    assert contents(restore(archive, tmp_path / "volume")) == {"a/b": b"second"}


class TestFilesThatChange:
    SIZE = 3 << 20

    @pytest.fixture(params=[64 << 20, 0], ids=["in memory", "streamed"])
    def meddle(self, request, tmp_path, monkeypatch):
        """Backs up a file while `change(file)` runs in the middle of the first `times` passes."""
        monkeypatch.setattr(copies, "_MEMORY_BYTES", request.param)
        monkeypatch.setattr(copies, "_PAUSES", (0,) * 6)
        volume = fill(tmp_path / "volume", {"file": b"a" * self.SIZE, "other": b"1"})
        pread = os.pread

        def run(change, times):
            turns = iter(range(times))

            def meddling(file, size, offset):
                if offset == 1 << 20 and next(turns, None) is not None:
                    change(volume / "file")
                return pread(file, size, offset)

            monkeypatch.setattr(os, "pread", meddling)
            archive = packed(volume)
            by_tar = fill(tmp_path / "by-tar", {})
            subprocess.run(["tar", "-xzf", "-", "-C", by_tar], input=archive, check=True)
            assert contents(restore(archive, tmp_path / "copy")) == contents(by_tar)
            return contents(by_tar)

        return run

    @pytest.mark.parametrize("size", [SIZE, 5, SIZE + 5])
    def test_one_rewritten_mid_read_is_read_again(self, meddle, size):
        found = meddle(lambda file: file.write_bytes(b"b" * size), times=1)
        assert found == {"file": b"b" * size, "other": b"1"}

    def test_a_log_that_never_stops_growing_is_kept_up_to_a_point(self, meddle):
        def append(file):
            with file.open("ab") as log:
                log.write(b"line\n")

        kept = meddle(append, times=1000)["file"]
        assert kept.replace(b"line\n", b"") == b"a" * self.SIZE

    def test_one_that_is_never_whole_fails_the_backup(self, meddle):
        rng = random.Random(1)
        with pytest.raises(BackupError, match="file changed during each of 6 tries"):
            meddle(lambda file: file.write_bytes(rng.randbytes(3) * (1 << 20)), times=1000)

    def test_one_removed_after_the_listing_is_left_out(self, meddle):
        assert list(meddle(lambda file: file.with_name("other").unlink(), times=1)) == ["file"]


def test_a_folder_swapped_for_a_link_does_not_lead_the_backup_off_the_volume(tmp_path):
    outside = fill(tmp_path / "outside", {"z": b"secret"})
    volume = fill(tmp_path / "volume", {"d/a": random.Random(1).randbytes(1 << 20), "d/z": b"ours"})
    archive = io.BytesIO()

    def write(data):
        if archive.write(data) > 1000 and not (volume / "d").is_symlink():
            (volume / "d").rename(volume / "moved")
            (volume / "d").symlink_to(outside)

    pack(volume, write)
    assert (volume / "d").is_symlink()
    assert contents(restore(archive.getvalue(), tmp_path / "copy"))["d/z"] == b"ours"
