import random

import pytest

from kubewright.cli.shell.macros import BUILT_IN, Macro, expand_call, read_macros
from kubewright.engine.compile.compiler import parse
from kubewright.model.errors import KubewrightError
from tests.support import apply, wait_for

WORLD = """\
{apiVersion: v1, kind: Node, metadata: {name: NAME}, spec: {unschedulable: true}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: NAME}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /x},
       storageClassName: NAME}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: disk}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: used}}
---
{apiVersion: v1, kind: Secret, metadata: {name: used}}
---
apiVersion: v1
kind: Pod
metadata: {name: user}
spec:
  containers:
  - name: a
    image: a
    resources: {requests: {cpu: 250m}}
    envFrom: [{configMapRef: {name: used}}, {secretRef: {name: used}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec:
  suspend: true
  completions: 3
  template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: yearly}
spec:
  schedule: 0 0 1 1 *
  suspend: true
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}
---
apiVersion: v1
kind: Event
metadata: {name: alarm}
type: Warning
reason: Smoke
involvedObject: {kind: Pod, name: user, namespace: NAME}
"""


def test_every_built_in_macro_works_on_a_real_cluster(
    cli, sandbox, kubectl, namespace, use_contexts, request
):
    use_contexts(here=namespace)
    apply(sandbox, WORLD.replace("NAME", namespace), namespace=namespace)
    request.addfinalizer(lambda: kubectl("delete", "node,pv", namespace, "--wait=false"))
    called = set()

    def call(line):
        called.add(line.split()[0][1:])
        ran = cli("shell", stdin=line)
        assert ran.code == 0, ran.err
        return ran.json if ran.out else None

    def expect(line, key, name, **columns):
        (entry,) = [each for each in call(line)[key] if each["name"] == name]
        assert {column: entry[column] for column in columns} == columns

    for name in ("web", "idle"):
        call(f":createdeploy {name} nginx:1.10")
    call(":scale deployment web 2")
    expect(":expose idle", "services", "idle", Type="ClusterIP")
    route = {"Host": "shop.example", "Path": "/"}
    expect(":exposepublic web shop.example", "ingresses", "web", Service="web", **route)
    expect(":geting", "ingresses", "web", Service="web", **route)
    expect(":getdeploy", "deployments", "web", DesiredReplicas=2)
    expect(":getsvc", "services", "web", Ports=[{"port": 80, "protocol": "TCP", "targetPort": 80}])
    expect(":getpo", "pods", "user", Status="Pending", Node=None)
    expect(":podmon", "pods", "user", RequestedCPU="250m", Namespace=namespace)
    expect(":getns", "namespaces", namespace, Status="Active")
    expect(":getno", "nodes", namespace, Unschedulable=True)
    expect(":getpv", "persistentVolumes", namespace, Capacity="1Gi")
    expect(":getpvc", "persistentVolumeClaims", "disk", Capacity="2Gi")
    expect(":getjob", "jobs", "once", Completions=3)
    expect(":getcronjob", "cronJobs", "yearly", Schedule="0 0 1 1 *", Suspended=True)
    expect(":getevent", "events", "alarm", Reason="Smoke", Name="user")
    expect(":getcm", "configMaps", "used", Namespace=namespace)
    expect(":getsecret", "pods", "user", UsedIn="user")
    expect(":deployexposure web", "ingresses", "web", IngressBackend="web")
    expect(":deployexposure idle", "services", "idle", Service="idle")
    pod = wait_for(lambda: call(":deployexposure web")["pods"])[0]["name"]
    running = '--patch={"status": {"phase": "Running"}}'
    kubectl("patch", "pod", pod, "-n", namespace, "--subresource=status", running)
    assert call(":countreplica")["aggregate"] == {"TotalDesired": 3, "TotalAvailable": 1}
    assert called == set(read_macros(BUILT_IN))


def expand(body, arguments):
    return expand_call(f":m {arguments}", {"m": Macro("m", ["a"], "", body)})


@pytest.mark.parametrize(
    ("body", "argument", "expected"),
    [
        ('RETURN "<$a> $ab"', """'x" \\'""", 'RETURN "<x\\" \\\\> $ab"'),
        ("RETURN '$a'", '"it\'s"', "RETURN 'it\\'s'"),
        ("RETURN $a", "3;", "RETURN  3"),
        ("RETURN $a", '"3"', 'RETURN "3"'),
        ("RETURN $a", "1.10", 'RETURN "1.10"'),
        ("RETURN $a", "null", 'RETURN "null"'),
        ("RETURN {$a: $a} // $a", "x", 'RETURN {"x": "x"} // $a'),
        ("MATCH (x:$a)", "jobs.batch", "MATCH (x:jobs.batch)"),
        ("RETURN x.$a", "a.io/b", "RETURN x.a\\.io/b"),
        ("RETURN 1 AS $a", "total", "RETURN 1 AS total"),
    ],
)
def test_an_argument_becomes_one_value_or_one_name(body, argument, expected):
    assert expand(body, argument) == expected


@pytest.mark.parametrize(
    "body",
    [
        'MATCH (p:Pod {name: "$a"}) DELETE p',
        "MATCH (p:Pod {name: 'x\\\\$a'}) DELETE p",
        "MATCH (p:Pod {$a: $a}) WHERE p.x = $a DELETE p /* $a */",
        "MATCH (p:$a) DELETE p",
        "MATCH (p:Pod) SET p.metadata.labels.$a = 1, p.data.`$a` = 2",
    ],
)
def test_no_argument_changes_the_structure_of_a_query(body):
    def structure(argument):
        statements = parse(expand(body, argument))
        return [type(node) for statement in statements for node in statement.tree.walk()]

    pieces = [*"\"'\\`;,.-/*(){}:$ x1", " OR true", "*/", "//", " DELETE p", "$a"]
    rng, expected, accepted = random.Random(4), structure("x"), 0
    for _ in range(300):
        text = "x" + "".join(rng.choices(pieces, k=rng.randint(1, 4)))
        try:
            found = structure(rng.choice(["{}", '"{}"', "'{}'"]).format(text))
        except KubewrightError:
            continue
        accepted += 1
        assert found == expected, text
    assert accepted > 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (":scale deploy web", "usage: :scale kind name count"),
        (":getpods", "did you mean :getpo?"),
        (':expose "web', "must end with its quote"),
        (':expose ""', "may not be empty"),
        (":scale 'Pod) DELETE x //' web 1", "kind stands for a name"),
    ],
)
def test_a_bad_call_says_what_is_wrong(cli, shop, call, message):
    ran = cli("shell", "--from", shop, stdin=call)
    assert ran.code == 2 and message in ran.err


MINE = """\
// my macros
:Greet who  // says hello to somebody
// the query
RETURN "hello, $who" // a comment; it ends here
  AS greeting;

:getpo
RETURN "mine" AS greeting;
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_users_macros_load_and_built_in_ones_win(cli, shop, user_folder, encoding):
    (user_folder / "macros").write_text(MINE, encoding, newline="\r\n")
    ran = cli("shell", "--from", shop, "-o", "csv", stdin=":greet 'you all'\n:getpo\n\\lm")
    assert ran.out.startswith('greeting\n"hello, you all"\npods.metadata.name,Status')
    assert "says hello to somebody" in ran.out


@pytest.mark.parametrize("content", ["\n\nRETURN 1;", ":a\nRETURN 1;\n:A", "\n\n:a b, c"])
def test_a_broken_macro_file_is_named_by_line_and_the_shell_goes_on(
    cli, shop, user_folder, content
):
    (user_folder / "macros").write_text(content)
    ran = cli("shell", "--from", shop, stdin=":getpo")
    assert ran.json == {"pods": []} and "macros:3: " in ran.err
