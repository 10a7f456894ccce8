"""Works out the rights of the rules in files, with no cluster."""

import re
from collections import defaultdict
from collections.abc import Sequence

from kubewright.cli.input.manifest_files import read_manifests
from kubewright.cli.input.relationships import load_custom_relationships
from kubewright.cli.input.unknown_kinds import Assuming, possible_crd
from kubewright.cli.options import GlobalFlags
from kubewright.cli.output.terminal import Style, say
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.kube.manifests import FileReader
from kubewright.model.documents.yaml_text import to_yaml
from kubewright.model.errors import KubewrightError
from kubewright.model.reader import Reader
from kubewright.operators.dynamic.rights import Right, RuleRights, rbac_manifests
from kubewright.operators.dynamic.rule import RuleTarget, prepare
from kubewright.operators.dynamic.rule_files import is_rule, target_of, where, with_caret

_PLURAL_AND_GROUP = re.compile(r"[a-z0-9-]+s(\.[a-z0-9-]+){2,}")


async def rbac_for(options: GlobalFlags, files: Sequence[str]) -> str:
    """Rules that name one account share it."""
    manifests, namespace = read_manifests(files), options.namespace or "default"
    custom = load_custom_relationships(options.relationships)
    reader = FileReader(manifests, namespace)
    accounts: dict[tuple[str, str], list[Right]] = defaultdict(list)
    for manifest in filter(is_rule, manifests):
        try:
            target = target_of(manifest, namespace)
            account = target.spec.service_account_name or target.resource.name
            if not account:
                raise KubewrightError("it has neither a name nor a serviceAccountName")
            rights, warnings = await _rights_of(target, reader, custom)
        except KubewrightError as error:
            raise KubewrightError(f"{where(manifest)}: {with_caret(error)}") from None
        if not target.spec.service_account_name:
            warnings.append(f"add `serviceAccountName: {account}`, or it has the operator's rights")
        for warning in warnings:
            say(f"warning: {where(manifest)}: {warning}", Style.YELLOW)
        accounts[target.resource.namespace, account] += rights
    if not accounts:
        raise KubewrightError(f"there is no DynamicOperator in {', '.join(files)}")
    printed = (each for key, rights in accounts.items() for each in rbac_manifests(*key, rights))
    return "---\n".join(to_yaml(each, compact=True) for each in printed)


async def _rights_of(
    target: RuleTarget, files: Reader, custom: Sequence[CustomRelationship]
) -> tuple[list[Right], list[str]]:
    """Also what the user must be told. `widgets.acme.io` says enough for RBAC with no CRD."""
    reader, warnings = Assuming(files), list[str]()
    while True:
        try:
            rights = RuleRights(await prepare(target, reader, custom), await reader.catalog())
            return rights.needed, [*warnings, *rights.unknown]
        except KubewrightError as error:
            if not (spelling := possible_crd(error, await files.catalog())):
                raise
            if not (_PLURAL_AND_GROUP.fullmatch(spelling) and reader.assume(spelling)):
                hint = "add its CRD to the files, or spell it as plural.group"
                raise KubewrightError(f"{spelling} is not a built-in kind; {hint}") from None
            taken = "is taken to be namespaced, with a status subresource; add its CRD to be sure"
            warnings.append(f"{spelling} {taken}")
