"""Rules that would outgrow a memory limit of 128Mi, and a neighbour that must not suffer."""

from tests.operators.dynamic.lab import ready_condition

NUMBERS = 'WITH split("{}", "") AS numbers '
DOUBLED = 'WITH "12345678" AS text ' + "WITH text + text AS text " * 17
GREEDY = {
    "product": NUMBERS.format("x" * 99)
    + "UNWIND numbers AS a UNWIND numbers AS b UNWIND numbers AS c RETURN count(*)",
    "values": DOUBLED + f'RETURN [x IN split("{"x" * 200}", "") | text + x] AS copies',
    "spelt": DOUBLED + f'UNWIND split("{"x" * 200}", "") AS x RETURN toString(collect(text)) AS a',
}
# It holds more than any one run of the others does when all of those have only begun.
NEIGHBOUR = (
    NUMBERS.format("x" * 120)
    + "UNWIND numbers AS a UNWIND numbers AS b WITH count(*) AS rows "
    + "KEEP self.metadata.annotations.rows = rows"
)


async def check_greedy_rules_fail_alone(lab, labels=None):
    async def create(name, query, kind):
        spec = {"namespace": lab.namespace, "resourceKind": kind, "reconcile": query}
        await lab.create("dynamicoperator", name, labels=labels, spec=spec)

    def has_failed(rule):
        return "more memory than is free within the limit of 128Mi" in str(rule["status"])

    for number in range(20):
        await lab.create("configmap", f"c{number}")
    await create("neighbour", NEIGHBOUR, "secrets")
    await lab.judged("neighbour")
    for name, query in GREEDY.items():
        await create(name, query, "configmaps")
    for number in range(5):
        await lab.create("secret", f"s{number}")
        await lab.until("secret", f"s{number}", _is_counted)
    for name in GREEDY:
        condition = ready_condition(await lab.until("dynamicoperator", name, has_failed))
        assert (condition["status"], condition["reason"]) == ("False", "LimitExceeded")
    await lab.create("secret", "last")
    await lab.until("secret", "last", _is_counted)
    status = await lab.status(lambda status: status["runs"] >= 6, "neighbour")
    assert (ready_condition({"status": status})["status"], status.get("errors", 0)) == ("True", 0)


def _is_counted(secret):
    return secret["metadata"]["annotations"]["rows"] == "14400"
