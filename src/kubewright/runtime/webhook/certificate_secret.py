"""A webhook's certificates, which all replicas share through a Secret.

It holds three: the previous, the one in use, and the next. The API server is told to trust them
all. A renewal moves each up by one, so the certificate that comes into use has been trusted since
the renewal before, and it does not matter in which order replicas and API servers hear of it.
"""

import ssl
from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from kubewright.kube.api.client import Client
from kubewright.model.changes import Writer
from kubewright.model.clock import clock
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref
from kubewright.runtime.cache.object_watch import ObjectWatch
from kubewright.runtime.certificates import CertifiedKey, make_certificate

SECRETS = Kind("", "v1", "Secret", "secrets")
_LIFETIME = timedelta(days=365)
_IN_USE = timedelta(days=120)
"""Each waits as long before that, which leaves a third of its life to spare."""
_KEYS = ("previous.crt", "tls.crt", "tls.key", "next.crt", "next.key")


class _Certificates(NamedTuple):
    previous: bytes
    in_use: CertifiedKey
    next: CertifiedKey


class CertificateSecret:
    """Keeps `tls` at the certificate in use. `changed` is called when the Secret changes."""

    def __init__(self, client: Client, ref: Ref, host: str, changed: Callable[[], None]) -> None:
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.watch = ObjectWatch(client, ref, self._load)
        self._host = host
        self._changed = changed
        self._known: _Certificates | None = None
        """The last usable ones, which outlast the Secret."""
        self.renew_at = 0.0
        """In seconds since 1970. It is 0 while the Secret is missing or damaged."""

    @property
    def bundle(self) -> str:
        """For `caBundle`, once `renew` has returned."""
        assert self._known
        previous, in_use, following = self._known
        return b64encode(previous + in_use.certificate + following.certificate).decode()

    async def renew(self, writer: Writer, metadata: Obj) -> None:
        """For the leader."""
        previous, in_use, following = self._renewed()
        values = (b64encode(each).decode() for each in (previous, *in_use, *following))
        data = dict(zip(_KEYS, values, strict=True))
        await self.watch.write(writer, {"metadata": metadata, "data": data})

    def _renewed(self) -> _Certificates:
        known, new = self._known, make_certificate(self._host, _LIFETIME)
        if known and known.next.seconds_left_for(self._host) > _IN_USE.total_seconds():
            return _Certificates(known.in_use.certificate, known.next, new)
        previous = known.in_use.certificate if known else b""
        return _Certificates(previous, make_certificate(self._host, _LIFETIME), new)

    def _load(self) -> None:
        data = (self.watch.current or {}).get("data") or {}
        previous, *pem = (b64decode(data.get(key) or "") for key in _KEYS)
        found = _Certificates(previous, CertifiedKey(*pem[:2]), CertifiedKey(*pem[2:]))
        lives = [each.seconds_left_for(self._host) for each in (found.in_use, found.next)]
        self.renew_at = 0
        if all(lives):
            self._known = found
            self.renew_at = clock.now() + lives[1] - (_LIFETIME - _IN_USE).total_seconds()
            found.in_use.load_into(self.tls)
        self._changed()
