"""Replication certificates, and the Secrets that they are kept in."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Self

from cryptography import x509

import kubewright as kw
from kubewright.kinds import Secret
from kubewright.operators.kanidm.api.server import Kanidm, ReplicaState
from kubewright.operators.kanidm.api.server_fields import ExternalNode
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.kanidmd.config import Replica, peer

_KEY = "tls.der.b64url"
_RENEW_WITHIN = timedelta(days=30)


@dataclass(frozen=True)
class Certificate:
    text: str
    """Unpadded, which is all that the server reads."""
    hosts: list[str]
    expiry: datetime
    read_from: str = ""
    """The database that holds its key."""
    joined: bool = False
    """Whether that database has been seen to be a copy of the primary's."""
    domain: str = ""
    """The uuid of the domain that it held."""

    @classmethod
    def parse(cls, text: str | None) -> Self | None:
        """None for anything that would keep a server from starting."""
        try:
            der = urlsafe_b64decode("".join((text or "").removeprefix("\ufeff").split()) + "==")
            parsed = x509.load_der_x509_certificate(der)
        except ValueError:
            return None
        hosts = [
            str(name.value)
            for each in parsed.extensions
            if isinstance(each.value, x509.SubjectAlternativeName)
            for name in each.value
        ]
        return cls(urlsafe_b64encode(der).decode().rstrip("="), hosts, parsed.not_valid_after_utc)

    def state_at(self, host: str) -> ReplicaState:
        if host not in self.hosts:
            return "certificateHostInvalid"
        expiring = self.expiry - kw.now() < _RENEW_WITHIN
        return "certificateExpiring" if expiring else "ready"


async def stored(replica: Replica, cluster: kw.Cluster) -> Certificate | None:
    secret = await cluster.get(Secret, names.certificate(replica.pod))
    certificate = Certificate.parse(secret.text(_KEY)) if secret else None
    if not (secret and certificate):
        return None
    notes = secret.metadata.annotations
    read_from, joined = notes.get(names.READ_FROM, ""), notes.get(names.JOINED) == "true"
    return replace(
        certificate, read_from=read_from, joined=joined, domain=notes.get(names.DOMAIN, "")
    )


async def store(it: Kanidm, replica: Replica, known: Certificate, cluster: kw.Cluster) -> None:
    labels = names.labels(it) | {names.SECRET_TYPE: "replica-cert", names.REPLICA: replica.pod}
    notes = {names.READ_FROM: known.read_from, names.JOINED: str(known.joined).lower()}
    secret = Secret(
        names.certificate(replica.pod),
        labels=labels,
        annotations=notes | ({names.DOMAIN: known.domain} if known.domain else {}),
        stringData={_KEY: known.text},
    )
    await cluster.apply(secret)


async def external_peer(node: ExternalNode, cluster: kw.Cluster) -> kw.JsonDict:
    """The node's table in server.toml, by its origin."""
    source = node.certificate
    secret = await cluster.get(Secret, source.name)
    text = secret.text(source.key) if secret else None
    if text is None and source.optional:
        return {}
    certificate = Certificate.parse(text)
    if certificate is None:
        where = f"the key {source.key} of Secret {source.name}"
        raise kw.Waiting("PeerCertificateMissing", f"{where} holds no certificate of {node.name}")
    host = f"[{node.hostname.strip('[]')}]" if ":" in node.hostname else node.hostname
    table = peer(node.type, certificate.text, refresh=node.automatic_refresh)
    return {f"repl://{host}:{node.port}": table}
