"""`can()` against the API server's own answer."""

import itertools
import json
import random

import pytest

from kubewright.language.syntax.source import QueryError
from tests.engine.helpers import live
from tests.harness.offline import ask, checked_files, obj, run
from tests.support import apply, eventually

RBAC = "rbac.authorization.k8s.io"
VERBS = ["get", "list", "delete", "*"]
RESOURCES = {"pods": "", "pods/log": "", "secrets": "", "deployments/scale": "apps"}
RESOURCES |= {"deployments": "apps", "widgets": "acme.io", "*": "*"}
URLS = ["/shop", "/shop/cart", "/shopping"]
ASK = """UNWIND $questions AS q
    RETURN CASE WHEN q.namespace = "" THEN can(q.subject, q.verb, q.resource)
           ELSE can(q.subject, q.verb, q.resource, q.namespace) END"""


def rbac(kind, place, labels=None, **fields):
    return obj(kind, place, labels, **fields) | {"apiVersion": f"{RBAC}/v1"}


def random_setup(rng, spaces):
    """Its names begin with its first namespace's, so that it concerns no other test."""
    own = spaces[0]

    def some(choices):
        return rng.sample(choices, rng.choice([1, 2]))

    def rule(cluster_wide):
        if cluster_wide and rng.random() < 0.2:
            return {
                "verbs": some(VERBS),
                "nonResourceURLs": some([*URLS, "/shop*", "/shop/*", "*"]),
            }
        made = {"verbs": some(VERBS), "apiGroups": some(["", "", "apps", "acme.io", "*"])}
        made["resources"] = some([*RESOURCES, "*/scale", "pods/*"])
        return made | ({"resourceNames": some(["a", "b", "*"])} if rng.random() < 0.3 else {})

    def subject(home):
        kind = rng.choice(["User", "Group", "ServiceAccount"])
        if kind == "ServiceAccount":
            place = {} if home and rng.random() < 0.4 else {"namespace": rng.choice(spaces)}
            return {"kind": kind, "name": rng.choice("xy"), **place}
        implied = f"system:serviceaccount{'s' * (kind == 'Group')}:{rng.choice(spaces)}"
        names = [f"{own}-x", f"{own}-y", implied + ":x" * (kind == "User")]
        return {"kind": kind, "name": rng.choice(names)}

    def binding(home, n):
        kind = rng.choice(["Role", "ClusterRole"]) if home else "ClusterRole"
        role = {"kind": kind, "name": f"{own}-{rng.randrange(7)}"}
        subjects = [subject(home) for _ in range(rng.choice([1, 2]))]
        kind, place = (
            ("RoleBinding", f"{home}/{n}") if home else ("ClusterRoleBinding", f"{own}-{n}")
        )
        return rbac(kind, place, roleRef=role, subjects=subjects)

    def rules(cluster_wide):
        return [rule(cluster_wide) for _ in range(rng.choice([2, 3]))]

    def aggregating(part):
        return {"clusterRoleSelectors": [{"matchLabels": {own: part}}]}

    return [
        *(
            rbac("Role", f"{home}/{own}-{n}", rules=rules(False))
            for home in spaces
            for n in range(5)
        ),
        *(
            rbac("ClusterRole", f"{own}-{n}", {own: "aabc"[n] + "0"}, rules=rules(True))
            for n in range(4)
        ),
        rbac("ClusterRole", f"{own}-4", {own: "b0"}, aggregationRule=aggregating("a0")),
        rbac("ClusterRole", f"{own}-5", aggregationRule=aggregating("b0")),
        *(binding(home, n) for home in (*spaces, "") for n in range(7 if home else 4)),
    ]


def random_question(rng, spaces):
    """For `can()`, and the same as a SubjectAccessReview's spec."""
    own, home, letter = spaces[0], rng.choice(spaces), rng.choice("xy")
    accounts = ["system:serviceaccounts", f"system:serviceaccounts:{home}"]
    user, group = f"{own}-{letter}", f"{own}-{rng.choice('xy')}"
    account = f"system:serviceaccount:{home}:{letter}"
    subject, user, groups = rng.choice(
        [
            (user, user, []),
            ({"user": user, "groups": [group]}, user, [group]),
            ({"kind": "Group", "name": group}, "anyone", [group]),
            ({"kind": "ServiceAccount", "name": letter, "namespace": home}, account, accounts),
            (account, account, accounts),
        ]
    )
    verb, namespace = rng.choice(VERBS), rng.choice([*spaces, *spaces, ""])
    spec = {"user": user, "groups": [*groups, "system:authenticated"]}
    question = {"subject": subject, "verb": verb, "namespace": namespace}
    if rng.random() < 0.15:
        url = rng.choice(URLS)
        return question | {"resource": url}, spec | {
            "nonResourceAttributes": {"verb": verb, "path": url}
        }
    written, name = rng.choice(list(RESOURCES)), rng.choice(["", "a", "b"])
    (resource, slash, below), group = written.partition("/"), RESOURCES[written]
    spelling = resource + f".{group}" * (group not in ("", "*")) + slash + below
    asked = {"verb": verb, "group": group, "resource": resource, "subresource": below}
    return (
        question | {"resource": {"resource": spelling, "name": name} if name else spelling},
        spec | {"resourceAttributes": asked | {"name": name, "namespace": namespace}},
    )


@pytest.mark.parametrize("seed", range(4))
async def test_it_agrees_with_subject_access_reviews_live_and_offline(sandbox, client, seed):
    rng, spaces = random.Random(seed), [sandbox.new_namespace() for _ in range(2)]
    setup = random_setup(rng, spaces)
    apply(sandbox, *setup)
    questions, specs = zip(*(random_question(rng, spaces) for _ in range(250)), strict=True)
    parameters = {"questions": json.loads(json.dumps(questions))}
    offline = (await ask(setup, ASK, read=checked_files, parameters=parameters)).rows

    async def reviewed(spec):
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return [(await client.request("POST", path, body={"spec": spec}))["status"]["allowed"]]

    async def agrees():
        """The server's authorizer and its aggregation both follow a moment later."""
        for question, spec, answer in zip(questions, specs, offline, strict=True):
            assert await reviewed(spec) == answer, question
        return True

    await eventually(agrees, timeout=60)
    assert (await run(live(client), ASK, spaces[0], parameters=parameters)).rows == offline
    assert 20 < sum(itertools.chain(*offline)) < 230


def bound_to(role, name):
    subjects = [{"kind": "ServiceAccount", "name": name}]
    return rbac(
        "RoleBinding", name, roleRef={"kind": "ClusterRole", "name": role}, subjects=subjects
    )


async def test_files_lack_the_default_roles():
    objects = [obj("ServiceAccount", name) for name in "abc"] + [obj("Secret", "s")]
    objects += [bound_to("cluster-admin", "a"), bound_to("edit", "b"), bound_to("missing", "c")]
    text = 'MATCH (a:sa), (s:Secret) RETURN can(a, "get", s), can(a, "get", "secrets")'
    rows = (await ask(objects, text, read=checked_files)).rows
    assert rows == [[True, False], [None, False], [False, False]]
    masters = 'RETURN can({kind: "Group", name: "system:masters"}, "get", "nodes")'
    assert (await ask([], masters)).rows == [[True]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('"a", "get", "secrts"', 'there is no resource "secrts"'),
        ('"a", "delte", "pods"', "did you mean delete?"),
        ('"a", "GET", "pods"', "did you mean get?"),
        ('{kind: "ServiceAccount", name: "a"}, "get", "pods"', "a subject is"),
        ('"a", "get", 1', "a resource is"),
    ],
)
async def test_a_question_that_could_only_be_refused_is_an_error(arguments, message):
    with pytest.raises(QueryError) as raised:
        await ask([], f"RETURN can({arguments})")
    assert message in raised.value.message
