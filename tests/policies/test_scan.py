"""`kubewright scan`, over files and over a cluster."""

import json
from xml.etree import ElementTree

import pytest
import yaml

from tests.cli.conftest import SHOP
from tests.operators.dynamic.lab import workload
from tests.policies.lab import NO_BAD_KEYS, NO_LATEST, configmap, policy
from tests.support import apply

LATEST = {"resourceKind": "pods", "validate": NO_LATEST}


@pytest.fixture
def scan(cli, tmp_path, monkeypatch):
    """Over shop.yaml, by a policy of each of these specs."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, shop=SHOP):
        specs = [each for each in arguments if isinstance(each, dict)]
        policies = [policy(f"p{n}", **spec) for n, spec in enumerate(specs)]
        (tmp_path / "rules.yaml").write_text(yaml.safe_dump_all(policies))
        (tmp_path / "shop.yaml").write_bytes(shop.encode())
        flags = [each for each in arguments if isinstance(each, str)]
        return cli("scan", "-f", "rules.yaml", "--from", "shop.yaml", *flags)

    return run


def findings(ran, *keys):
    found = json.loads(ran.out)["findings"]
    return [tuple(each[key] for key in keys) for each in found] if keys else found


def test_a_finding_has_its_object_file_and_line(scan):
    unused = 'MATCH (self) WHERE NOT (self)--(:Deployment) RETURN "unused" AS message, 1 AS n'
    specs = [LATEST, {"resourceKind": "cm", "validate": unused, "severity": "low"}]
    common = {"namespace": "default", "result": "fail", "file": "shop.yaml"}
    assert findings(scan(*specs, "--format=json")) == [
        common
        | {"rule": "p0", "kind": "Deployment", "name": "web", "message": "web runs web:latest"}
        | {"severity": "medium", "line": 1, "path": "spec.template.spec.containers"},
        common
        | {"rule": "p1", "kind": "ConfigMap", "name": "settings", "message": "unused"}
        | {"severity": "low", "line": 20, "properties": {"n": "1"}},
    ]
    table = scan(*specs)
    assert table.out.split("\n")[2].split() == [
        *("fail", "low", "p1", "ConfigMap", "default/settings", "unused", "shop.yaml:20")
    ]
    assert "2 policies: 2 failed, 0 exempt, 0 with no verdict, 0 passed" in table.err


def test_files_as_people_save_them_give_the_same_findings(scan):
    clean = findings(scan(LATEST, "-ojson"))
    assert findings(scan(LATEST, "-oJSON", shop="\ufeff" + SHOP.replace("\n", "\r\n"))) == clean
    (moved,) = findings(scan(LATEST, "-ojson", shop=f"# a comment\n---\n---\n{SHOP}---\n"))
    assert [moved] == [clean[0] | {"line": 4}]


@pytest.mark.parametrize(
    ("spec", "flags", "code"),
    [
        ({}, (), 0),
        ({"enforcement": "Warn"}, (), 0),
        ({"enforcement": "Deny"}, (), 1),
        ({"enforcement": "Deny", "dryRun": True}, (), 0),
        ({"enforcement": "Deny", "suspend": True}, (), 0),
        ({"enforcement": "Deny", "namespace": "other"}, (), 0),
        ({"enforcement": "Deny", "severity": "low"}, ("--fail-on=critical",), 1),
        ({"severity": "info"}, ("--fail-on=any",), 1),
        ({}, ("--fail-on=Medium",), 1),
        ({}, ("--fail-on=high",), 0),
        ({"enforcement": "Deny", "exemptions": [{"name": "web"}]}, ("--fail-on=any",), 0),
        ({"validate": 'WITH 1 / 0 AS n RETURN "x" AS message, n'}, (), 2),
        ({"validate": "RETURN"}, (), 2),
        ({"resourceKind": "deploymnets"}, (), 2),
        ({"enforcement": "Refuse"}, (), 2),
    ],
)
def test_the_exit_status(scan, spec, flags, code):
    assert scan(LATEST | spec, *flags).code == code


def test_a_policy_that_does_not_compile_stops_no_other(scan):
    ran = scan(LATEST | {"validate": "RETURN self.name"}, LATEST, "-ojson")
    assert (ran.code, findings(ran, "rule")) == (2, [("p1",)])
    assert "rules.yaml:1" in ran.err and "AS message" in ran.err


def test_an_exempt_finding_is_listed_until_its_exemption_ends(scan):
    for until, result in (("2999-01-01T00:00:00Z", "skip"), ("2001-01-01T00:00:00Z", "fail")):
        exempt = {"exemptions": [{"name": "web", "until": until, "reason": "old"}]}
        assert findings(scan(LATEST | exempt, "-ojson"), "result") == [(result,)]


def test_mutate_comes_first_and_so_do_the_servers_defaults(scan):
    told = 'RETURN self.data.colour + " " + coalesce(self.data.size, "-") AS message'
    sized = {"resourceKind": "cm", "mutate": 'SET self.data.size = "big"'}
    pulls = 'RETURN containers(self)[0].imagePullPolicy + " " + self.metadata.labels.a AS message'
    specs = [{"resourceKind": "cm", "validate": told}, {"resourceKind": "po", "validate": pulls}]
    specs.append({"resourceKind": "pods", "mutate": 'SET self.metadata.labels.a = "b"'})
    assert findings(scan(*specs, sized, "-ojson"), "message") == [("Always b",), ("red big",)]
    assert findings(scan(*specs, sized | {"dryRun": True}, "-ojson"), "message")[1] == ("red -",)


def test_a_statement_about_the_write_is_left_to_admission(scan):
    validate = 'RETURN request.user AS message; RETURN "state" AS message'
    ran = scan({"resourceKind": "cm", "validate": validate}, "-ojson")
    assert findings(ran, "message") == [("state",)]


@pytest.mark.parametrize("form", ["table", "json", "sarif", "junit"])
def test_no_format_shows_a_secrets_value_or_a_control_character(scan, form):
    leak = 'RETURN "it is " + self.data.password AS message, self.data AS all'
    odd = 'RETURN "\\u001b[31m<a>&\\n" AS message'
    specs = [{"resourceKind": "secrets", "validate": each} for each in (leak, odd)]
    ran = scan(*specs, f"-o{form}", "--no-color")
    assert "it is (hidden)" in ran.out
    for unwanted in ("hunter2", "aHVudGVyMg", "\x1b"):
        assert unwanted not in ran.out + ran.err


@pytest.mark.parametrize(
    "validate",
    [
        "UNWIND [self.data.password] AS x RETURN x AS message",
        "UNWIND [self.data] AS x UNWIND [x.password] AS y RETURN y AS message",
        "UNWIND [1] AS x WITH self.data.password AS x RETURN x AS message",
        "UNWIND [1] AS x WITH 1 AS n UNWIND [self.data.password] AS x RETURN x AS message",
        "UNWIND [1] AS x WITH 1 AS n MATCH (x:Secret) RETURN x.data.password AS message",
        "UNWIND [1] AS x RETURN [x IN [self.data] | x.password] AS message",
    ],
)
def test_nor_does_a_secrets_value_come_through_an_unwind(scan, validate):
    ran = scan({"resourceKind": "secrets", "validate": validate}, "-ojson")
    assert findings(ran, "message") == [("(hidden)",)]


def test_objects_that_differ_only_in_name_each_get_their_own_findings(scan):
    twins = "\n".join(
        json.dumps({"apiVersion": "v1", "kind": "ConfigMap"} | configmap(n)) for n in "ab"
    )
    for named in ("self.name", "id(self)", "toString(self)", "[x IN [self] | x.metadata.name]"):
        spec = {"resourceKind": "cm", "validate": f"RETURN {named} AS message"}
        assert len(set(findings(scan(spec, "-ojson", shop=twins), "message"))) == 2, named


def test_junit_has_a_case_for_each_object(scan):
    clean = {"resourceKind": "cm", "validate": NO_BAD_KEYS}
    broken = {"resourceKind": "cm", "validate": "RETURN 1 / 0 AS message"}
    ran = scan(LATEST, clean, broken, LATEST | {"exemptions": [{"name": "web"}]}, "-ojunit")
    root = ElementTree.fromstring(ran.out)
    counts = {"tests": "4", "failures": "1", "errors": "1", "skipped": "1"}
    assert root.attrib == counts | {"name": "kubewright"}
    cases = [(case.get("name"), [each.tag for each in case]) for case in root.iter("testcase")]
    web, settings = "Deployment default/web", "ConfigMap default/settings"
    assert cases == [(web, ["failure"]), (settings, []), (settings, ["error"]), (web, ["skipped"])]


def test_with_no_file_it_takes_the_policies_among_the_manifests_or_the_librarys(cli, shop):
    ran = cli("scan", "--from", shop)
    assert ran.code == 0 and "default set" in ran.err and "unpinned-image" in ran.out
    both = f"{SHOP}---\n{json.dumps(policy(**LATEST, enforcement='Deny'))}"
    ran = cli("scan", "--from", "-", stdin=both)
    assert ran.code == 1 and "Using the policies in these files" in ran.err


async def test_it_scans_a_cluster_by_its_own_policies_and_writes_nothing(lab):
    await lab.stop()
    await lab.create("cm", configmap("a", "bad"))
    await lab.create("deploy", workload("web", 2, containers=[{"name": "c", "image": "a:latest"}]))
    here = {"namespace": lab.namespace}
    keys = policy("keys", resourceKind="cm", validate=NO_BAD_KEYS, enforcement="Deny", **here)
    apply(lab.sandbox, keys, policy("latest", **LATEST, **here), namespace=lab.namespace)
    lab.sandbox.kubectl("create", "clusterrole", lab.namespace, "--verb=get,list", "--resource=*.*")
    role = f"--clusterrole={lab.namespace}"
    lab.sandbox.kubectl("create", "clusterrolebinding", lab.namespace, role, "--user=reader")
    ran = await lab.program("scan", "-ojson", user="reader")
    assert ran.returncode == 1 and "Using the policies in the cluster" in ran.stderr
    found = [(f["rule"], f["name"], f["file"]) for f in json.loads(ran.stdout)["findings"]]
    assert found == [("keys", "a", None), ("latest", "web", None)]

    ran = await lab.program("scan", "-f-", stdin=json.dumps(keys), user="nobody")
    assert ran.returncode == 2 and "forbidden" in ran.stdout
