"""What the tests of the tenant example share, as a rule and in Python."""

import runpy

from tests.examples.shipped import EXAMPLES

tenants = runpy.run_path(str(EXAMPLES / "python/tenants.py"))["tenants"]
CONTENTS = ("resourcequota", "networkpolicy", "rolebinding")


async def environments(lab, tenant):
    """For each of its namespaces that is not being deleted, which of CONTENTS it has."""
    found = {}
    for namespace in await lab.list("namespace", labels={"example.com/tenant": tenant}):
        if "deletionTimestamp" not in namespace["metadata"]:
            name = namespace["metadata"]["name"]
            kinds = [kind for kind in CONTENTS if await lab.get(kind, f"{name}/tenant")]
            found[name.removeprefix(f"{tenant}-")] = kinds
    return found


def whole(*envs):
    return {env: list(CONTENTS) for env in envs}


def archive_of(tenant):
    return f"automation/archive-{tenant['metadata']['uid']}"
