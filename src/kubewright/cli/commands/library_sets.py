"""The library's policies, as a table or as manifests."""

import sys
import textwrap
from collections.abc import Sequence

from kubewright.cli.output.formats import table
from kubewright.cli.output.terminal import has_colour
from kubewright.kube.manifests import FileReader, Manifest
from kubewright.model.documents.yaml_text import to_yaml
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import name_of
from kubewright.operators.dynamic.policies import library
from kubewright.operators.dynamic.policies.policy import Policy, template_kinds
from kubewright.operators.dynamic.rule import kinds_used, prepare
from kubewright.operators.dynamic.rule_files import library_rules, target_of


def listing() -> str:
    rows = [
        [name, name_of(each.obj), each.obj["spec"]["severity"], each.obj["spec"]["description"]]
        for name in library.SETS
        for each in library_rules([name], for_files=True)
        if each.origin == name
    ]
    return table(["SET", "RULE", "SEVERITY", "DESCRIPTION"], rows, has_colour(sys.stdout))


async def manifests_to_apply(
    names: Sequence[str], namespace: str | None, enforcement: str | None
) -> str:
    rules, documents = library_rules(names, for_files=False), []
    for rule in rules:
        metadata = rule.obj["metadata"] | {"labels": {library.SET_LABEL: rule.origin}}
        metadata |= {"namespace": namespace} if namespace else {}
        spec = rule.obj["spec"] | ({"enforcement": str(enforcement)} if enforcement else {})
        documents.append(to_yaml(rule.obj | {"metadata": metadata, "spec": spec}))
    kinds = sorted({kind for rule in rules for kind in await _kinds_read(rule)})
    needs = f"The operator must be able to get, list and watch {', '.join(kinds)}."
    comment = textwrap.fill(needs, 100, initial_indent="# ", subsequent_indent="# ")
    return f"{comment}\n" + "---\n".join(documents)


async def _kinds_read(rule: Manifest) -> list[str]:
    reader, target = FileReader([], ""), target_of(rule, "default")
    try:
        compiled = await prepare(target, reader, ())
    except KubewrightError:  # its kind is a CRD's
        return target.spellings
    if kinds_used(compiled) is None:
        return ["every kind"]
    catalog = await reader.catalog()
    policies = (Policy(each, template_kinds(each.kind, catalog)) for each in compiled)
    return [kind.resource for policy in policies for kind in policy.fields]
