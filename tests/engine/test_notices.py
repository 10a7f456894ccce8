"""Text that a query compares with a time, and that is none."""

import pytest
from structlog.testing import capture_logs

import kubewright as kw
from tests.harness.offline import ask, obj
from tests.support import apply

EXPIRES = "o.metadata.annotations.expires"


def expiring(kind, name, text):
    return obj(kind, name, metadata={"annotations": {"expires": text}})


MAPS = [
    expiring("ConfigMap", "past", "2001-06-01"),
    expiring("ConfigMap", "future", "2999-06-01 12:00"),
    expiring("ConfigMap", "typo", "2001-06-31"),
    obj("ConfigMap", "never"),
]


@pytest.mark.parametrize(
    "rest",
    [
        f"WHERE {EXPIRES} < datetime()",
        f"WHERE NOT datetime() <= {EXPIRES}",
        f'WHERE {EXPIRES} < duration("1w")',
        f'WHERE {EXPIRES} < "2020-01-01"',
        f"WHERE [{EXPIRES}][*] < datetime()",
        f"WHERE any(at IN [{EXPIRES}] WHERE at < datetime())",
        f"WITH o, {EXPIRES} AS at WHERE at < datetime()",
    ],
)
async def test_a_date_compares_and_other_text_is_reported_for_its_object(rest):
    result = await ask(MAPS, f"MATCH (o:ConfigMap) {rest} RETURN o.name")
    assert result.rows == [["past"]]
    (notice,) = result.notices
    assert notice.startswith("ConfigMap default/typo: ")
    assert "is not a time" in notice


async def test_a_notice_never_quotes_the_text():
    secret = expiring("Secret", "s", "hunter2") | {"data": {"at": "aHVudGVyMg=="}}
    where = f"base64Decode(o.data.at) < datetime() OR {EXPIRES} < datetime()"
    notices = (await ask([secret], f"MATCH (o:Secret) WHERE {where} RETURN o.name")).notices
    assert [notice.partition(":")[0] for notice in notices] == ["Secret default/s"] * 2
    assert "hunter2" not in str(notices)


async def test_many_notices_are_counted():
    maps = [expiring("ConfigMap", f"c{n}", "soon") for n in range(150)]
    result = await ask(maps, f"MATCH (o:ConfigMap) WHERE {EXPIRES} < datetime() RETURN o.name")
    assert (len(result.notices), result.notices[-1]) == (101, "50 more notices are left out")


async def test_a_python_program_hears_of_it_in_its_log(sandbox, namespace):
    apply(sandbox, *MAPS, namespace=namespace)
    text = f"MATCH (o:ConfigMap) WHERE {EXPIRES} < datetime() RETURN o.name AS name"
    async with kw.connect(sandbox.kubeconfig, namespace=namespace) as cluster:
        with capture_logs() as lines:
            assert await kw.query(text, cluster) == [{"name": "past"}]
    (notice,) = (line["notice"] for line in lines if line["event"] == "notice")
    assert notice.startswith(f"ConfigMap {namespace}/typo: ")
