"""Where a scan's policies come from, and which of them can be used."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.kube.manifests import FileReader, Manifest
from kubewright.model.errors import KubewrightError
from kubewright.model.fields import Fields
from kubewright.model.objects import Obj
from kubewright.model.reader import Reader, Selection, find_kind
from kubewright.operators.dynamic.api import RULES, DynamicOperator, is_policy
from kubewright.operators.dynamic.policies.policy import Policy
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.rule import RuleTarget, prepare
from kubewright.operators.dynamic.rule_files import library_rules, target_of, with_caret


async def installed_policies(reader: Reader) -> dict[str, RuleTarget]:
    """By `namespace/name`."""
    if not await find_kind(reader, lambda catalog: catalog.get(RULES.resource)):
        return {}
    rules = (await reader.open(Selection(RULES, fields=Fields.of("spec")))).all()
    found: Iterable[Obj] = (each | {"status": {}} for each in rules if is_policy(each["spec"]))
    targets = (RuleTarget(DynamicOperator.from_dict(each)) for each in found)
    return {each.name: each for each in targets}


async def shipped_policies(sets: Iterable[str], reader: Reader) -> list[Manifest]:
    """The library's, without those for a custom kind that the reader does not have."""
    catalog = await reader.catalog()
    return [
        each
        for each in library_rules(sets, for_files=isinstance(reader, FileReader))
        if any("." not in kind or catalog.get(kind) for kind in target_of(each, "").spellings)
    ]


@dataclass
class CompiledPolicies:
    policies: list[Policy] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Of those that do not compile, which stop no other."""
    left_out: list[str] = field(default_factory=list)
    """A sentence for each that is no fault."""


async def compile_policies(
    targets: dict[str, RuleTarget], reader: Reader, custom: Sequence[CustomRelationship]
) -> CompiledPolicies:
    """`targets` are by where each is."""
    found = CompiledPolicies()
    for place, target in targets.items():
        if target.spec.suspend:
            found.left_out.append(f"{place} is suspended, and so is left out")
            continue
        # Files may well hold no object of a custom kind, and so not tell of it.
        absent: list[Problem] = []
        try:
            allowed = absent if isinstance(reader, FileReader) else None
            found.policies += map(Policy, await prepare(target, reader, custom, allowed))
        except KubewrightError as error:
            if error in absent:
                kinds = " or ".join(target.spellings)
                found.left_out.append(f"{place} is left out, since there is no kind {kinds} here")
            else:
                found.faults.append(f"{place}: {with_caret(error)}")
    found.policies.sort(key=lambda each: each.name.split("/")[::-1])
    return found
