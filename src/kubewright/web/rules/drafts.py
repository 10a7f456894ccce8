"""Turns a query into the manifests of a rule that keeps doing what the query does once."""

import re
from typing import NamedTuple

from kubewright.engine.compile.compiler import compile_statement
from kubewright.engine.compile.naming import words_for
from kubewright.engine.compile.per_object import per_object_node
from kubewright.engine.compile.settling import why_unsettled
from kubewright.model.objects import Obj
from kubewright.model.reader import Reader, find_kind
from kubewright.operators.dynamic.api import RULES, DynamicOperator
from kubewright.operators.dynamic.rights import RuleRights, rbac_manifests
from kubewright.operators.dynamic.rule import RuleTarget, prepare
from kubewright.web.console import Console
from kubewright.web.messages import Refusal
from kubewright.web.queries.script import Script

_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_DELETE_LIMIT = {"count": 10, "per": "1h"}


class Draft(NamedTuple):
    rule: Obj
    rights: list[Obj]
    """Its ServiceAccount, with roles and bindings."""
    notes: list[str]
    """What its reader should know."""

    @property
    def as_the_user(self) -> Obj:
        """For a plan, since the ServiceAccount does not exist yet."""
        return self.rule | {"spec": self.rule["spec"] | {"serviceAccountName": None}}


async def draft_rule(console: Console, text: str, script: Script, name: str | None) -> Draft:
    """With no `name`, it takes one from what the query does."""
    if not script.statements:
        raise Refusal(400, "there is no query to make a rule of")
    if name is not None and not _NAME.fullmatch(name):
        raise Refusal(400, "a rule's name is up to 63 lower-case letters, digits and inner dashes")
    for why in filter(None, map(why_unsettled, script.statements)):
        advice = "Add a WHERE that the write makes false, or set a value that stays the same."
        raise Refusal(400, f"As a rule this would never settle: {why}. {advice}")
    reader, home = console.home.live(), script.namespace or "default"
    programs = [await compile_statement(e, reader, console.custom) for e in script.statements]
    name = name or _as_name(words_for(next((e for e in programs if e.writes), programs[0])))
    watched, prefix, when = await _what_to_watch(script, reader)
    notes = ["This query only reads: add a write, or the rule does nothing."] * (not script.writes)
    notes += [when, "It changes nothing until you remove dryRun."]
    spec = watched | {"serviceAccountName": name, "dryRun": True}
    if any(write.verb in ("DELETE", "EVICT") for each in programs for write in each.writes):
        spec["deleteLimit"] = _DELETE_LIMIT
        notes.append("It stalls after {count} deletes within {per}.".format(**_DELETE_LIMIT))
    rule = {
        "apiVersion": RULES.api_version,
        "kind": RULES.name,
        "metadata": {"name": name, "namespace": home},
        "spec": spec | {"reconcile": f"{prefix}{text.strip()}\n"},
    }
    compiled = await prepare(RuleTarget(DynamicOperator.from_dict(rule)), reader, console.custom)
    rights = RuleRights(compiled, await reader.catalog())
    notes.append(f"It runs as the ServiceAccount {name}, which gets only the rights that it needs.")
    notes += (f"Add these rights yourself. In {each}." for each in rights.unknown)
    return Draft(rule, rbac_manifests(home, name, rights.needed), notes)


def _as_name(words: list[str]) -> str:
    parts = re.findall(r"[a-z0-9]+", " ".join(words).lower())
    return "-".join(parts)[:63].rstrip("-")


async def _what_to_watch(script: Script, reader: Reader) -> tuple[Obj, str, str]:
    """Those fields of the spec, what goes before the query, and a sentence on when it runs."""
    namespace, again = script.namespace, "and again whenever anything that it read changes."
    if len(script.statements) == 1 and (node := per_object_node(script.statements[0])):
        variable, spelling = node
        kind = await find_kind(reader, lambda catalog: catalog.resolve(spelling))
        spec: Obj = {"resourceKind": kind.resource}
        spec |= {"namespace": namespace} if namespace else {}
        return spec, f"WITH self AS {variable}\n", f"It runs for each {kind}, {again}"
    spec = {"resourceKind": "namespaces"}
    if not namespace:
        apart = "It runs in each namespace by itself, so counts and limits are per namespace."
        return spec, "", apart
    selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    return spec | {"selector": selector}, "", f"It runs in {namespace}, {again}"
