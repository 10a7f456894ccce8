"""An S3 bucket. Every call blocks, so an event loop must make it in a thread."""

import os
import re
import ssl
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import boto3
import botocore.session
from botocore import exceptions
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.parsers import ResponseParserError

import kubewright as kw

if TYPE_CHECKING:
    from types_boto3_s3 import S3Client
    from types_boto3_s3.type_defs import CompletedPartTypeDef, ObjectTypeDef

_LEAST_PART, _LARGEST_PART = 8 << 20, 41 << 20
_MOST_PARTS = 10_000
_BUSY = (429, 500, 502, 503, 504)
_PATIENT_TRIES = 20
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 15
_WRONG_CREDENTIALS = ("InvalidAccessKeyId", "SignatureDoesNotMatch")
_SESSION_LOCK = threading.Lock()


class BucketError(kw.KubewrightError):
    """The store could not be reached, or refused. The message holds no credential."""


class _Denied(BucketError):
    pass


class _NoSuchUpload(BucketError):
    pass


class Bucket:
    """One bucket, reached with the given credentials and never with any from the surroundings.

    A `patient` one keeps trying for minutes while the store is busy, or has stopped answering.
    """

    def __init__(
        self,
        endpoint: str,
        bucket: str,
        access_id: str,
        secret_key: str,
        prefix: str = "",
        region: str = "us-east-1",
        path_style: bool = False,
        signature_v2: bool = False,
        ca_bundle: str | None = None,
        patient: bool = False,
    ) -> None:
        self._is_patient, self._has_answered = patient, False
        self._endpoint = _url(endpoint)
        self.name = bucket
        self.prefix = prefix
        self.top = f"{prefix.strip('/')}/".lstrip("/")
        """The prefix as a folder: empty, or ending in a slash."""
        self._signature_v2 = signature_v2
        # A Secret that was made with `echo` ends in a newline.
        access_id, secret_key = access_id.strip(), secret_key.strip()
        if not (re.fullmatch(r"[ -~]+", access_id) and secret_key and secret_key.isprintable()):
            raise BucketError("the access ID and the secret key must each be one line of text")
        config = Config(
            signature_version="s3" if signature_v2 else "s3v4",
            s3={"addressing_style": "path" if path_style else "virtual"},
            connect_timeout=5,
            read_timeout=20,
            retries={"mode": "standard", "total_max_attempts": 3},
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            # `auto` would ask an instance metadata address. The stubs give it the wrong type.
            defaults_mode="legacy",  # type: ignore[arg-type]
        )
        with self._translated(), _SESSION_LOCK:
            self._s3: S3Client = _session().client(
                "s3",
                endpoint_url=self._endpoint,
                region_name=region or "us-east-1",
                aws_access_key_id=access_id,
                aws_secret_access_key=secret_key,
                verify=self._as_file(ca_bundle) if ca_bundle else None,
                config=config,
            )
        self._s3.meta.events.register_last("needs-retry.s3", self._pause_before_retry)
        if signature_v2:
            self._s3.meta.events.register("before-sign.s3", self._sign_the_path_that_is_sent)

    def check(self) -> None:
        """Raises unless the prefix can be listed. The rights may reach no further."""
        with self._translated():
            listing = self._s3.list_objects_v2(Bucket=self.name, Prefix=self.top, MaxKeys=1)
            _require_listing(listing)

    def holds(self, key: str) -> bool:
        # A listing, since the answer to a HEAD has no body to say why it was refused.
        return any(each["Key"] == key for each in self.objects(key))

    def objects(self, prefix: str) -> Iterator["ObjectTypeDef"]:
        # A server that predates version 4 signatures would give only the first page of a V2 list.
        paginator = (
            self._s3.get_paginator("list_objects")
            if self._signature_v2
            else self._s3.get_paginator("list_objects_v2")
        )
        try:
            with self._translated():
                for page in paginator.paginate(Bucket=self.name, Prefix=prefix, Delimiter="/"):
                    _require_listing(page)
                    yield from page.get("Contents", ())
        except _Denied:  # rights to the prefix alone reach nothing beside it
            if prefix.startswith(self.top):
                raise

    @contextmanager
    def download(self, key: str) -> Iterator[Callable[[int], bytes]]:
        """Gives a function that reads the object's next bytes."""
        with self._translated():
            body = self._s3.get_object(Bucket=self.name, Key=key)["Body"]

        def read(size: int) -> bytes:
            with self._translated():
                return body.read(size)

        with body:
            yield read

    @contextmanager
    def upload(self, key: str, most_bytes: int = 0) -> Iterator[Callable[[bytes], None]]:
        """Gives a function that adds bytes to an object, which appears only if the block succeeds.

        Success also drops what killed uploads of such files left in its folder. The parts' size
        follows from `most_bytes`, since their number is limited and some stores need them equal.
        """
        # Dropped only after a success, so that overlapping runs cannot keep cancelling each other.
        unfinished = self._unfinished_beside(key)
        parts: list[CompletedPartTypeDef] = []
        pending = bytearray()
        size = min(max(_LEAST_PART, most_bytes // _MOST_PARTS + 1), _LARGEST_PART)

        def send() -> None:
            number = len(parts) + 1
            if number > _MOST_PARTS:
                limit = size * _MOST_PARTS >> 30
                raise BucketError(f"the backup is over the limit of {limit} GiB, compressed")
            with self._translated():
                sent = self._s3.upload_part(
                    Bucket=self.name,
                    Key=key,
                    UploadId=upload,
                    PartNumber=number,
                    Body=bytes(memoryview(pending)[:size]),
                )
            parts.append({"PartNumber": number, "ETag": sent["ETag"]})
            del pending[:size]

        def write(data: bytes) -> None:
            pending.extend(data)
            while len(pending) >= size:
                send()

        with self._translated():
            upload = self._s3.create_multipart_upload(
                Bucket=self.name, Key=key, ContentType="application/gzip"
            )["UploadId"]
        try:
            yield write
            if pending:
                send()
            self._complete(key, upload, parts)
        except BaseException:
            self._abort(key, upload)
            raise
        for each in unfinished:
            self._abort(*each)

    def _complete(self, key: str, upload: str, parts: list["CompletedPartTypeDef"]) -> None:
        try:
            with self._translated():
                self._s3.complete_multipart_upload(
                    Bucket=self.name, Key=key, UploadId=upload, MultipartUpload={"Parts": parts}
                )
        except _NoSuchUpload:  # also the answer to a second try, if the first one's was lost
            if not self.holds(key):
                raise

    def _pause_before_retry(self, attempts: int, response: Any, **_: object) -> float | None:
        """After botocore's own few tries. A store that never answered may be a wrong address."""
        self._has_answered |= response is not None
        may_pass = response[0].status_code in _BUSY if response else self._has_answered
        if not (self._is_patient and may_pass and attempts < _PATIENT_TRIES):
            return None
        return kw.backoff(attempts, _FIRST_PAUSE, _LONGEST_PAUSE)

    def _as_file(self, certificates: str) -> str:
        """botocore takes only a path, and no folder need be writable."""
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=certificates)
        except (ssl.SSLError, TypeError):
            raise BucketError("the CA bundle must be certificates in PEM") from None
        descriptor = os.memfd_create("ca-bundle")
        weakref.finalize(self, os.close, descriptor)
        os.write(descriptor, certificates.encode())
        return f"/proc/self/fd/{descriptor}"

    def _sign_the_path_that_is_sent(self, request: AWSRequest, **_: object) -> None:
        """With the bucket in the path, botocore would sign `/bucket/` and ask for `/bucket`."""
        if urlsplit(request.url or "").netloc == urlsplit(self._endpoint).netloc:
            request.auth_path = None

    def _unfinished_beside(self, key: str) -> list[tuple[str, str]]:
        """Keys and upload ids. A user who may not list them can still back up."""
        folder, suffix = key.rpartition("/")[0], "".join(PurePosixPath(key).suffixes[-2:])
        # No Prefix, which MinIO takes for a whole key.
        pages = self._s3.get_paginator("list_multipart_uploads").paginate(Bucket=self.name)
        with self._translated(), suppress(exceptions.ClientError):
            return [
                (each["Key"], each["UploadId"])
                for page in pages
                for each in page.get("Uploads", ())
                if re.fullmatch(f"{re.escape(folder)}/[^/]+{re.escape(suffix)}", each["Key"])
            ]
        return []

    def _abort(self, key: str, upload: str) -> None:
        was_patient, self._is_patient = self._is_patient, False
        with suppress(BucketError), self._translated():  # the next backup tries again
            self._s3.abort_multipart_upload(Bucket=self.name, Key=key, UploadId=upload)
        self._is_patient = was_patient

    @contextmanager
    def _translated(self) -> Iterator[None]:
        """No cause is chained and no answer is quoted, as either may repeat a credential."""
        try:
            yield
        except exceptions.ClientError as error:
            raise self._refusal(error) from None
        except exceptions.SSLError:
            raise BucketError(
                f"cannot reach {self._endpoint}: TLS failed; check its scheme and certificate"
            ) from None
        except (exceptions.ConnectTimeoutError, exceptions.ReadTimeoutError):
            raise BucketError(f"cannot reach {self._endpoint}: it did not answer in time") from None
        except exceptions.ConnectionError:
            raise BucketError(f"cannot reach {self._endpoint}: no connection") from None
        except (exceptions.HTTPClientError, exceptions.IncompleteReadError):
            raise BucketError(f"the connection to {self._endpoint} broke") from None
        except exceptions.InvalidRegionError:
            raise BucketError("the region is not a valid name") from None
        except exceptions.ParamValidationError:
            raise BucketError(f"{self.name!r} is not a valid bucket name") from None
        except (ResponseParserError, KeyError):
            raise BucketError(f"{self._endpoint} does not answer like an S3 server") from None
        except (exceptions.BotoCoreError, ValueError) as error:
            raise BucketError(f"cannot use {self._endpoint}: {type(error).__name__}") from None

    def _refusal(self, error: exceptions.ClientError) -> BucketError:
        code, asked = error.response.get("Error", {}).get("Code", ""), error.operation_name
        if code in _WRONG_CREDENTIALS:
            return BucketError(f"{self._endpoint} refused the credentials ({code})")
        if code == "AccessDenied":
            return _Denied(f"the credentials may not do {asked} in bucket {self.name}")
        if code == "NoSuchBucket":
            return BucketError(f"{self._endpoint} has no bucket {self.name}")
        if code == "NoSuchUpload":
            return _NoSuchUpload("the upload was cancelled, perhaps as a newer backup finished")
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        named = f" ({code})" if re.fullmatch(r"[A-Za-z]{1,60}", code) else ""
        return BucketError(f"{self._endpoint} answered {asked} with status {status}{named}")


def _require_listing(answer: Mapping[str, object]) -> None:
    """botocore would take any web server's page for an empty bucket."""
    if "Name" not in answer:
        raise ResponseParserError


def _url(endpoint: str) -> str:
    with suppress(ValueError):
        url = urlsplit(endpoint.strip())
        plain = "@" not in endpoint and not url.query and url.port != 0
        if plain and url.scheme in ("http", "https") and url.hostname:
            return url.geturl()
    raise BucketError("the endpoint must be an http:// or https:// URL with no password or query")


@cache
def _session() -> boto3.Session:
    """Shared, since loading S3's description is slow. It reads no profile and no ~/.aws."""
    fixed = {"profile": None, "config_file": os.devnull, "credentials_file": os.devnull}
    settings = {name: (None, None, value, None) for name, value in fixed.items()}
    return boto3.Session(botocore_session=botocore.session.Session(settings))
