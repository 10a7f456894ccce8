"""What a scan does otherwise over manifests, which no server has admitted or completed."""

from collections.abc import Sequence

from kubewright.engine.relationships.links import is_custom
from kubewright.kube.manifests import FileReader
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, name_of
from kubewright.model.reader import Selection
from kubewright.operators.dynamic.api import RULES
from kubewright.operators.dynamic.policies.pod_templates import with_account
from kubewright.operators.dynamic.policies.policy import Policy
from kubewright.operators.dynamic.policies.scan import Scan


async def run_scan(scan: Scan, policies: Sequence[Policy]) -> None:
    """Over manifests or a cluster."""
    # As the API server orders their webhooks.
    policies = sorted(policies, key=lambda each: each.name.split("/")[::-1])
    mutators = [each for each in policies if each.mutations and not each.spec.dry_run]
    if isinstance(files := scan.reader, FileReader):
        scan.whole_namespaces = await _whole_namespaces(files)
        scan.reader = await _as_admitted(scan, files, policies, mutators)
    await scan.judge([e.rule for e in policies], [e for e in mutators if e.mutates_pods])


async def _whole_namespaces(files: FileReader) -> set[str]:
    """Those that the files make, with no custom resource for which an operator may add more."""
    catalog = await files.catalog()
    made = (await files.open(Selection(catalog.resolve("namespaces")))).all()
    custom = (kind for kind in catalog if is_custom(kind) and kind != RULES)
    operated = {namespace for kind in custom for namespace, _ in files.manifests_of(kind)}
    return set() if "" in operated else set(map(name_of, made)) - operated


async def _as_admitted(
    scan: Scan, files: FileReader, policies: Sequence[Policy], mutators: Sequence[Policy]
) -> FileReader:
    changed: dict[Kind, list[Obj]] = {}
    for kind in dict.fromkeys(each.kind for each in policies):
        own, is_pod = [each for each in mutators if each.kind == kind], kind.resource == "pods"
        if own or is_pod:
            changed[kind] = [
                await scan.mutated(own, kind, with_account(obj) if is_pod else obj)
                for obj in (await files.open(Selection(kind))).all()
            ]
    return files.with_objects(changed) if changed else files
