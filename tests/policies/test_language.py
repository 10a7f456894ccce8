"""What `check` refuses in a policy, with no cluster."""

import json

import pytest

from tests.policies.lab import UNIQUE_HOSTS, policy

FOUND = ' RETURN "x" AS message'


@pytest.fixture
def check(cli):
    def run(**spec):
        rule = policy(**{"resourceKind": "ingresses"} | spec)
        return cli("check", "-", stdin=json.dumps(rule))

    return run


@pytest.mark.parametrize(
    "spec",
    [
        {"validate": UNIQUE_HOSTS, "enforcement": "Deny", "failurePolicy": "Ignore"},
        {"validate": 'WITH self WHERE oldSelf IS NULL AND "a" IN request.groups' + FOUND},
        {"mutate": "MATCH (s:Service) SET self.metadata.labels[s.name] = 'x' REMOVE self.spec.tls"},
        {"reconcile": "MATCH (request:Pod), (oldSelf:Service) RETURN request.name, oldSelf.name"},
    ],
)
def test_it_accepts(check, spec):
    ran = check(**spec)
    assert ran.code == 0, ran.err


@pytest.mark.parametrize(
    ("field", "text", "said"),
    [
        ("validate", "RETURN self.name", "needs a column named message"),
        ("validate", "DELETE self", "validate only reads"),
        ("validate", 'SET self.metadata.labels.a = "b"' + FOUND, "validate only reads"),
        ("validate", FOUND + ', "grave" AS severity', "a severity is one of"),
        ("validate", "WAIT UNTIL ready(self)" + FOUND, "cannot wait"),
        ("validate", "RETURN randomToken(8) AS message", "another answer"),
        ("mutate", "DELETE self", "only SET and REMOVE"),
        ("mutate", 'CREATE (:ConfigMap {name: "a"})', "only SET and REMOVE"),
        ("mutate", 'MATCH (s:Service) SET s.metadata.labels.a = "b"', "only SET and REMOVE"),
        ("mutate", 'SET oldSelf.metadata.labels.a = "b"', "only SET and REMOVE"),
        ("mutate", 'SET self.metadata.labels.a = "b"' + FOUND, "mutate returns nothing"),
        ("reconcile", "RETURN request.user", "unknown variable request"),
    ],
)
def test_it_refuses(check, field, text, said):
    ran = check(**{field: text})
    assert ran.code == 1 and said in ran.err, ran.err
