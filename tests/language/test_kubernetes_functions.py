"""The functions that know Kubernetes' objects, and the text that those hold."""

import base64
import json
from datetime import UTC, datetime
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding

from kubewright.language.syntax.source import QueryError
from kubewright.language.values.times import StatementTime, Time
from tests.harness.offline import ask, checked_files, obj
from tests.language.test_expressions import NOW, table, value

DIGEST = "sha256:" + "ab" * 32


@table(r"""
[semver("1.9") < semver("1.25"), semver("v1.25.0") = "1.25"] ==> [true,true]
semver("22.04") > "9" ==> true
[semver("1.0.0-rc.2") < "1.0.0-rc.10", semver("1.0.0-rc.1") < "1"] ==> [true,true]
[semver("1.0.0+a") = "1.0.0+b", semver("2") IN ["1", "2.0"], semver(null)] ==> [true,true,null]
[semver("v1.2-alpine"), semver("1.2-alpine").minor] ==> ["1.2.0-alpine",2]
["10.1.2.3" IN cidr("10.0.0.0/8"), "11.0.0.1" IN cidr("10.0.0.0/8")] ==> [true,false]
["10.1.0.0/16" IN cidr("10.0.0.0/8"), cidr("0.0.0.0/0") IN cidr("10.0.0.0/8")] ==> [true,false]
["fd00::1" IN cidr("fd00::/64"), "fd00::1" IN cidr("0.0.0.0/0")] ==> [true,false]
["None" IN cidr("10.0.0.0/8"), x.none IN cidr("10.0.0.0/8")] ==> [null,null]
[a IN ["10.0.0.1", "::1", "1.1.1.1"] | a IN [cidr("10.0.0.0/8"), cidr("::1")]] ==> [true,true,false]
[cidr("10.1.2.3/8"), cidr("10.0.0.0/8").prefixLength] ==> ["10.0.0.0/8",8]
[fromJson('{"a": [1, 2.5, null]}'), fromJson('"a"')] ==> [{"a":[1,2.5,null]},"a"]
[toJson({b: "é", a: quantity("1Gi")}), toJson("a")] ==> ["{\"a\":\"1Gi\",\"b\":\"é\"}","\"a\""]
fromYaml("\uFEFF---\r\na: yes # note\r\nb: [010, '1']\r\n---\r\n") ==> {"a":true,"b":[8,"1"]}
[fromYaml("# nothing"), fromJson("\uFEFF[1]\r\n")] ==> [null,[1]]
[toYaml({b: ["y", 1], a: {}}), fromYaml(toYaml(x)) = x] ==> ["a: {}\nb:\n- \"y\"\n- 1\n",true]
regexCapture("web-12", "(\w+)-(\d+)(x)?") ==> ["web-12","web","12",null]
regexCapture("a", "b") ==> null
regexReplace("a-1 b-2", "(\w)-(\d)", "$2${1}0$$\1") ==> "1a0$\\1 2b0$\\1"
[regexReplace("é.é", "\.", ""), regexReplace("ab", "", "-")] ==> ["éé","-a-b-"]
[selects({app: "a"}, {app: "a", b: "c"}), selects({app: "a"}, null)] ==> [true,false]
selects({}, null) ==> true
[selects(null, {}), selects({matchLabels: {a: "1"}}, {a: "2"})] ==> [null,false]
selects({matchExpressions: [{key: "a", operator: "NotIn", values: ["b"]}]}, null) ==> true
[age(x.made), age(x.made) > "5d", age(x.made) > duration("6d")] ==> ["P5DT23H30M",true,false]
""")
def test_an_expression_has_its_value(text, expected):
    assert json.dumps(value(text)) == json.dumps(json.loads(expected))


@pytest.mark.parametrize(
    ("written", "registry", "repository", "tag", "digest"),
    [
        ("nginx", "docker.io", "library/nginx", "latest", None),
        ("team/app:1.2", "docker.io", "team/app", "1.2", None),
        ("index.docker.io/nginx:5000", "docker.io", "library/nginx", "5000", None),
        ("localhost/app", "localhost", "app", "latest", None),
        ("localhost:5000", "docker.io", "library/localhost", "5000", None),
        ("host:5000/a/b__c", "host:5000", "a/b__c", "latest", None),
        ("[::1]:5000/a", "[::1]:5000", "a", "latest", None),
        (f"example.com/a@{DIGEST}", "example.com", "a", None, DIGEST),
        (f"example.com/a:v1@{DIGEST}", "example.com", "a", "v1", DIGEST),
    ],
)
def test_an_image_is_completed_as_a_runtime_does(written, registry, repository, tag, digest):
    found = value(f'image("{written}")')
    assert list(found.values())[:4] == [registry, repository, tag, digest]
    assert value(f'image("{found["reference"]}")') == found


@table(r"""
semver("latest") ==> a version looks like
semver("1.2.3.4") ==> a version looks like
semver("1.30") > 1.4 ==> compares with one in quotes
semver("1.30") > "1.x" ==> compares with one in quotes
semver(1.30) ==> needs a string
cidr("10.0.0.0/33") ==> a CIDR looks like
image("Nginx") ==> an image looks like
image("a:b:c") ==> an image looks like
image("") ==> an image looks like
fromJson("{a: 1}") ==> needs valid JSON
fromJson("NaN") ==> needs valid JSON
fromJson(join([i IN range(1, 99999) | "["], "")) ==> needs valid JSON
fromYaml("a: [") ==> needs valid YAML
fromYaml("a: 1\n---\nb: 2") ==> needs one document
regexReplace("a", "a", "$1") ==> has no group 1
regexCapture("a", join([i IN range(1, 33) | "(a)"], "")) ==> at most 32 groups
regexReplace(join(range(1, 9999), ""), "", join(range(1, 9999), "")) ==> at most 16,777,216
selects({matchExpressions: [{operator: "Is"}]}, {}) ==> selects() needs
selects({matchLabel: {a: "b"}}, {}) ==> selects() needs
age("yesterday") ==> needs an object or a time
""")
def test_text_that_does_not_parse_is_an_error(text, expected):
    with pytest.raises(QueryError) as raised:
        value(text)
    assert expected in raised.value.message


def test_an_age_wakes_the_clock_when_a_comparison_flips():
    clock = StatementTime(NOW)
    assert value('age(x.made) > duration("6d")', clock) is False
    assert clock.wake_at == Time.parse("2030-01-07T00:00:01Z").seconds


def pem(not_after):
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=shop")
    names = [x509.DNSName("shop.example.com"), x509.IPAddress(ip_address("10.0.0.1"))]
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, datetime(2020, 1, 1, tzinfo=UTC), not_after
    ).add_extension(x509.SubjectAlternativeName(names), critical=False)
    return builder.sign(key, None).public_bytes(Encoding.PEM).decode()


async def test_a_certificate_is_the_first_of_its_chain_however_it_is_stored():
    first, second = (pem(datetime(year, 1, 1, tzinfo=UTC)) for year in (2031, 2040))
    chain = first + second
    for text in (chain, chain.replace("\n", "\r\n"), base64.b64encode(chain.encode()).decode()):
        assert (await ask([], "RETURN certificate($pem)", parameters={"pem": text})).rows == [
            [
                {
                    "notBefore": "2020-01-01T00:00:00Z",
                    "notAfter": "2031-01-01T00:00:00Z",
                    "subject": "CN=shop",
                    "issuer": "CN=shop",
                    "dnsNames": ["shop.example.com"],
                    "ipAddresses": ["10.0.0.1"],
                }
            ]
        ]


def containers(*names):
    return [{"name": name, "image": f"{name}:latest"} for name in names]


SPEC = {"initContainers": containers("init"), "containers": containers("a", "b")}
READY = {
    "conditions": [{"type": "Initialized", "status": "True"}, {"type": "Ready", "status": "False"}]
}
WORKLOADS = [
    obj("Pod", "p", spec=SPEC | {"ephemeralContainers": containers("debug")}, status=READY),
    obj("Deployment", "d", spec={"template": {"spec": SPEC}}),
    obj("CronJob", "c", spec={"jobTemplate": {"spec": {"template": {"spec": SPEC}}}}),
    obj("Secret", "s", data={"tls.crt": base64.b64encode(b"hunter2").decode()}),
]


async def test_the_parts_of_any_workload():
    text = """MATCH (w:Pod|Deployment|CronJob) RETURN w.kind, containers(w).name,
        podSpec(w).containers[0].name, condition(w, "Ready").status, age(w)"""
    assert (await ask(WORKLOADS, text, read=checked_files)).rows == [
        ["CronJob", ["init", "a", "b"], "a", None, None],
        ["Deployment", ["init", "a", "b"], "a", None, None],
        ["Pod", ["init", "a", "b", "debug"], "a", "False", None],
    ]


@table("""
[c IN containers(p) | c.imag] ==> did you mean image?
podSpec(p).hostNetwrk ==> did you mean hostNetwork?
condition(p, "Ready").staus ==> did you mean status?
condition(p, "Ready").status != true ==> never has this value
head(p.spec.containers).nam ==> did you mean name?
p.spec.containers[1..][0].nam ==> did you mean name?
image(p.name).registy ==> did you mean registry?
semver(p.name).mayor ==> did you mean major?
certificate(p.name).notAftr ==> did you mean notAfter?
[(p)--(s:Service) | containers(s)] ==> a Service has no spec.template.spec
labels(p).app ==> has no field app
p{.spc} ==> did you mean spec?
[c IN containers(p) | c{.imag}] ==> c has no field imag
reduce(t = 0, c IN containers(p) | t + c.prts) ==> did you mean ports?
""")
async def test_fields_are_checked_through_a_function(text, expected):
    with pytest.raises(QueryError) as raised:
        await ask([], f"MATCH (p:Pod) RETURN {text} AS x", read=checked_files)
    assert expected in raised.value.message


async def test_a_failure_names_the_object_and_the_value_unless_that_is_a_secrets():
    text = "MATCH (d:Deployment) UNWIND containers(d) AS c RETURN semver(image(c.image).tag)"
    with pytest.raises(QueryError, match=r'Deployment default/d: a version .* not "latest"'):
        await ask(WORKLOADS, text)
    for call in ("fromJson", "semver", "cidr", "certificate"):
        with pytest.raises(QueryError, match="Secret default/s: ") as raised:
            await ask(WORKLOADS, f'MATCH (s:Secret) RETURN {call}(base64Decode(s.data["tls.crt"]))')
        assert "hunter2" not in str(raised.value)
