"""Self-signed certificates for the process's own HTTPS endpoints."""

import ipaddress
import ssl
import tempfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from kubewright.model.clock import now


class CertifiedKey(NamedTuple):
    """A certificate and its key, in PEM."""

    certificate: bytes
    key: bytes

    def load_into(self, context: ssl.SSLContext) -> None:
        """New connections get it from now on. Raises OSError if the two are no pair."""
        with tempfile.TemporaryDirectory() as folder:  # ssl loads only from files
            pem = Path(folder, "server.pem")
            pem.write_bytes(self.key + self.certificate)
            context.load_cert_chain(pem)

    def seconds_left_for(self, host: str) -> float:
        """0 if it is damaged, or is another host's."""
        with suppress(ValueError, OSError, x509.ExtensionNotFound):
            self.load_into(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
            parsed = x509.load_pem_x509_certificate(self.certificate)
            names = parsed.extensions.get_extension_for_class(x509.SubjectAlternativeName)
            if _as_name(host) in names.value:
                return (parsed.not_valid_after_utc - now()).total_seconds()
        return 0


def make_certificate(host: str, lifetime: timedelta) -> CertifiedKey:
    key = ec.generate_private_key(ec.SECP256R1())
    # A name of its own, since a client may trust several at once and looks them up by name.
    name = x509.Name.from_rfc4514_string(f"CN=kubewright-{token_hex(4)}")
    times = now(), datetime.now(UTC)  # a test may have set the clock, but not that of a client
    builder = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=min(times) - timedelta(hours=1),
        not_valid_after=max(times) + lifetime,
    ).add_extension(x509.SubjectAlternativeName([_as_name(host)]), critical=False)
    return CertifiedKey(
        builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM),
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
    )


def _as_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
