"""TLS contexts from the certificates and keys that a kubeconfig holds or names."""

import ssl
from base64 import b64decode
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kubewright.model.errors import KubewrightError

_RECORD_BYTES = 16 * 1024


class _Connection(ssl.SSLObject):
    def read(self, len: int = 1024, buffer: Any = None) -> bytes:
        """One read gives one TLS record at most.

        The event loop asks for 256 KiB. Taking that much and giving most of it back, at every
        read, fragments the heap, so that memory creeps up.
        """
        return super().read(min(len, _RECORD_BYTES), buffer)


def read_pem(key: str, path: str, data: str) -> bytes:
    """The value of the kubeconfig's `KEY-data`, else of the file at `KEY`, else nothing."""
    try:
        return b64decode(data) if data or not path else Path(path).read_bytes()
    except ValueError:
        raise KubewrightError(f"{key}-data in the kubeconfig is not base64") from None
    except OSError as error:
        # A key pasted where its path belongs must not be shown.
        shown = "" if "-----" in path or len(path) > 200 else f" {path}"
        raise KubewrightError(f"cannot read {key}{shown}: {error.strerror}") from None


def tls_context(
    authority: bytes, certificate: bytes = b"", key: bytes = b"", *, verify: bool = True
) -> ssl.SSLContext:
    """Trusts `authority` alone or, if that is empty, the system's authorities."""
    # Not create_default_context: its strict checks refuse the CAs of many older clusters.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.sslobject_class = _Connection
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif not authority:
        context.load_default_certs()
    else:
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise KubewrightError("the certificate authority is not a PEM certificate") from None
    if certificate or key:
        _present(context, certificate, key)
    return context


def _present(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    try:
        with TemporaryDirectory() as private:  # ssl loads keys only from files
            pair = Path(private, "client.pem")
            pair.write_bytes(certificate + b"\n" + key)
            context.load_cert_chain(pair, password="")  # never prompt
    except ssl.SSLError:
        raise KubewrightError(
            "the client certificate and key are not a matching, unencrypted PEM pair"
        ) from None
    except OSError as error:
        raise KubewrightError(
            f"loading a client certificate needs a writable temporary folder: {error.strerror}"
        ) from None
