"""A kubelet's part, and what `kanidmd` prints in a pod. The end-to-end tests have both for real."""

import asyncio
import tomllib
from base64 import urlsafe_b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from secrets import token_hex
from subprocess import CompletedProcess
from urllib.parse import urlsplit
from uuid import uuid4

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import kubewright as kw
from kubewright.kinds import PersistentVolumeClaim, Pod, Secret, Service

READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


def certificate(host, days=365):
    """As a server shows its own."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=replica")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days))
    other = x509.IPAddress(ip_address(host)) if host[-1].isdigit() else x509.DNSName(host)
    builder = builder.add_extension(x509.SubjectAlternativeName([other]), False)
    der = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.DER)
    return urlsafe_b64encode(der).decode().rstrip("=")


@dataclass
class Database:
    domain: str = field(default_factory=lambda: str(uuid4()))
    certificate: str = ""
    passwords: dict = field(default_factory=dict)


class Node:
    def __init__(self, cluster):
        self._cluster = cluster
        self._by_volume = {}
        self._started = set()
        self.databases, self.configs = {}, {}
        """By pod name, as of its latest start."""
        self.commands = []
        self.verdict = "PASS"
        self.certificate_days = 365
        """Of a server's first certificate."""
        self.broken_images = set()
        self.can_replicate = True

    async def run(self):
        while True:
            for pod in await self._cluster.list(Pod):
                if pod.metadata.uid not in self._started and "job-name" not in pod.metadata.labels:
                    with suppress(kw.Stale, kw.Unready, KeyError):
                        await self._start(pod)
            if self.can_replicate:
                self._replicate(await self.served())
            await asyncio.sleep(0.1)

    async def served(self, name="idm"):
        """The pods that the Service selects, which alone get requests and have names in DNS."""
        service = await self._cluster.get(Service, name)
        selector = service and service.get("spec.selector")
        pods = await self._cluster.list(Pod, labels=selector) if selector else []
        return [each.name for each in pods]

    async def empty(self, name):
        """As if its container had started again, and found nothing on its claim."""
        pod, old = await self._cluster.need(Pod, name), self.databases[name]
        self._by_volume = {key: each for key, each in self._by_volume.items() if each is not old}
        await self._load(pod)

    async def _start(self, pod):
        [main, *_] = pod.get("spec.containers")
        status = READY
        if main["image"] in self.broken_images:
            waiting = {"waiting": {"reason": "ImagePullBackOff"}}
            status = {"containerStatuses": [{"name": main["name"], "state": waiting}]}
        elif main["name"] == "kanidm":
            await self._load(pod)
        await self._cluster.patch(pod, {"status": status})
        self._started.add(pod.metadata.uid)

    async def _load(self, pod):
        volumes, config, holder = {each["name"]: each for each in pod.get("spec.volumes")}, {}, pod
        if mounted := volumes.get("kanidm-config"):
            files = await self._cluster.need(Secret, mounted["secret"]["secretName"])
            config = tomllib.loads(files.text(f"{pod.name}.toml") or "")
        if claim := volumes["kanidm-data"].get("persistentVolumeClaim"):
            holder = await self._cluster.need(PersistentVolumeClaim, claim["claimName"])
        database = self._by_volume.setdefault(holder.metadata.uid, Database())
        self.configs[pod.name], self.databases[pod.name] = config, database
        if "replication" in config and not database.certificate:
            database.certificate = certificate(self._host(pod.name), self.certificate_days)

    def _host(self, pod):
        return urlsplit(self.configs[pod]["replication"]["origin"]).hostname

    def peers(self, pod):
        tables = self.configs[pod].get("replication", {}).items()
        return {origin: table for origin, table in tables if isinstance(table, dict)}

    def trusts(self, pod, other):
        """The table in which it does, if any."""
        shown = self.databases[other].certificate
        return next((each for each in self.peers(pod).values() if shown in each.values()), {})

    def _replicate(self, served):
        for pod, own in self.databases.items():
            for other, theirs in self.databases.items():
                copies = self.trusts(pod, other).get("automatic_refresh")
                if copies and self.trusts(other, pod) and other in served:
                    own.domain = theirs.domain

    async def run_in(self, client, pod, container, command):
        assert (container, command[0]) == ("kanidm", "kanidmd")
        self.commands.append((pod.name, " ".join(command[1:])))
        database = self.databases[pod.name]
        match command[1:]:
            case "recover-account", user:
                database.passwords[user] = token_hex()
                said = f'new_password: "{database.passwords[user]}"'
            case ["show-replication-certificate"]:
                said = f'certificate: "{database.certificate}"'
            case ["renew-replication-certificate"]:
                database.certificate, said = certificate(self._host(pod.name)), "success"
            case "domain", "show":
                said = f"domain_uuid   : {database.domain}"
            case "domain", "upgrade-check":
                said = f"status    : PASS\nstatus    : {self.verdict}"
        log = f"WARN no configuration\n\x1b[32mINFO\x1b[0m [info]:  | {said}\nINFO done\n"
        return CompletedProcess(command, 0, log, "")
