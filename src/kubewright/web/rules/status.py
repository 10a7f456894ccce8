"""The rules page: how each DynamicOperator is doing, and what it would change now."""

from kubewright.engine.execute.decision import MAX_ROWS
from kubewright.model.errors import Forbidden, NotFound
from kubewright.model.objects import Obj, Ref, key_of
from kubewright.model.reader import Selection
from kubewright.operators.dynamic.api import RULES, DynamicOperator
from kubewright.operators.dynamic.ha.liveness import NO_OPERATOR, RuleState, RuleStates
from kubewright.operators.dynamic.plan import forecast, progress_so_far
from kubewright.operators.dynamic.rule import RuleTarget, prepare
from kubewright.operators.dynamic.state.records import Records
from kubewright.web.console import Console, preview_in
from kubewright.web.queries.proposals import MAX_CHANGES
from kubewright.web.views.dependents import dependents_of
from kubewright.web.views.graph import ref_view
from kubewright.web.views.health import ObjectHealth, health_of
from kubewright.web.views.results import difference_view


async def list_rules(console: Console, namespace: str) -> Obj:
    """Those of every namespace, or of this one if the user may see no more."""
    client, only = console.home.client(), ""
    try:
        try:
            listing = await client.list(Selection(RULES))
        except Forbidden:
            listing, only = await client.list(Selection(RULES, namespace)), namespace
    except NotFound:
        return {"installed": False, "rules": [], "only": ""}
    states = RuleStates(console.home.live())
    rules = [_rule_view(e, await states.of(e)) for e in sorted(listing.items, key=key_of)]
    return {"installed": True, "rules": rules, "only": only, "doubt": states.doubt}


def _rule_view(rule: Obj, state: RuleState) -> Obj:
    if state.reason == NO_OPERATOR:
        health = ObjectHealth("bad", "No operator")
    elif state.ready is None:
        health = ObjectHealth("none", "Not picked up")
    else:
        health = health_of(RULES, rule)._replace(note=state.reason)
    details = {"message": state.message, "spec": rule["spec"], "status": rule.get("status") or {}}
    details["unattended"] = state.reason == NO_OPERATOR
    return ref_view(Ref.to(RULES, rule)) | health._asdict() | details


async def plan_of(console: Console, manifest: Obj, *, reveal: bool) -> Obj:
    """As `kubewright plan`: with the rule's own rights, and every write a dry run."""
    cluster, target = console.home, RuleTarget(DynamicOperator.from_dict(manifest))
    records = await progress_so_far(target, cluster.live())
    preview = preview_in(cluster, target.identity)
    rules = await prepare(target, cluster.live(target.identity), console.custom)
    found = await forecast(
        rules,
        lambda: cluster.live(target.identity),
        preview,
        records or Records(),
        None,
        MAX_ROWS,
        cluster.live(),
    )
    if records is None:
        found.notes.append("You may not read the rule's progress, so it is planned as a new rule.")
    # One statement may copy a Secret's value to where the next one's diff would show it.
    conceal = not reveal and any(each.conceal for each in preview.differences)
    dependents = await dependents_of(preview, cluster.live())
    return {
        "watched": found.watched,
        "notes": [*found.notes, *dependents.notices],
        "failures": found.failures,
        "total": len(preview.differences),
        "differences": [
            difference_view(each, conceal=conceal) | dependents.view(each)
            for each in preview.differences[:MAX_CHANGES]
        ],
    }
