"""Logos that a spec names by URL, for the domain and for OAuth2 clients."""

from collections.abc import Awaitable, Callable
from hashlib import sha256
from typing import NamedTuple

import aiohttp
from pydantic import Field

import kubewright as kw

_LARGEST = 256 * 1024
_TIMEOUT = aiohttp.ClientTimeout(total=15)
_EXTENSIONS = {
    "image/png": "png",
    "image/jpeg": "jpg",
    "image/gif": "gif",
    "image/svg+xml": "svg",
    "image/webp": "webp",
}


class Image(kw.Model):
    """A PNG, JPEG, GIF, SVG or WebP image of at most 256 KiB."""

    url: str = Field(examples=["https://example.com/logo.svg"])
    """Where the operator downloads it, over HTTP or HTTPS."""


class ImageStatus(kw.Model):
    """The image that was last uploaded."""

    url: str = ""
    """Where it came from."""
    etag: str | None = None
    """Its ETag header."""
    last_modified: str | None = None
    """Its Last-Modified header."""
    content_length: int | None = None
    """Its Content-Length header."""
    content_hash: str | None = None
    """Its SHA-256."""


class ImageFile(NamedTuple):
    content: bytes
    content_type: str
    file_name: str


class ImageError(kw.KubewrightError):
    """The image cannot be had. The message quotes neither the URL nor the answer."""


async def sync_image(
    image: Image, uploaded: ImageStatus | None, upload: Callable[[ImageFile], Awaitable[None]]
) -> ImageStatus:
    """Calls `upload` unless the image is the one in `uploaded`. Returns the status to keep."""
    if not image.url.lower().startswith(("http://", "https://")):
        raise ImageError("image.url must start with http:// or https://")
    try:
        async with aiohttp.ClientSession(timeout=_TIMEOUT) as http:
            if uploaded and await _is_unchanged(http, image.url, uploaded):
                return uploaded
            async with http.get(image.url) as answer:
                status, file = _described(image.url, answer), await _download(answer)
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise ImageError(f"cannot download image.url: {type(error).__name__}") from None
    status.content_hash = sha256(file.content).hexdigest()
    if not uploaded or uploaded.content_hash != status.content_hash:
        await upload(file)
    elif uploaded.url == image.url:
        return uploaded  # some servers stamp each answer anew
    return status


async def _is_unchanged(http: aiohttp.ClientSession, url: str, uploaded: ImageStatus) -> bool:
    if uploaded.url != url or not (uploaded.etag or uploaded.last_modified):
        return False
    async with http.head(url, allow_redirects=True) as answer:
        same = _described(url, answer) == uploaded.model_copy(update={"content_hash": None})
        return answer.ok and same


def _described(url: str, answer: aiohttp.ClientResponse) -> ImageStatus:
    return ImageStatus(
        url=url,
        etag=answer.headers.get("ETag"),
        last_modified=answer.headers.get("Last-Modified"),
        content_length=answer.content_length,
    )


async def _download(answer: aiohttp.ClientResponse) -> ImageFile:
    if answer.status != 200:
        raise ImageError(f"cannot download image.url: HTTP {answer.status}")
    if answer.content_type not in _EXTENSIONS:
        raise ImageError(f"the Content-Type of image.url is none of {', '.join(_EXTENSIONS)}")
    content = b""
    async for chunk in answer.content.iter_any():
        content += chunk
        if len(content) > _LARGEST:
            raise ImageError(f"the image at image.url is over {_LARGEST // 1024} KiB")
    return ImageFile(content, answer.content_type, f"image.{_EXTENSIONS[answer.content_type]}")
