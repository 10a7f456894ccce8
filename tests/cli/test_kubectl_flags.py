"""`query --as`, `-o name` and `--watch`."""

import signal
import subprocess
import sys

import pytest

from tests.support import apply, wait_for

SECRETS = "MATCH (s:Secret) RETURN s.name"


def test_as_acts_with_that_users_rights_and_groups(cli, live_shop, kubectl):
    kubectl("create", "role", "r", "-n", live_shop, "--verb=list", "--resource=secrets")
    kubectl("create", "rolebinding", "r", "-n", live_shop, "--role=r", "--group=auditors")
    assert 'User "ada" cannot list' in cli("query", "--as", "ada", SECRETS).err
    as_auditor = "query", "--as", "ada", "--as-group", "other", "--as-group", "auditors"
    wait_for(lambda: cli(*as_auditor, SECRETS).code == 0)
    refused = cli(*as_auditor, "MATCH (s:Secret) DELETE s")
    assert (refused.code, 'User "ada" cannot delete' in refused.err) == (2, True)


def test_names_are_kubectls(cli, live_shop, kubectl):
    ran = cli(
        "query", "-o", "name", "MATCH (d:Deployment)-[:REFERENCES]->(s:Secret) RETURN d, s.type"
    )
    assert ran.out == kubectl("get", "deployments,secrets", "-n", live_shop, "-o", "name").stdout
    assert cli("query", "-o", "name", "MATCH (j:Job) RETURN j") == (0, "", "")
    assert "this result has none" in cli("query", "-o", "name", "RETURN 1").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--as-group", "a", SECRETS], "and --as"),
        (["--as", "", SECRETS], "it is empty"),
        (["--as", "a", "--from", ".", SECRETS], "need a cluster"),
        (["--watch", "--from", ".", SECRETS], "need a cluster"),
        (["--watch", "--fail-if-any", SECRETS], "never ends"),
        (["--watch", "MATCH (s:Secret) DELETE s"], "only reads"),
        (["--watch", "RETURN rand()"], "random"),
    ],
)
def test_flags_that_cannot_work_are_refused(cli, arguments, message):
    ran = cli("query", *arguments)
    assert (ran.code, message in ran.err) == (2, True), ran.err


def test_watch_prints_again_only_when_the_result_changes(live_shop, sandbox, kubectl, tmp_path):
    text = 'MATCH (s:Secret) WHERE s.name = "login" OR age(s) > duration("2s") RETURN s.name'
    command = [sys.executable, "-m", "kubewright", "query", "--watch", "-o", "name", text]
    output = tmp_path / "output"

    def allow_ctrl_c():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with (
        output.open("w") as out,
        subprocess.Popen(
            command, stdout=out, stderr=subprocess.PIPE, preexec_fn=allow_ctrl_c
        ) as watch,
    ):
        try:
            wait_for(lambda: output.read_text() == "secret/login\n")
            kubectl("label", "secret/login", "-n", live_shop, "unread=1")
            apply(
                sandbox,
                {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "new"}},
                namespace=live_shop,
            )
            wait_for(lambda: "secret/new" in output.read_text())
            kubectl("delete", "secret/login", "-n", live_shop)
            wait_for(lambda: output.read_text().count("secret/new") == 2)
            watch.send_signal(signal.SIGINT)
            assert (watch.wait(20), b"Traceback" in watch.stderr.read()) == (130, False)
        finally:
            watch.kill()
    assert output.read_text() == "secret/login\n\nsecret/login\nsecret/new\n\nsecret/new\n"
