"""Translates the policies in files, with no cluster."""

from collections.abc import Sequence

from kubewright.cli.input.manifest_files import read_manifests
from kubewright.kube.manifests import FileReader
from kubewright.model.documents.yaml_text import to_yaml
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Obj
from kubewright.model.reader import Reader
from kubewright.operators.dynamic.policies.generated.manifests import Translation, manifests_of
from kubewright.operators.dynamic.policies.matching import why_audit_only
from kubewright.operators.dynamic.policies.policy import SPARED_NAMESPACES, Policy, template_kinds
from kubewright.operators.dynamic.rule import RuleTarget, prepare
from kubewright.operators.dynamic.rule_files import policies_in, with_caret


async def exported(files: Sequence[str], namespace: str) -> str:
    """All of them or none, so that a pipe into kubectl cannot apply a part unnoticed."""
    manifests = read_manifests(files)
    if not (targets := policies_in(manifests, namespace)):
        raise KubewrightError(f"no rule in {', '.join(files)} has a validate")
    reader, faults, objects = FileReader(manifests, namespace), [], []
    for place, target in targets.items():
        try:
            objects += await _translated(target, reader)
        except KubewrightError as error:
            faults.append(f"{place}: {with_caret(error)}")
    if faults:
        raise KubewrightError("\n  ".join(["the API server cannot run these by itself", *faults]))
    return "---\n".join(map(to_yaml, objects))


async def _translated(target: RuleTarget, reader: Reader) -> list[Obj]:
    catalog, rules = await reader.catalog(), await prepare(target, reader, ())
    policies = [Policy(rule, template_kinds(rule.kind, catalog)) for rule in rules]
    if not target.resource.name:
        raise KubewrightError("it has no metadata.name")
    if target.spec.suspend:
        raise KubewrightError("it is suspended")
    if not policies[0].webhooks:
        raise KubewrightError("it only audits; give it the enforcement Warn or Deny")
    for policy in policies:
        if why := why_audit_only(policy, SPARED_NAMESPACES):
            raise KubewrightError(why)
    translations = [await Translation.of(each, reader) for each in policies]
    return manifests_of(translations, SPARED_NAMESPACES)
