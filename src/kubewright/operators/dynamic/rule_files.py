"""DynamicOperator manifests in files, and in the library."""

from collections.abc import Iterable
from functools import cache

from kubewright.kube.manifests import Manifest, manifests_in
from kubewright.kube.openapi import schema_in_crd
from kubewright.language.syntax.source import QueryError
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import annotations_of
from kubewright.model.schema.types import ANY, Schema, unknown_fields
from kubewright.operators.dynamic.api import RULES, DynamicOperator, is_policy
from kubewright.operators.dynamic.policies import library
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.rule import RuleTarget


def is_rule(manifest: Manifest) -> bool:
    return bool(manifest.obj["kind"].lower() == RULES.name.lower())


def where(manifest: Manifest) -> str:
    return f"{manifest.origin}:{manifest.line}: {manifest.obj['metadata'].get('name', 'rule')}"


def target_of(manifest: Manifest, namespace: str) -> RuleTarget:
    """Refuses what the API server would refuse, and a field that it would drop."""
    obj = manifest.obj
    if (obj["apiVersion"], obj["kind"]) != (RULES.api_version, RULES.name):
        raise KubewrightError(f"a rule has apiVersion {RULES.api_version} and kind {RULES.name}")
    for fault in unknown_fields(obj.get("spec"), _spec_schema(), "spec"):
        raise KubewrightError(fault)
    metadata = {"namespace": namespace} | obj["metadata"]
    return RuleTarget(
        DynamicOperator.from_dict({"metadata": metadata, "spec": obj.get("spec") or {}})
    )


@cache
def _spec_schema() -> Schema:
    (version,) = DynamicOperator.crd()["spec"]["versions"]
    return schema_in_crd(version["schema"]["openAPIV3Schema"], ANY).fields["spec"]


def policies_in(manifests: Iterable[Manifest], namespace: str) -> dict[str, RuleTarget]:
    """By where each is. Of two with one name the later counts, as it would if they were applied."""
    by_name = {}
    for manifest in filter(is_rule, manifests):
        try:
            target = target_of(manifest, namespace)
        except KubewrightError as error:
            raise KubewrightError(f"{where(manifest)}: {error}") from None
        if is_policy(target.spec.to_dict()):
            by_name[target.name] = where(manifest), target
    return dict(by_name.values())


def library_rules(names: Iterable[str], *, for_files: bool) -> list[Manifest]:
    """The origin of each is the name of its set."""
    return [
        rule
        for name in library.sets_in(names)
        for rule in manifests_in(library.text_of(name), name)
        if for_files or library.ONLY_FOR_FILES not in annotations_of(rule.obj)
    ]


def with_caret(error: KubewrightError) -> str:
    """A status has room for one line; a terminal has room for the query's line and a caret."""
    cause = error.__cause__
    if isinstance(error, Problem) and isinstance(cause, QueryError):
        return error.message + str(cause).removeprefix(cause.summary)
    return str(error)
