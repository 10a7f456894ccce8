import socket
import threading
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer
from uuid import UUID

import pytest

from kubewright.operators.s3 import bucket as store
from kubewright.operators.s3.bucket import BucketError
from tests.operators.eevee.backup.helpers import archive_of, entry


def put(minio, bucket, *keys):
    for key in keys:
        minio.s3.put_object(Bucket=bucket, Key=key, Body=b"x")


def test_latest_is_right_among_2500_backups(minio, bucket):
    ids = [str(UUID(int=number)) for number in range(2500)]
    newest = ids.pop(2222)  # on the third page, and not the last by name
    # MinIO makes an object of each file in this archive, which saves 2,499 requests.
    batch = archive_of(*(entry(f"prod/bot/echo/{id}.tar.gz", content=b"x") for id in ids))
    minio.s3.put_object(
        Bucket=bucket, Key="batch", Body=batch, Metadata={"Snowball-Auto-Extract": "true"}
    )
    put(minio, bucket, f"prod/bot/echo/{newest}.tar.gz")

    for signature_v2 in (False, True):
        found = minio.store(bucket, prefix="prod/", signature_v2=signature_v2)
        assert found.latest("bot", "echo") == newest
    assert found.exists("bot", "echo", ids[0]) and found.exists("bot", "echo", ids[-1])


def test_only_archives_directly_in_the_modules_folder_count(minio, bucket):
    others = ["echo2/a.tar.gz", "echo/old/b.tar.gz", "echo/notes.txt", "echo/.tar.gz"]
    put(minio, bucket, *(f"p/bot/{key}" for key in others), "pbot/echo/c.tar.gz")
    found = minio.store(bucket, prefix="p/")
    assert found.latest("bot", "echo") is None
    assert not found.exists("bot", "echo", "a")
    assert found.exists("bot", "echo2", "a")


@pytest.mark.parametrize(
    ("prefix", "folder"),
    [("", ""), ("/", ""), ("prod", "prod/"), ("prod/", "prod/"), ("/a/b//", "a/b/")],
)
def test_a_key_has_one_slash_between_its_parts(minio, bucket, prefix, folder):
    with minio.store(bucket, prefix=prefix).upload("bot", "echo", "id") as write:
        write(b"data")
    (stored,) = minio.s3.list_objects_v2(Bucket=bucket)["Contents"]
    assert stored["Key"] == f"{folder}bot/echo/id.tar.gz"
    assert minio.store(bucket, prefix=prefix).latest("bot", "echo") == "id"


def test_backups_stored_with_no_slash_after_the_prefix_are_found(minio, bucket):
    put(minio, bucket, "prodbot/echo/old.tar.gz")
    assert minio.store(bucket, prefix="prod").latest("bot", "echo") == "old"
    with minio.store(bucket, prefix="prod/").download("bot", "echo", "old") as read:
        assert read(10) == b"x"
    put(minio, bucket, "prod/bot/echo/recent.tar.gz")
    assert minio.store(bucket, prefix="prod").latest("bot", "echo") == "recent"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"access_id": "hunter2"}, "refused the credentials"),
        ({"secret_key": "hunter2"}, "refused the credentials"),
        ({"secret_key": ""}, "one line of text"),
        ({"access_id": "hunter2\nmore"}, "one line of text"),
        ({"bucket": "absent"}, "has no bucket absent"),
        ({"bucket": "a b"}, "not a valid bucket name"),
        ({"region": "a b"}, "region is not a valid name"),
        ({"endpoint": "127.0.0.1:1"}, "must be an http:// or https:// URL"),
        ({"endpoint": "http://me:hunter2@127.0.0.1:1"}, "no password"),
    ],
)
def test_each_failure_names_its_cause_and_no_credential(minio, bucket, change, message):
    for call in (
        lambda found: found.bucket.check(),
        lambda found: found.latest("bot", "echo"),
        lambda found: found.exists("bot", "echo", "id"),
    ):
        with pytest.raises(BucketError, match=message) as caught:
            call(minio.store(**{"bucket": bucket} | change))
        told = "".join(traceback.format_exception(caught.value))
        assert not any(each in told for each in ("hunter2", minio.access_id, minio.secret_key))


def test_a_store_that_is_down_is_called_unreachable(minio):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(BucketError, match=f"cannot reach {endpoint}"):
            minio.store("any", endpoint=endpoint).bucket.check()


def test_a_web_page_is_not_taken_for_an_empty_bucket(minio):
    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"<html><p>Welcome</p></html>")

    with HTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        found = minio.store("any", endpoint=f"http://127.0.0.1:{site.server_port}")
        for call in (found.bucket.check, lambda: found.latest("bot", "echo")):
            with pytest.raises(BucketError, match="does not answer like an S3 server"):
                call()
        site.shutdown()


def test_credentials_may_end_in_a_newline(minio, bucket):
    put(minio, bucket, "bot/echo/id.tar.gz")
    typed = {"access_id": f"{minio.access_id}\n", "secret_key": f"{minio.secret_key}\r\n"}
    assert minio.store(bucket, **typed).latest("bot", "echo") == "id"


def test_aws_settings_of_the_surroundings_are_ignored(minio, bucket, monkeypatch, tmp_path):
    put(minio, bucket, "bot/echo/id.tar.gz")
    (tmp_path / "config").write_text("not a config file")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "absent")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "stale")
    store._session.cache_clear()
    assert minio.store(bucket).latest("bot", "echo") == "id"
