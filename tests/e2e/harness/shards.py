"""The parts of the suite that can run on separate machines."""

import sys

from tests.e2e.harness.programs import CHECKOUT, HarnessError, run

EVERYTHING = ["tests/e2e"]
# Each shard is a list of pytest arguments: files, folders, or test ids.
SHARDS = {
    "cluster": ["tests/e2e/test_cluster.py", "tests/e2e/test_exec.py"],
    "eevee": ["tests/e2e/test_eevee.py"],
    "harness": ["tests/e2e/test_harness.py", "tests/e2e/test_private_cluster.py"],
    "image": ["tests/e2e/test_image.py"],
    "install": ["tests/e2e/test_install.py", "tests/e2e/test_memory.py"],
    "kanidm-core": ["tests/e2e/kanidm/test_core.py", "tests/e2e/kanidm/test_upgrade.py"],
    "kanidm-ha": ["tests/e2e/kanidm/test_ha.py"],
    "kanidm-backup": ["tests/e2e/kanidm/test_backup.py", "tests/e2e/kanidm/test_disaster.py"],
    "kanidm-restore": ["tests/e2e/kanidm/test_restore.py"],
    "kanidm-restore-hardening": ["tests/e2e/kanidm/test_restore_hardening.py"],
    "oauth2": ["tests/e2e/kanidm/test_oauth2.py"],
    "resources": ["tests/e2e/kanidm/test_resources.py"],
    "misc": ["tests/e2e/kanidm/test_misc.py", "tests/e2e/kanidm/test_manual.py"],
}


def selection(shard):
    if shard not in SHARDS:
        raise HarnessError(f"SHARD is {shard!r}; the shards are {', '.join(SHARDS)}")
    return SHARDS[shard]


def check(shards):
    """Raises unless pytest collects each test for exactly one shard. Returns how many there are."""
    members = {shard: _collected(arguments) for shard, arguments in shards.items()}
    tests = _collected(EVERYTHING)
    faults = []
    for test in tests:
        homes = [shard for shard in shards if test in members[shard]]
        if len(homes) != 1:
            faults.append(f"{test} is in {' and '.join(homes) or 'no shard'}")
    if faults:
        raise HarnessError("\n".join([*faults, "Edit SHARDS in tests/e2e/harness/shards.py."]))
    return len(tests)


def _collected(arguments):
    # A fixed verbosity, since -q only counts against a -v in PYTEST_ADDOPTS.
    listing = [sys.executable, "-m", "pytest", "--collect-only", "--verbosity=-1"]
    listed = run(*listing, *arguments, cwd=CHECKOUT)
    return [line for line in listed.stdout.partition("\n\n")[0].splitlines() if "::" in line]
