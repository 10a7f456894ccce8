"""Pods carry a digest of their TOML files, so a new spelling would restart them at an upgrade.

The digests here are those that earlier releases put on pods. Never update one.
"""

import kubewright as kw
from kubewright.kinds import Secret
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.server.kanidmd.config import config_for, peer, replicas_of
from kubewright.operators.kanidm.server.setup.mail import _files as mail_files

AWKWARD = "a\tb\\t\"'\\\n\r\b\f\0\x1b\x7f é😀 #="
SPEC = {
    "domain": "idm.example.com",
    "replicaGroups": [
        {"name": "main", "replicas": 2, "primaryNode": True},
        {"name": "read", "replicas": 1, "role": "read_only_replica"},
    ],
    "backup": {"schedule": "0\t2 * * *"},
    "domainAppearance": {"displayName": AWKWARD},
    "mailSender": {
        "relay": "smtp.example.com",
        "fromAddress": "idm@example.com",
        "credentialsSecret": {"name": "smtp"},
    },
}
KANIDM = Kanidm.from_dict({"metadata": {"name": "idm", "namespace": "id"}, "spec": SPEC})


def test_the_servers_files_keep_their_digests():
    replicas = list(replicas_of(KANIDM, "cluster.local"))
    certificates = {each.pod: f"MII-{each.pod}_x" for each in replicas}
    external = {"repl://[2001:db8::1]:8444": peer("pull", "MIIx", refresh=False)}
    digests = [
        kw.digest(config_for(KANIDM, group, replicas, *known)["stringData"])
        for known in (({}, {}), (certificates, external))
        for group in KANIDM.spec.replica_groups
    ]
    assert digests == [
        "34e83e36aab5f32da6ae22d8a1902901",
        "56c60b2ad35d8d61b44f0a275e9fbf1a",
        "c52e35e08ca23aa9e7ce10f6ed6fada1",
        "e816a0cc24bbfd5380fc303bfe2cac6a",
    ]


async def test_the_mail_senders_files_keep_their_digest(sandbox, namespace):
    async with kw.connect(sandbox.kubeconfig, namespace=namespace) as cluster:
        await cluster.create(Secret("smtp", stringData={"username": "u", "password": AWKWARD}))
        await cluster.create(Secret("idm-tls", stringData={"ca.crt": "PEM"}))
        sender, image = KANIDM.spec.mail_sender, "kanidm/tools:1.10.5"
        files = await mail_files(KANIDM, sender, image, "a.b-c_d.e", cluster)
    assert kw.digest(files) == "a5394b37624f09cc4915405cf88636a9"
