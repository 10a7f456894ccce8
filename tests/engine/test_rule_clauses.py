"""What the compiler says of WAIT UNTIL and OVERRIDE, and what a copy leaves out."""

import pytest

from kubewright.engine.compile.compiler import compile_statement, parse
from kubewright.language.syntax.source import QueryError
from kubewright.language.syntax.statement import Dialect
from tests.harness.offline import checked_files, files, obj, previewing, run

D = "MATCH (d:Deployment) "
STATE = ' MERGE (:ConfigMap {name: "a"})'


@pytest.mark.parametrize(
    ("dialect", "text", "error"),
    [
        (Dialect.QUERY, D + "WAIT UNTIL ready(d) RETURN d", "only in a rule"),
        (Dialect.HANDLER, D + "OVERRIDE d.spec.replicas = 0", "OVERRIDE works only in"),
        (Dialect.RECONCILE, "CALL { WAIT UNTIL true }", "cannot stand in a subquery"),
        (Dialect.RECONCILE, D + "SET d.spec.replicas = 0 WAIT UNTIL ready(d)", "MATCH it again"),
        (
            Dialect.RECONCILE,
            "MERGE (j:Job) WAIT UNTIL ready(j) SET j.spec.a = 1",
            "before the wait",
        ),
        (Dialect.RECONCILE, D + "WAIT UNTIL count(d) > 1", "an aggregate belongs"),
        (Dialect.RECONCILE, "OVERRIDE self.spec.replicas = self.spec.replicas / 2", "own value"),
        (
            Dialect.RECONCILE,
            D + "WHERE d.spec.replicas > 0 OVERRIDE d.spec.replicas = 0",
            "own value",
        ),
        (Dialect.RECONCILE, "OVERRIDE self.spec.ports[0].port = 1", "OVERRIDE owns fields of maps"),
        (Dialect.RECONCILE, "OVERRIDE self.spec.paused = null", "OVERRIDE needs a value"),
    ],
)
def test_what_could_never_settle_is_an_error(dialect, text, error):
    with pytest.raises(QueryError, match=error):
        parse(text, dialect)


def test_the_new_words_are_still_names():
    (statement,) = parse("MATCH (wait:Pod), (until:Pod) RETURN wait.override, until AS override")
    assert not statement.waits


@pytest.mark.parametrize(
    ("text", "warns"),
    [
        (D + "WHERE d.status.readyReplicas > 0" + STATE, True),
        (D + "WHERE ready(d) CALL {" + STATE + "}", True),
        (D + "WITH d.status.replicas AS n WITH n AS m WHERE m > 0" + STATE, True),
        ("MATCH (s:Service) UNWIND s.status.loadBalancer.ingress AS each" + STATE, True),
        (D + "WHERE ready(d) WAIT UNTIL true" + STATE, False),
        (D + "WAIT UNTIL ready(d)" + STATE, False),
        (D + "WHERE d.spec.replicas > 0 AND self.status.phase = 1" + STATE, False),
        ("OPTIONAL " + D + "WHERE ready(d)" + STATE, False),
        (D + "WHERE ready(d) CREATE (:ConfigMap)", False),
    ],
)
def test_a_merge_that_rests_on_anothers_status_is_warned_of(text, warns):
    assert bool(parse(text, Dialect.RECONCILE)[0].warnings) is warns
    assert not parse(text, Dialect.HANDLER)[0].warnings


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ('RETURN s.name AS a, "x" + s.type AS b, count(s.data.k) AS c', "abc"),
        ("RETURN s AS a, s.data AS b, s.metadata AS c, {k: s.data.k} AS d, s[s.name] AS e", ""),
        ("WITH {name: s.data.k} AS s RETURN s.name AS a", ""),
        ("RETURN [s IN [{name: s.data.k}] | s.name] AS a, randomToken(8) AS b", ""),
        ("MATCH (c:ConfigMap) SET c.data.k = s.data.k RETURN c.data.k AS a, c.name AS b", "b"),
        ('CREATE (c:ConfigMap {name: "c", data: s.data}) RETURN c.data AS a', ""),
    ],
)
async def test_only_what_cannot_hold_a_secret_is_a_plain_column(text, plain):
    program = await compile_statement(parse(f"MATCH (s:Secret) {text}")[0], checked_files([]))
    assert program.plain_columns == set(plain)


async def made(original, text):
    session, preview = previewing(lambda: files([original]))
    await run(session, text)
    return preview.differences[0].after["spec"]


async def test_a_copy_leaves_out_what_the_original_was_allocated_and_no_more():
    ports = [{"port": 30001, "nodePort": 30001}]
    spec = {"clusterIP": "10.0.0.1", "clusterIPs": ["10.0.0.1"], "ports": ports}
    service, read = obj("Service", "a", spec=spec), "MATCH (s:Service) WITH s.spec AS spec "
    copy = await made(service, read + 'CREATE (:Service {name: "b", spec: spec})')
    assert copy == {"ports": [{"port": 30001}]}
    own = 'CREATE (:Service {name: "b", spec: spec + {clusterIP: "10.0.0.2"}})'
    assert (await made(service, read + own))["clusterIP"] == "10.0.0.2"
    headless = obj("Service", "a", spec={"clusterIP": "None"})
    assert await made(headless, read + 'CREATE (:Service {name: "b", spec: spec})') == {
        "clusterIP": "None"
    }
    claim = obj("PersistentVolumeClaim", "a", spec={"volumeName": "pv-1", "volumeMode": "Block"})
    text = 'MATCH (c:pvc) CREATE (:pvc {name: "b", spec: c.spec})'
    assert await made(claim, text) == {"volumeMode": "Block"}
