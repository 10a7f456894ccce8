"""Turns a query into the manifest of a rule that keeps doing what the query does once."""

import re

from kubewright.engine.compile.per_object import per_object_node
from kubewright.model.objects import Obj
from kubewright.model.reader import find_kind
from kubewright.operators.dynamic.api import RULES
from kubewright.web.console import Console
from kubewright.web.messages import Refusal
from kubewright.web.queries.script import Script

_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")


async def draft_rule(
    console: Console, text: str, script: Script, name: str
) -> tuple[Obj, list[str]]:
    """The manifest, and what its reader should know."""
    if not script.statements:
        raise Refusal(400, "there is no query to make a rule of")
    if not _NAME.fullmatch(name):
        raise Refusal(400, "a rule's name is up to 63 lower-case letters, digits and inner dashes")
    namespace, query = script.namespace, text.strip() + "\n"
    notes = (
        [] if script.writes else ["This query only reads: add a write, or the rule does nothing."]
    )
    spec: Obj
    if len(script.statements) == 1 and (node := per_object_node(script.statements[0])):
        variable, spelling = node
        kind = await find_kind(console.home.live(), lambda catalog: catalog.resolve(spelling))
        spec = {"resourceKind": kind.resource} | ({"namespace": namespace} if namespace else {})
        query = f"WITH self AS {variable}\n{query}"
        notes.append(f"It runs for each {kind}, and again whenever anything that it read changes.")
    elif namespace:
        selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
        spec = {"resourceKind": "namespaces", "selector": selector}
        notes.append(f"It runs in {namespace}, and again whenever anything that it read changes.")
    else:
        spec = {"resourceKind": "namespaces"}
        notes.append("It runs in each namespace by itself, so counts and limits are per namespace.")
    notes.append("It changes nothing until you remove dryRun.")
    notes.append("It has the operator's rights, unless you give it a serviceAccountName.")
    manifest = {
        "apiVersion": RULES.api_version,
        "kind": RULES.name,
        "metadata": {"name": name, "namespace": namespace or "default"},
        "spec": spec | {"dryRun": True, "reconcile": query},
    }
    return manifest, notes
