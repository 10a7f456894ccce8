"""The tenant operator. The rule and the Python program pass the same tests."""

from contextlib import asynccontextmanager

import pytest

import kubewright as kw
from tests.examples.shipped import EXAMPLES, install_crd, rights
from tests.examples.tenants import archive_of, environments, tenants, whole
from tests.harness.kubelet import end_job
from tests.support import apply, eventually


@asynccontextmanager
async def as_a_rule(lab):
    apply(lab.sandbox, rights("tenants"), (EXAMPLES / "tenants.yaml").read_text())
    await lab.judged("automation/tenants", "Watching")
    yield
    await lab.judged("automation/tenants", "Watching")


def in_python(lab):
    return kw.running(tenants, kubeconfig=lab.sandbox.kubeconfig)


@pytest.fixture(params=[as_a_rule, in_python])
async def tenant(request, lab):
    """A name for one. Any that a test leaves is removed with no archive."""
    install_crd(lab.sandbox, "tenants")
    home = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "automation"}}
    apply(lab.sandbox, home)
    async with request.param(lab):
        yield f"t-{lab.namespace}"[:30].rstrip("-")
    await lab.stop()
    for name in await lab.names("tenant"):
        await lab.patch("tenant", name, metadata={"finalizers": None})
        await lab.delete("tenant", name)


async def has(lab, tenant, expected):
    async def check():
        assert await environments(lab, tenant) == expected
        return True

    await eventually(check)


async def test_it_is_onboarded_kept_true_and_archived_before_it_is_deleted(lab, tenant):
    made = await lab.create("tenant", tenant, spec={"envs": ["dev", "prod"], "admins": ["shop"]})
    await lab.reports("tenant", tenant, "Reconciled")
    assert await environments(lab, tenant) == whole("dev", "prod")
    binding = await lab.get("rolebinding", f"{tenant}-dev/tenant")
    assert [each["name"] for each in binding["subjects"]] == ["shop"]

    await lab.delete("networkpolicy", f"{tenant}-dev/tenant")
    await lab.patch("tenant", tenant, spec={"memory": "1Gi", "envs": ["dev"]})
    await lab.reports("tenant", tenant, "Reconciled")
    await has(lab, tenant, whole("dev", "prod"))
    quota = await lab.get("resourcequota", f"{tenant}-dev/tenant")
    assert quota["spec"]["hard"] == {"requests.memory": "1Gi"}

    await lab.delete("tenant", tenant)
    await lab.until("job", archive_of(made))
    assert "archive" in (await lab.reports("tenant", tenant, "Waiting"))["message"]
    assert await environments(lab, tenant) == whole("dev", "prod")
    await end_job(lab, archive_of(made))
    await lab.gone("tenant", tenant)
    assert await environments(lab, tenant) == {}


async def test_a_typo_is_told_on_its_tenant_and_harms_nothing_else(lab, tenant):
    await lab.create("tenant", tenant, spec={"envs": ["Dev", "prod"], "admins": ["shop"]})
    await lab.create("tenant", f"{tenant}b", spec={"envs": ["dev"], "admins": ["shop"]})
    said = await lab.reports("tenant", tenant, "Invalid")
    assert said["status"] == "False"
    assert f'"{tenant}-Dev"' in said["message"]
    assert f'"{tenant}-Dev"' in await lab.told(f"default/{tenant}", "Invalid")
    assert await environments(lab, tenant) == whole("prod")
    await lab.reports("tenant", f"{tenant}b", "Reconciled")

    # Nobody is let into a namespace whose quota was refused.
    await lab.patch("tenant", tenant, spec={"envs": ["dev", "prod"], "memory": "-1Gi"})
    assert "requests.memory" in (await lab.reports("tenant", tenant, "Invalid"))["message"]
    assert await environments(lab, tenant) == whole("prod") | {"dev": []}

    await lab.patch("tenant", tenant, spec={"memory": "1Gi"})
    await lab.reports("tenant", tenant, "Reconciled")
    assert await environments(lab, tenant) == whole("dev", "prod")


async def test_someone_elses_namespace_is_neither_filled_nor_deleted(lab, tenant):
    await lab.create("namespace", f"{tenant}-taken")
    made = await lab.create("tenant", tenant, spec={"envs": ["taken", "dev"], "admins": ["shop"]})
    assert f"{tenant}-taken" in (await lab.reports("tenant", tenant, "NameTaken"))["message"]
    assert await environments(lab, tenant) == whole("dev")
    assert await lab.names("rolebinding", f"{tenant}-taken") == set()
    await lab.delete("tenant", tenant)
    await end_job(lab, archive_of(made))
    await lab.gone("tenant", tenant)
    assert "deletionTimestamp" not in (await lab.get("namespace", f"{tenant}-taken"))["metadata"]


async def test_an_archive_that_never_ends_holds_it_only_to_the_limit(lab, tenant, clock):
    await lab.create("tenant", tenant, spec={"envs": ["dev"], "admins": ["shop"]})
    await lab.reports("tenant", tenant, "Reconciled")
    await lab.delete("tenant", tenant)
    await lab.reports("tenant", tenant, "Waiting")
    await lab.at_rest()
    clock.advance(7000)
    await lab.at_rest()
    assert await lab.get("tenant", tenant)
    clock.advance(201)
    await lab.gone("tenant", tenant)
    assert "7200s" in await lab.told(f"default/{tenant}", "HoldExpired")
    await lab.at_rest()
    assert await environments(lab, tenant) == whole("dev")
