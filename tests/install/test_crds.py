"""`kubewright crds`."""

import yaml

from kubewright.operators.eevee.api import manifests
from tests.install.scenario import names
from tests.support import apply


def kinds(crds):
    return {each["spec"]["names"]["kind"] for each in crds if "names" in each["spec"]}


def test_it_prints_the_chosen_operators_definitions(shared_stage):
    def printed(*flags):
        return kinds(yaml.safe_load_all(shared_stage.kubewright("crds", *flags).stdout))

    assert printed() > {"DynamicOperator", "RuleLedger", "botmodule"}
    narrowed = printed("--operators=Eevee", "--pascal-case")
    assert narrowed == {"BotModule", "IpcConfig", "S3Store", "BackupSchedule", "BackupRestore"}


def test_installing_replaces_schemas_keeps_kinds_and_waits(stage, cyphernetes_crd):
    apply(stage, cyphernetes_crd, manifests(pascal_case=True)[0])
    before = names(stage, "crds")
    assert "created (dry run)" in stage.kubewright("crds", "--install", "--dry-run").stdout
    assert names(stage, "crds") == before

    stage.kubewright("crds", "--install")
    crds = {each["metadata"]["name"]: each for each in stage.get("crds")["items"]}
    assert kinds(crds.values()) > {"BotModule", "ipcconfig", "RuleLedger"}
    for crd in crds.values():
        assert ("Established", "True") in [
            (c["type"], c["status"]) for c in crd["status"]["conditions"]
        ]
    (version,) = crds[cyphernetes_crd["metadata"]["name"]]["spec"]["versions"]
    assert "suspend" in version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    again = stage.kubewright("crds", "--install").stdout.splitlines()
    assert {line.split()[-1] for line in again} == {"unchanged"}
    assert sum(line.startswith("CustomResourceDefinition") for line in again) == len(crds)


def test_a_crd_that_cannot_be_served_is_a_failure(stage):
    rival = manifests(pascal_case=False)[0]
    rival["metadata"]["name"] = "rivals.eevee.bot"
    rival["spec"]["names"] = {"plural": "rivals", "singular": "rival", "kind": "botmodule"}
    apply(stage, rival)
    stage.kubectl("wait", "--for=condition=Established", "crd/rivals.eevee.bot")
    result = stage.kubewright("crds", "--install", "--operators=eevee", check=False)
    assert result.returncode == 2
    assert "botmodules.eevee.bot clashes with another CRD" in result.stderr
