"""Copying backups to a real MinIO, and fetching them."""

import gzip
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import kubewright as kw
from kubewright.operators.kanidm.server.backups import transfers
from kubewright.operators.kanidm.server.backups.transfers import DomainBackups
from tests.operators.kanidm.backups.samples import DOMAIN, backup_of, name_at
from tests.support import wait_for


@pytest.fixture
def backups(minio, bucket):
    return DomainBackups(minio.store(bucket, prefix="prod").bucket, DOMAIN)


@pytest.fixture
def stored(minio, bucket):
    def stored():
        keys = [each["Key"] for each in minio.s3.list_objects_v2(Bucket=bucket).get("Contents", [])]
        return {key: minio.s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys}

    return stored


def write(folder, name, content, long_ago=True):
    (folder / name).write_bytes(content)
    if long_ago:
        os.utime(folder / name, (0, 0))
    return {f"prod/{DOMAIN}/{name}": content}


def test_each_whole_backup_is_copied_once_and_none_is_deleted(backups, stored, tmp_path, capsys):
    assert backups.copy_from(tmp_path / "not-yet", None) is None
    expected = write(tmp_path, name_at(1), backup_of()) | write(tmp_path, name_at(3), backup_of())
    write(tmp_path, name_at(2), backup_of()[:-9])
    write(tmp_path, "from-s3-1.json.gz", backup_of())
    assert backups.copy_from(tmp_path, None) == name_at(3)
    assert stored() == expected

    (tmp_path / name_at(1)).unlink()
    expected |= write(tmp_path, name_at(4), backup_of())
    assert backups.copy_from(tmp_path, None) == name_at(4)
    assert stored() == expected
    assert capsys.readouterr().out.count("Stored") == 3


def test_a_newest_backup_that_was_never_finished_is_a_failure(backups, stored, tmp_path):
    expected = write(tmp_path, name_at(1), backup_of())
    write(tmp_path, name_at(2), backup_of()[:-9])
    with pytest.raises(kw.KubewrightError, match="cut short; is the volume full"):
        backups.copy_from(tmp_path, None)
    assert stored() == expected


def test_it_waits_for_a_backup_that_is_due_and_for_its_end(backups, stored, tmp_path, monkeypatch):
    pauses, due, whole = [], kw.now(), backup_of()
    name = f"backup-{due:%Y-%m-%dT%H:%M:%S.%f}Z.json.gz"
    pause = transfers.sleep
    monkeypatch.setattr(transfers, "sleep", lambda _: (pauses.append(1), pause(0.01)))
    with ThreadPoolExecutor() as threads:
        copying = threads.submit(backups.copy_from, tmp_path, due)
        wait_for(lambda: pauses)
        write(tmp_path, name, whole[:-9], long_ago=False)
        seen = len(pauses)
        wait_for(lambda: len(pauses) > seen + 2)
        assert stored() == {}
        expected = write(tmp_path, name, whole, long_ago=False)
        assert copying.result(30) == name
    assert stored() == expected


def test_rights_to_the_prefix_alone_are_enough(minio, bucket, tmp_path):
    listing = {"Action": ["s3:ListBucket"], "Condition": {"StringLike": {"s3:prefix": ["prod/*"]}}}
    objects = {"Action": ["s3:GetObject", "s3:PutObject"]}
    policy = [
        listing | {"Effect": "Allow", "Resource": [f"arn:aws:s3:::{bucket}"]},
        objects | {"Effect": "Allow", "Resource": [f"arn:aws:s3:::{bucket}/prod/*"]},
    ]
    store = minio.store(bucket, prefix="prod", **minio.account(policy, tmp_path))
    backups, target = DomainBackups(store.bucket, DOMAIN), tmp_path / "new/from-s3-1.json.gz"
    [content] = write(tmp_path, name_at(1), backup_of()).values()
    backups.copy_from(tmp_path, None)
    backups.fetch(name_at(1), target)
    assert target.read_bytes() == content


def test_a_fetch_leaves_only_its_own_file_beside_the_servers(backups, tmp_path):
    write(tmp_path, name_at(1), backup_of())
    backups.copy_from(tmp_path, None)
    for target in ("from-s3-1.json.gz", "from-s3-2.json.gz"):
        backups.fetch(name_at(1), tmp_path / target)
    assert sorted(each.name for each in tmp_path.iterdir()) == [name_at(1), "from-s3-2.json.gz"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, f"has no {name_at(9)}; its newest are {name_at(4)}, {name_at(3)}, {name_at(2)}$"),
        (backup_of()[:-1], "is damaged or cut short"),
        (b"", "is damaged or cut short"),
        (b"not gzip", "is damaged or cut short"),
        (gzip.compress(b'{"entries": [{"attrs": 1}]}'), "is not a backup of Kanidm"),
        (gzip.compress(b"[]"), "is not a backup of Kanidm"),
        (backup_of("idm.example.com"), "is a backup of another domain, idm.example.com"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_backup_is_refused_and_leaves_no_file(
    backups, minio, bucket, tmp_path, content, words
):
    files = {name_at(day): b"" for day in range(1, 5)} | {name_at(9): content}
    for name, body in files.items():
        if body is not None:
            minio.s3.put_object(Bucket=bucket, Key=f"prod/{DOMAIN}/{name}", Body=body)
    with pytest.raises(kw.KubewrightError, match=words):
        backups.fetch(name_at(9), tmp_path / "from-s3-1.json.gz")
    assert list(tmp_path.iterdir()) == []
