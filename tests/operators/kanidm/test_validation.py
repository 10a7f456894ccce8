"""What a real API server refuses, by the CRDs' own rules and by the admission policies."""

import json
import random
from pathlib import Path

import pytest

from kubewright.model.errors import ApiError
from kubewright.model.values.patches import merge_patch
from kubewright.operators.kanidm.api.identities import KanidmGroup as Group
from kubewright.operators.kanidm.api.identities import KanidmOAuth2Client as OAuth2
from kubewright.operators.kanidm.api.identities import KanidmPersonAccount as Person
from kubewright.operators.kanidm.api.identities import KanidmServiceAccount as Service
from kubewright.operators.kanidm.api.policies import policies
from kubewright.operators.kanidm.api.restore import KanidmRestore as Restore
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.definitions import RESOURCES
from tests.support import apply, eventually, install

EXAMPLES = Path(__file__).parents[3] / "examples" / "kanidm"
REF = {"kanidmRef": {"name": "idm"}}
UUID = "00000000-0000-0000-0000-00000000003A"
CLAIM = {"volumeClaimTemplate": {"spec": {"resources": {"requests": {"storage": "1Gi"}}}}}
BACKUP = {"backup": {"schedule": "0 2 * * *"}}
GOOD = {
    Kanidm: {"domain": "idm.example.com", "replicaGroups": [{"name": "a", "replicas": 1}]},
    Restore: {
        "targetRef": {"name": "idm", "uid": UUID},
        "source": {"local": {"fileName": "backup.json"}},
        "restoreImage": "kanidm/server:1.10.5",
    },
    Person: REF | {"personAttributes": {"displayname": "On call"}},
    Group: REF,
    OAuth2: REF | {"displayname": "Wiki", "origin": "https://wiki.test", "redirectUrl": []},
    Service: REF | {"serviceAccountAttributes": {"displayname": "CI", "entryManagedBy": "ops"}},
}


def servers(*groups, nodes=(), **spec):
    named = [{"name": f"g{n}", "replicas": 1} | each for n, each in enumerate(groups or [{}])]
    node = {"hostname": "far.test", "port": 8444, "certificate": {"name": "far", "key": "cert"}}
    nodes = [node | {"name": f"n{n}"} | each for n, each in enumerate(nodes)]
    return {"replicaGroups": named, "externalReplicationNodes": nodes, "storage": CLAIM} | spec


def scopes(*entries):
    return [{"group": group, "scopes": list(names)} for group, *names in entries]


def claim(*entries):
    values = [{"group": group, "values": list(names)} for group, *names in entries]
    return {"claimMap": [{"name": "role", "valuesMap": values}]}


def tokens(*secret_names):
    return {"apiTokens": [{"label": f"t{n}", "secretName": s} for n, s in enumerate(secret_names)]}


PRIMARY, REFRESH = {"primaryNode": True}, {"automaticRefresh": True}
TWO_MAILS = {"mail": ["ops@example.com", "OPS@example.com"]}
BAD = [
    (Kanidm, {"domain": "IDM.example.com"}, "spec.domain"),
    (Kanidm, {"replicaGroups": []}, "spec.replicaGroups"),
    (Kanidm, {"tlsSecretName": "No_Name"}, "spec.tlsSecretName"),
    (Kanidm, {"ingress": {"tlsSecretName": "No_Name"}}, "spec.ingress.tlsSecretName"),
    (Kanidm, {"regionIngress": {"region": "eu", "tlsSecretName": "-"}}, "Ingress.tlsSecretName"),
    (Kanidm, {"ingress": {"extraTlsHosts": ["a.test", "a.test"]}}, "spec.ingress.extraTlsHosts"),
    (Kanidm, servers(PRIMARY, backup={"schedule": ""}), "spec.backup.schedule"),
    (Kanidm, servers(PRIMARY, backup={"schedule": "@daily", "versions": 0}), "backup.versions"),
    (Kanidm, servers(PRIMARY, storage=None, **BACKUP), "backup needs storage.volumeClaimTemplate"),
    (Kanidm, servers(PRIMARY, storage=CLAIM | {"emptyDir": {}}, **BACKUP), "no other storage"),
    (Kanidm, servers(**BACKUP), "backup needs exactly one of replicaGroups with primaryNode"),
    (Kanidm, servers({"name": "g" * 61}), "metadata.name and each spec.replicaGroups name"),
    (Kanidm, servers({"name": "a"}, {"name": "a"}), "spec.replicaGroups has a name twice"),
    (Kanidm, servers({"replicas": 2}, storage=None), "needs spec.storage.volumeClaimTemplate"),
    (Kanidm, servers({}, {}, storage=None), "needs spec.storage.volumeClaimTemplate"),
    (Kanidm, servers(nodes=[{}], storage=None), "needs spec.storage.volumeClaimTemplate"),
    (Kanidm, servers({}, {}, storage=CLAIM | {"emptyDir": {}}), "and no other storage"),
    (Kanidm, servers(PRIMARY | {"role": "read_only_replica"}), "primaryNode needs a role"),
    (Kanidm, servers(PRIMARY, PRIMARY), "spec.replicaGroups with primaryNode"),
    (Kanidm, servers(PRIMARY, nodes=[REFRESH]), "Nodes with automaticRefresh"),
    (Kanidm, servers(nodes=[REFRESH | {"type": "allow-pull"}]), "rules out automaticRefresh"),
    (Person, {"personAttributes": TWO_MAILS}, "spec.personAttributes.mail has an entry twice"),
    (Group, TWO_MAILS, "spec.mail has an entry twice"),
    (Group, {"members": ["ops", "Ops@idm.example.com"]}, "spec.members has an entry twice"),
    (Group, {"accountPolicy": {"privilegeExpiry": 3601}}, "spec.accountPolicy.privilegeExpiry"),
    (Service, {"serviceAccountAttributes": TWO_MAILS}, "spec.serviceAccountAttributes.mail has"),
    (Service, {"apiTokens": [{"label": "a"}, {"label": "A"}]}, "spec.apiTokens has a label twice"),
    (Service, tokens("a", "a"), "spec.apiTokens has a secretName twice"),
    (Service, tokens("No_Name"), "in spec.apiTokens, a secretName is a DNS subdomain"),
    (OAuth2, {"redirectUrl": ["https://a.test/?a&b", "https://A.test/?a&b"]}, "redirectUrl has"),
    *(
        (OAuth2, {field: entries}, words.format(field))
        for field in ("scopeMap", "supScopeMap")
        for entries, words in (
            (scopes(("a", "openid"), ("A@idm.test", "email")), "spec.{} has a group twice"),
            (scopes(("a", "openid", "OpenID")), "spec.{} has a scope twice"),
            (scopes((UUID, "openid")), "in spec.{}, a group is a name, not a UUID"),
        )
    ),
    (OAuth2, claim(("a", "x"), ("A@idm.test", "y")), "spec.claimMap has a group twice"),
    (OAuth2, claim(("a", "x", "X")), "spec.claimMap has a value twice"),
    (OAuth2, claim((UUID, "x")), "in spec.claimMap, a group is a name, not a UUID"),
    *(
        (OAuth2, {"public": True, field: value}, f"a public client has no spec.{field}")
        for field, value in (
            ("allowInsecureClientDisablePkce", False),
            ("secretRotation", {}),
            ("secretKeyAliases", {}),
        )
    ),
    (OAuth2, {"allowLocalhostRedirect": True}, "public client has spec.allowLocalhostRedirect"),
    (OAuth2, {"secretKeyAliases": {"clientId": ["a b"]}}, "each of spec.secretKeyAliases is"),
    (OAuth2, {"secretKeyAliases": {"clientId": ["CLIENT_ID"]}}, "secretKeyAliases cannot hold"),
    (OAuth2, {"secretKeyAliases": {"clientId": ["a"], "clientSecret": ["a"]}}, "Aliases has a key"),
]
FINE = [
    (Kanidm, servers(PRIMARY | {"replicas": 2}, {"role": "read_only_replica"}, **BACKUP)),
    (Kanidm, servers(nodes=[REFRESH, {"type": "allow-pull"}])),
    (Kanidm, {"storage": {"emptyDir": {}}}),
    (Group, {"members": [], "mail": ["a@example.com", "a@example.org"]}),
    (Group, {"members": [f"person-{n}@idm.example.com" for n in range(10_000)]}),
    (Service, {"apiTokens": [{"label": "a"}, {"label": "b"}, {"label": "c", "secretName": "c.d"}]}),
    (OAuth2, {"public": True, "allowLocalhostRedirect": True}),
    (OAuth2, {"scopeMap": scopes(*((f"group-{n}", "openid", "email") for n in range(256)))}),
    (OAuth2, claim(("a", "x"), ("b", "x", "y"))),
]
FIXED = [
    (Kanidm, {"domain": "other.example.com"}, "domain"),
    *((kind, {"kanidmRef": {"namespace": "b"}}, "kanidmRef") for kind in (Person, Group)),
    *((kind, {"kanidmRef": {"name": "b"}}, "kanidmRef") for kind in (OAuth2, Service)),
    *((kind, {"kanidmName": "b"}, "kanidmName") for kind in (Person, Group, OAuth2, Service)),
    (OAuth2, {"public": True}, "public"),
    (Restore, {"targetRef": {"uid": "b"}}, "targetRef"),
    (Restore, {"source": {"local": {"fileName": "b"}}}, "source"),
    (Restore, {"restoreImage": "kanidm/server:1.10.6"}, "restoreImage"),
]


class Judge:
    def __init__(self, client, namespace):
        self.client, self.namespace = client, namespace

    def path(self, kind):
        return f"/apis/kaniop.rs/v1beta1/namespaces/{self.namespace}/{kind.kind_info.plural}"

    async def refusal(self, kind, spec, name="it", *, keep=False):
        body = {"apiVersion": "kaniop.rs/v1beta1", "kind": kind.__name__}
        body |= {"metadata": {"name": name}, "spec": merge_patch(GOOD[kind], spec)}
        dry = "" if keep else "?dryRun=All"
        try:
            await self.client.request("POST", self.path(kind) + dry, body=body)
        except ApiError as error:
            return str(error)
        return ""

    def refusal_of_edit(self, kubectl, kind, spec):
        what = kind.kind_info.resource, "it", f"--namespace={self.namespace}", "--type=merge"
        return kubectl("patch", *what, "--patch", json.dumps({"spec": spec}), check=False).stderr


@pytest.fixture(scope="module", autouse=True)
def policed(sandbox):
    install(sandbox, *RESOURCES)
    apply(sandbox, *policies())
    yield
    sandbox.kubectl("delete", "--filename=-", input="\n".join(map(json.dumps, policies())))


@pytest.fixture(scope="module")
def shared_namespace(sandbox):
    sandbox.kubectl("create", "namespace", "kanidm-validation")
    return "kanidm-validation"


@pytest.fixture
async def judge(client, shared_namespace):
    made = Judge(client, shared_namespace)
    await eventually(lambda: made.refusal(OAuth2, {"allowLocalhostRedirect": True}))  # the last
    return made


@pytest.mark.parametrize(("kind", "spec", "words"), BAD, ids=[words for *_, words in BAD])
async def test_a_bad_manifest_is_refused_with_the_name_of_the_field(judge, kind, spec, words):
    assert words in await judge.refusal(kind, spec)


@pytest.mark.parametrize("name", ["a.b", "a" * 49])
async def test_a_kanidms_name_must_fit_its_services(judge, name):
    assert "metadata.name is at most 48" in await judge.refusal(Kanidm, {}, name)


async def test_good_manifests_pass_even_when_large(judge):
    for kind, spec in (*((kind, {}) for kind in GOOD), *FINE):
        assert await judge.refusal(kind, spec) == ""


async def test_the_examples_pass(judge, kubectl):
    said = kubectl("create", "--dry-run=server", "--validate=strict", f"--filename={EXAMPLES}")
    assert len(said.stdout.splitlines()) == len(RESOURCES)


async def test_entries_are_the_same_only_if_their_text_is(judge):
    """The check goes through a URL, in which these characters mean something."""
    chance = random.Random(0)
    pieces = [*"aA%&;+#=?/ k\t\né", "%41", "%26", "&k"]
    refused = 0
    for _ in range(150):
        mail = ["".join(chance.choices(pieces, k=chance.randint(1, 2))) for _ in range(6)]
        said = await judge.refusal(Group, {"mail": mail})
        twice = len({each.lower() for each in mail}) < len(mail)
        assert ("spec.mail has an entry twice" in said) if twice else not said, (mail, said)
        refused += twice
    assert 10 < refused < 140


@pytest.mark.parametrize(("kind", "change", "field"), FIXED)
async def test_some_fields_cannot_be_changed(judge, namespace, kubectl, kind, change, field):
    judge.namespace = namespace
    assert not await judge.refusal(kind, {}, keep=True)
    assert f"{field} cannot be changed" in judge.refusal_of_edit(kubectl, kind, change)


async def test_policies_judge_edits_too(judge, namespace, kubectl):
    judge.namespace = namespace
    assert not await judge.refusal(Group, {}, keep=True)
    assert "spec.mail has an entry twice" in judge.refusal_of_edit(kubectl, Group, TWO_MAILS)
