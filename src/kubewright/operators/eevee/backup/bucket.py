"""The backups in an S3 bucket. Every call blocks, so an event loop must make it in a thread."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING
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

_SUFFIX = ".tar.gz"
_PART_BYTES = 8 << 20
_MOST_PARTS = 10_000
_WRONG_CREDENTIALS = ("InvalidAccessKeyId", "SignatureDoesNotMatch")
_SESSION_LOCK = threading.Lock()


class BucketError(kw.KubewrightError):
    """The store could not be reached, or refused. The message holds no credential."""


class Bucket:
    """One bucket, reached with the given credentials and never with any from the surroundings."""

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
    ) -> None:
        self._endpoint = _url(endpoint)
        self._bucket = bucket
        self._prefix = prefix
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
                config=config,
            )
        if signature_v2:
            self._s3.meta.events.register("before-sign.s3", self._sign_the_path_that_is_sent)

    def check(self) -> None:
        """Raises unless the bucket can be listed."""
        with self._translated():
            _require_listing(self._s3.list_objects_v2(Bucket=self._bucket, MaxKeys=1))

    def latest(self, namespace: str, module: str) -> str | None:
        """The id of the module's newest backup. None means that it has none, never a failure."""
        folders = {self._folder(namespace, module)}
        # With a closing slash nothing was ever stored there, so it may be another namespace's.
        if not self._prefix.endswith("/"):
            folders.add(self._old_folder(namespace, module))
        backups = (
            (each["LastModified"], each["Key"].removeprefix(folder).removesuffix(_SUFFIX))
            for folder in folders
            for each in self._objects(folder)
            if each["Key"].endswith(_SUFFIX) and each["Key"] != folder + _SUFFIX
        )
        newest = max(backups, default=None)
        return newest[1] if newest else None

    def exists(self, namespace: str, module: str, backup_id: str) -> bool:
        return self._find(namespace, module, backup_id) is not None

    @contextmanager
    def download(
        self, namespace: str, module: str, backup_id: str
    ) -> Iterator[Callable[[int], bytes]]:
        """Gives a function that reads the backup's next bytes."""
        key = self._find(namespace, module, backup_id)
        if key is None:
            folder = self._folder(namespace, module)
            raise BucketError(f"there is no backup {backup_id} in {self._bucket}/{folder}")
        with self._translated():
            body = self._s3.get_object(Bucket=self._bucket, Key=key)["Body"]

        def read(size: int) -> bytes:
            with self._translated():
                return body.read(size)

        with body:
            yield read

    @contextmanager
    def upload(
        self, namespace: str, module: str, backup_id: str
    ) -> Iterator[Callable[[bytes], None]]:
        """Gives a function that adds bytes to a backup, which appears only if the block succeeds.

        Success also drops what the module's earlier, killed uploads left.
        """
        folder = self._folder(namespace, module)
        key = folder + backup_id + _SUFFIX
        # Dropped only after a success, so that overlapping runs cannot keep cancelling each other.
        unfinished = self._unfinished(folder)
        parts: list[CompletedPartTypeDef] = []
        pending = bytearray()

        def send() -> None:
            number = len(parts) + 1
            if number > _MOST_PARTS:
                raise BucketError("the backup is over the limit of 400 GiB, compressed")
            with self._translated():
                sent = self._s3.upload_part(
                    Bucket=self._bucket,
                    Key=key,
                    UploadId=upload,
                    PartNumber=number,
                    Body=bytes(pending),
                )
            parts.append({"PartNumber": number, "ETag": sent["ETag"]})
            pending.clear()

        def write(data: bytes) -> None:
            pending.extend(data)
            # Parts grow, as their number is limited and the total is not known beforehand.
            if len(pending) >= _PART_BYTES * (1 + len(parts) // 1000):
                send()

        with self._translated():
            upload = self._s3.create_multipart_upload(
                Bucket=self._bucket, Key=key, ContentType="application/gzip"
            )["UploadId"]
        try:
            yield write
            if pending:
                send()
            with self._translated():
                self._s3.complete_multipart_upload(
                    Bucket=self._bucket, Key=key, UploadId=upload, MultipartUpload={"Parts": parts}
                )
        except BaseException:
            self._abort(key, upload)
            raise
        for each in unfinished:
            self._abort(*each)

    def _sign_the_path_that_is_sent(self, request: AWSRequest, **_: object) -> None:
        """With the bucket in the path, botocore would sign `/bucket/` and ask for `/bucket`."""
        if urlsplit(request.url or "").netloc == urlsplit(self._endpoint).netloc:
            request.auth_path = None

    def _folder(self, namespace: str, module: str) -> str:
        return f"{self._prefix.strip('/')}/{namespace}/{module}/".lstrip("/")

    def _old_folder(self, namespace: str, module: str) -> str:
        """Where eevee's own backup image writes: it adds no slash to the prefix."""
        return f"{self._prefix.strip('/')}{namespace}/{module}/"

    def _find(self, namespace: str, module: str, backup_id: str) -> str | None:
        for folder in (self._folder(namespace, module), self._old_folder(namespace, module)):
            key = folder + backup_id + _SUFFIX
            # A listing, since the answer to a HEAD has no body to say why it was refused.
            if any(each["Key"] == key for each in self._objects(key)):
                return key
        return None

    def _objects(self, prefix: str) -> Iterator["ObjectTypeDef"]:
        # A server that predates version 4 signatures would give only the first page of a V2 list.
        paginator = (
            self._s3.get_paginator("list_objects")
            if self._signature_v2
            else self._s3.get_paginator("list_objects_v2")
        )
        with self._translated():
            for page in paginator.paginate(Bucket=self._bucket, Prefix=prefix, Delimiter="/"):
                _require_listing(page)
                yield from page.get("Contents", ())

    def _unfinished(self, folder: str) -> list[tuple[str, str]]:
        """Keys and upload ids. A user who may not list them can still back up."""
        # No Prefix, which MinIO takes for a whole key.
        pages = self._s3.get_paginator("list_multipart_uploads").paginate(Bucket=self._bucket)
        with self._translated(), suppress(exceptions.ClientError):
            return [
                (each["Key"], each["UploadId"])
                for page in pages
                for each in page.get("Uploads", ())
                if re.fullmatch(f"{re.escape(folder)}[^/]+{re.escape(_SUFFIX)}", each["Key"])
            ]
        return []

    def _abort(self, key: str, upload: str) -> None:
        with suppress(BucketError), self._translated():  # the next backup tries again
            self._s3.abort_multipart_upload(Bucket=self._bucket, Key=key, UploadId=upload)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        """No cause is chained and no answer is quoted, as either may repeat a credential."""
        try:
            yield
        except exceptions.ClientError as error:
            raise BucketError(self._refusal(error)) from None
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
            raise BucketError(f"{self._bucket!r} is not a valid bucket name") from None
        except (ResponseParserError, KeyError):
            raise BucketError(f"{self._endpoint} does not answer like an S3 server") from None
        except (exceptions.BotoCoreError, ValueError) as error:
            raise BucketError(f"cannot use {self._endpoint}: {type(error).__name__}") from None

    def _refusal(self, error: exceptions.ClientError) -> str:
        code = error.response.get("Error", {}).get("Code", "")
        if code in _WRONG_CREDENTIALS:
            return f"{self._endpoint} refused the credentials ({code})"
        if code == "AccessDenied":
            return f"the credentials may not do {error.operation_name} in bucket {self._bucket}"
        if code == "NoSuchBucket":
            return f"{self._endpoint} has no bucket {self._bucket}"
        if code == "NoSuchUpload":
            return "the upload was cancelled, perhaps because a newer backup finished first"
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        named = f" ({code})" if re.fullmatch(r"[A-Za-z]{1,60}", code) else ""
        return f"{self._endpoint} answered {error.operation_name} with status {status}{named}"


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
