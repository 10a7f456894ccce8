"""Throwaway certificate authorities, and the files that they sign."""

import warnings
from base64 import b64encode
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

CONTEXT = "kubewright-sandbox"
LOOPBACK = "127.0.0.1"

_SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=True,
    key_cert_sign=True,
    crl_sign=True,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    encipher_only=False,
    decipher_only=False,
)


class KeyPair(NamedTuple):
    certificate: Path
    key: Path


class Authority:
    """Signs certificates into a folder. Its own key is never written down."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700)
        self._folder = folder
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _subject(f"{CONTEXT}-{folder.name}")
        self.certificate = self._sign(
            self._name, self._key, x509.BasicConstraints(True, None), _SIGNS_CERTIFICATES
        )

    def client(self, user: str, groups: Iterable[str] = ()) -> KeyPair:
        """A certificate that Kubernetes reads as this user in these groups."""
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
        return self._issue(_subject(user, groups), usage)

    def server(self, addresses: Iterable[str] = (), hosts: Iterable[str] = ()) -> KeyPair:
        """A certificate for loopback and these. etcd also shows it as a client, to itself."""
        usages = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        names = [
            *(x509.IPAddress(ip_address(address)) for address in (LOOPBACK, *addresses)),
            *(x509.DNSName(host) for host in ("localhost", *hosts)),
        ]
        return self._issue(
            _subject("localhost"), x509.ExtendedKeyUsage(usages), x509.SubjectAlternativeName(names)
        )

    def kubeconfig(self, server: str, user: str, groups: Iterable[str] = ()) -> Path:
        """A self-contained kubeconfig for a server that belongs to this authority."""
        pair = self.client(user, groups)
        cluster = {"server": server, "certificate-authority-data": _encoded(self.certificate)}
        identity = {
            "client-certificate-data": _encoded(pair.certificate),
            "client-key-data": _encoded(pair.key),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": CONTEXT,
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": user}}],
            "clusters": [{"name": CONTEXT, "cluster": cluster}],
            "users": [{"name": user, "user": identity}],
        }
        return _write(pair.key.with_suffix(".kubeconfig"), yaml.safe_dump(config).encode())

    def _issue(self, subject: x509.Name, *extensions: x509.ExtensionType) -> KeyPair:
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = self._sign(subject, key, *extensions)
        pem = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        return KeyPair(certificate, _write(certificate.with_suffix(".key"), pem))

    def _sign(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType
    ) -> Path:
        now = datetime.now(UTC)
        serial = x509.random_serial_number()
        builder = x509.CertificateBuilder(
            issuer_name=self._name,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=serial,
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=365),
        )
        # Python 3.13 verifies strictly: it wants key identifiers, and critical CA constraints.
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
            *extensions,
        ):
            critical = isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
            builder = builder.add_extension(extension, critical)
        pem = builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        return _write(self._folder / f"{serial:x}.crt", pem)


def _subject(name: str, groups: Iterable[str] = ()) -> x509.Name:
    organizations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    # X.509 caps a common name at 64 bytes. Kubernetes does not, and ServiceAccounts' are longer.
    with warnings.catch_warnings(action="ignore"):
        common = x509.NameAttribute(NameOID.COMMON_NAME, name, _validate=False)
    return x509.Name([*organizations, common])


def _encoded(path: Path) -> str:
    return b64encode(path.read_bytes()).decode()


def _write(path: Path, content: bytes) -> Path:
    path.touch(mode=0o600)
    path.write_bytes(content)
    return path
