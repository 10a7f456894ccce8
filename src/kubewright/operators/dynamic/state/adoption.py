"""Which existing objects a rule with `adopt` may take over."""

from kubewright.model.objects import Obj, Ref, annotations_of
from kubewright.operators.dynamic.state.owner import RuleExists, rule_in
from kubewright.runtime.ownership.marks import OWNER
from kubewright.runtime.ownership.namespaces import is_namespace


async def why_not_adopt(ref: Ref, live: Obj, rule_exists: RuleExists | None) -> str:
    """Empty if it may. `rule_exists` is None for a rule that does not adopt."""
    if rule_exists is None:
        return "spec.adopt would take over what no controller or rule owns"
    for owner in live["metadata"].get("ownerReferences") or ():
        if owner.get("controller"):
            return f"its controller is the {owner['kind']} {owner['name']}"
    if mark := annotations_of(live).get(OWNER):
        rule = rule_in(mark)
        return f"it belongs to {mark}" if not rule or await rule_exists(rule) else ""
    # Whoever names a watched object often chooses the name of its Namespace.
    is_system = is_namespace(ref) and (ref.name == "default" or ref.name.startswith("kube-"))
    return "it is the cluster's own" if is_system else ""
