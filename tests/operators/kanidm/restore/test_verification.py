"""How a loaded database is verified, which differs between Kanidm's releases."""

import subprocess

import pytest

from kubewright.operators.kanidm.server.kanidmd.jobs import SCRATCH, verification
from tests.operators.kanidm.kanidmd import PROGRAM, RELEASE
from tests.operators.kanidm.restore import volume

new_volume = volume.new_volume


@pytest.mark.parametrize(
    ("tag", "last"),
    [
        ("1.10.5", "verify"),
        ("own-build", "verify"),
        ("1.11.1", "configtest"),
        ("latest", "configtest"),
    ],
)
def test_each_release_gets_the_command_that_can_both_pass_and_fail_in_it(tag, last):
    assert verification({}, f"kanidm/server:{tag}", "", [])[-1]["command"][-1] == last


@pytest.mark.skipif(not PROGRAM, reason="KANIDMD does not name a kanidmd")
@pytest.mark.parametrize(
    ("file", "domain", "passes"),
    [
        (volume.BACKUP, "localhost", True),
        ("gone.json.gz", "localhost", False),
        (volume.BACKUP, "example.com", False),
    ],
)
def test_only_a_backup_that_is_there_and_of_this_domain_passes(
    new_volume, tmp_path, file, domain, passes
):
    settings = {"DOMAIN": domain, "ORIGIN": f"https://{domain}", "DB_PATH": f"{SCRATCH}/copy.db"}
    settings |= {"TLS_CHAIN": "/absent/tls.crt", "TLS_KEY": "/absent/tls.key"}
    env = [{"name": f"KANIDM_{name}", "value": value} for name, value in settings.items()]
    backup = str(new_volume().backups / file)
    load = {"command": ["kanidmd", "database", "restore", backup], "env": env}

    def succeeds(step):
        here = str(tmp_path)
        arguments = [each.replace(SCRATCH, here) for each in step["command"][1:]]
        given = {each["name"]: each["value"].replace(SCRATCH, here) for each in step["env"]}
        return not subprocess.run([PROGRAM, *arguments], env=given, capture_output=True).returncode

    assert succeeds(load)
    assert all(map(succeeds, verification({}, f"kanidm/server:{RELEASE}", "", env))) == passes
