"""S3 as people run it: with HTTPS, host names, narrow rights, and a store that is busy."""

import random
import socket
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import pytest

from kubewright.operators.s3 import bucket as store
from kubewright.operators.s3.bucket import BucketError
from kubewright.sandbox.credentials import Authority
from tests.harness.minio import DOMAIN, running_minio

MIB = 1 << 20
KEY = "bot/echo/id.tar.gz"
SLOW_DOWN = b"<Error><Code>SlowDown</Code></Error>"


def round_trip(found, *pieces, most_bytes=0):
    with found.upload("bot", "echo", "id", most_bytes) as write:
        for each in pieces:
            write(each)
    assert found.latest("bot", "echo") == "id"
    with found.download("bot", "echo", "id") as read:
        assert read(None) == b"".join(pieces)


@contextmanager
def gateway(minio, decide):
    """In front of MinIO. `decide(request)` may give a status to answer with, or "lose"."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, content = decide(self), SLOW_DOWN
            headers = {"Content-Length": len(content)}
            if not isinstance(status, int):
                with closing(HTTPConnection("127.0.0.1", minio.port)) as connection:
                    connection.request(self.command, self.path, body, self.headers)
                    real = connection.getresponse()
                    content = real.read()
                if status == "lose":
                    return
                status, headers = real.status, real.headers
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(content)

        protocol_version = "HTTP/1.1"
        do_GET = do_PUT = do_POST = do_DELETE = answer

        def handle(self):
            self.handle_one_request()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(store, "_LONGEST_PAUSE", 0.001)
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)


def test_https_with_a_private_authority_and_the_bucket_in_the_host_name(
    servers, tmp_path, monkeypatch
):
    asked, look_up = set(), socket.getaddrinfo

    def on_loopback(host, *rest):
        asked.add(host)
        return look_up("127.0.0.1", *rest)

    monkeypatch.setattr(socket, "getaddrinfo", on_loopback)
    monkeypatch.setenv("no_proxy", "*")
    own, other = (Authority(tmp_path / each) for each in ("own", "other"))
    with running_minio(own) as minio:
        name = minio.new_bucket()
        place = {"endpoint": f"https://{DOMAIN}:{minio.port}", "path_style": False}
        round_trip(minio.store(name, ca_bundle=own.certificate.read_text(), **place), b"data")
        assert f"{name}.{DOMAIN}" in asked
        for trusted in (None, other.certificate.read_text()):
            with pytest.raises(BucketError, match="TLS failed"):
                minio.store(name, ca_bundle=trusted, patient=True, **place).bucket.check()
        with pytest.raises(BucketError, match="must be certificates in PEM"):
            minio.store(name, ca_bundle="ca.crt")


def test_rights_to_the_prefix_are_enough(minio, bucket, tmp_path):
    listing = {"Action": ["s3:ListBucket"], "Condition": {"StringLike": {"s3:prefix": ["prod/*"]}}}
    objects = {"Action": ["s3:GetObject", "s3:PutObject"]}
    policy = [
        each | {"Effect": "Allow", "Resource": [f"arn:aws:s3:::{bucket}{below}"]}
        for each, below in ((listing, ""), (objects, "/prod/*"))
    ]
    account = minio.account(policy, tmp_path)
    found = minio.store(bucket, prefix="prod", **account)
    found.bucket.check()
    round_trip(found, b"data")
    assert not found.exists("bot", "echo", "other")
    elsewhere = minio.store(bucket, prefix="test", **account)
    for call in (elsewhere.bucket.check, lambda: elsewhere.latest("bot", "echo")):
        with pytest.raises(BucketError, match="may not do ListObjects"):
            call()


@pytest.mark.parametrize(
    ("most_bytes", "parts"), [(0, [8 * MIB, 8 * MIB, 2 * MIB]), (10**11 - 1, [10**7, 8874368])]
)
def test_all_parts_but_the_last_have_one_size(minio, bucket, most_bytes, parts):
    sent = []

    def note(request):
        if request.command == "PUT":
            sent.append(int(request.headers["Content-Length"]))

    noise = random.Random(0).randbytes(18 * MIB)
    with gateway(minio, note) as endpoint:
        found = minio.store(bucket, endpoint=endpoint)
        round_trip(found, noise[:7], noise[7:-9], noise[-9:], most_bytes=most_bytes)
    assert sent == parts


@pytest.mark.parametrize("trouble", [503, 429, "lose"])
def test_a_job_outlasts_a_store_that_is_busy_at_each_request(minio, bucket, trouble):
    requests = count()
    with gateway(minio, lambda _: trouble if next(requests) % 8 else None) as endpoint:
        round_trip(minio.store(bucket, endpoint=endpoint, patient=True), b"data")
    round_trip(minio.store(bucket), b"more")  # it drops the uploads whose ids were lost
    assert "Uploads" not in minio.s3.list_multipart_uploads(Bucket=bucket, Prefix=KEY)


def test_it_gives_up_at_last_and_the_operator_soon(minio, bucket):
    for patient, tries in ((True, 20), (False, 3)):
        seen = []
        with gateway(minio, lambda _, seen=seen: seen.append(1) or 503) as endpoint:
            found = minio.store(bucket, endpoint=endpoint, patient=patient)
            with pytest.raises(BucketError, match=r"status 503 \(SlowDown\)"):
                found.bucket.check()
        assert len(seen) == tries


def test_an_upload_that_was_cancelled_is_no_success(minio, bucket):
    def cancel(request):
        if request.command == "POST" and (upload := request.path.partition("uploadId=")[2]):
            minio.s3.abort_multipart_upload(Bucket=bucket, Key=KEY, UploadId=upload)

    with gateway(minio, cancel) as endpoint, pytest.raises(BucketError, match="cancelled"):
        round_trip(minio.store(bucket, endpoint=endpoint), b"data")
