"""Posting rows to a webhook, such as Slack's.

The URL is a secret, so no message here quotes any part of it.
"""

from base64 import b64decode
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from kubewright.kube.network.proxies import proxy_for
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Obj, name_of

_MOST_ROWS = 100
_MOST_BYTES = 16 * 1024
_TIMEOUT = aiohttp.ClientTimeout(total=10)
# Chat services read `<...>` as a link or a mention, and a backtick would end the block.
_AS_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "`": "'", "\n": " ", "\r": " "})


class NotSent(KubewrightError):
    """`retry_after` is in seconds, if the receiver asked for a pause."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Rows:
    """The first rows of some results, as many as fit in one message, and the number of all."""

    def __init__(self) -> None:
        self.first: list[Mapping[str, Any]] = []
        self.total = 0
        self._room = _MOST_BYTES

    def add(self, rows: Iterable[Mapping[str, Any]], count: int) -> None:
        self.total += count
        for row in islice(rows, _MOST_ROWS - len(self.first)):
            self._room -= len(msgspec.json.encode(row))
            if self._room < 0:
                break
            self.first.append(row)


def notification(title: str, rows: Rows) -> Obj:
    """With `text` for people, and `rows` for programs."""
    lines = [", ".join(f"{key}: {_spelt(row[key])}" for key in row) for row in rows.first]
    if more := rows.total - len(rows.first):
        lines.append(f"and {more:,} more")
    block = "\n".join(line.translate(_AS_TEXT) for line in lines)
    text = f"{title.translate(_AS_TEXT)}\n```\n{block}\n```"
    return {"text": text, "rows": rows.first, "total": rows.total}


def _spelt(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _url_in(secret: Obj) -> URL:
    with suppress(ValueError, KeyError):
        url = URL(b64decode(secret.get("data", {})["url"]).decode("utf-8-sig").strip())
        if url.scheme in ("http", "https") and url.raw_host:
            return url
    raise NotSent(f"the Secret {name_of(secret)} needs a key `url` with an http or https address")


async def post(secret: Obj, body: Obj, hosts: Collection[str]) -> None:
    """To the URL in the Secret. A host with no port stands for that of the URL's scheme."""
    url = _url_in(secret)
    spellings = {f"{url.host_subcomponent}:{url.port}", url.host_port_subcomponent}
    if spellings.isdisjoint(host.lower() for host in hosts):
        raise NotSent(f"the host in the Secret {name_of(secret)} is not among the notify hosts")
    try:
        async with (
            aiohttp.ClientSession(timeout=_TIMEOUT) as session,
            session.post(
                url, json=body, allow_redirects=False, proxy=proxy_for(str(url))
            ) as answer,
        ):
            status, pause = answer.status, answer.headers.get("Retry-After", "")
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise NotSent(f"the receiver could not be reached ({type(error).__name__})") from None
    if not 200 <= status < 300:
        note = ", and redirects are not followed" if 300 <= status < 400 else ""
        seconds = min(float(pause), 3600) if pause.isdecimal() else 0
        raise NotSent(f"the receiver answered {status}{note}", seconds)
