"""What must be in a cluster before any rule may run: our CRDs and the admission policy."""

from functools import cache

from kubewright.model.fields import Fields
from kubewright.model.objects import Obj, Ref
from kubewright.model.reader import Reader, read_one
from kubewright.operators.dynamic.api import (
    LEDGERS,
    RULES,
    SPEC_FIELDS,
    DynamicOperator,
    RuleLedger,
)
from kubewright.operators.dynamic.problems import Problem
from kubewright.runtime.resources import admission
from kubewright.runtime.resources.crds import CRDS

POLICY_NAME = f"{RULES.plural}.kubewright.dev"
RULES_CRD = Ref(CRDS, "", RULES.resource)
WEBHOOKS_NAME = "kubewright-policies"
WEBHOOK_KINDS = {"mutate": admission.MUTATING_WEBHOOKS, "validate": admission.VALIDATING_WEBHOOKS}
GENERATED_KINDS = (admission.POLICIES, admission.BINDINGS)
WEBHOOKS_LABEL = "kubewright.dev/policies"
"""On the objects of those kinds that an operator writes, with its shard as the value."""
_INSTALL = "run: kubewright crds | kubectl apply --server-side --force-conflicts -f -"


def _webhook_check(condition: str, what: str, resource: str) -> Obj:
    """Such a rule has the power of a webhook, whatever the rights of its ServiceAccount."""
    may = f"authorizer.group('{admission.POLICIES.group}').resource('{resource}').check('create')"
    return {
        "expression": f"!({condition}) || {may}.allowed()",
        "message": f"to write a rule with {what}, you need the verb create on {resource}",
        "reason": "Forbidden",
    }


_WEBHOOK_CHECKS = [
    _webhook_check(
        "has(object.spec.enforcement) && object.spec.enforcement != 'Audit'",
        "the enforcement Warn or Deny",
        admission.VALIDATING_WEBHOOKS.plural,
    ),
    _webhook_check("has(object.spec.mutate)", "mutate", admission.MUTATING_WEBHOOKS.plural),
]


def manifests() -> list[Obj]:
    """The policy comes first, so that no rule can be created ahead of it."""
    return [*_policy(), *crds()]


@cache
def crds() -> tuple[Obj, ...]:
    return RuleLedger.crd(), DynamicOperator.crd()


def _policy() -> list[Obj]:
    account = "variables.account"
    may_impersonate = (
        "authorizer.group('').resource('serviceaccounts').namespace(request.namespace)"
        f".name({account}).check('impersonate').allowed()"
    )
    may_escalate = (
        f"authorizer.group('{RULES.group}').resource('{RULES.plural}').check('escalate').allowed()"
    )
    validations = [
        {
            "expression": f"{account} == '' || {may_impersonate}",
            "message": "to name a ServiceAccount in spec.serviceAccountName, "
            "you need the verb impersonate on it",
            "reason": "Forbidden",
        },
        {
            "expression": f"{account} != '' || {may_escalate}",
            "message": "a rule without spec.serviceAccountName has the operator's rights; "
            "name a ServiceAccount, or get the verb escalate on dynamicoperators cluster-wide",
            "reason": "Forbidden",
        },
        *_WEBHOOK_CHECKS,
    ]
    named = "has(object.spec.serviceAccountName) ? object.spec.serviceAccountName : ''"
    return admission.policy(POLICY_NAME, RULES, validations, {"account": named})


async def has_ledger_crd(reader: Reader) -> bool:
    return bool(await read_one(reader, Ref(CRDS, "", LEDGERS.resource), _OUR_FIELDS))


async def check_installation(reader: Reader, *, policy: bool) -> None:
    """Raises a Problem that says what is missing."""
    rules = await read_one(reader, RULES_CRD, _OUR_FIELDS)
    if not rules or not all(map(_keeps_our_fields, rules["spec"]["versions"])):
        # Cyphernetes' schema would silently drop dryRun, suspend and serviceAccountName.
        raise Problem("NotInstalled", f"the DynamicOperator CRD is not Kubewright's; {_INSTALL}")
    if not await has_ledger_crd(reader):
        raise Problem("NotInstalled", f"the RuleLedger CRD is missing; {_INSTALL}")
    if not policy:
        return
    found = await read_one(reader, Ref(admission.POLICIES, "", POLICY_NAME), _CHECKS)
    binding = await read_one(reader, Ref(admission.BINDINGS, "", POLICY_NAME), Fields.of("spec"))
    spec = binding["spec"] if binding else {}
    if (
        not found
        or not _checks_webhooks(found)
        or spec.get("policyName") != POLICY_NAME
        or "Deny" not in spec["validationActions"]
    ):
        message = "the admission policy that says who may write rules is missing or out of date"
        raise Problem("NotInstalled", f"{message}; {_INSTALL}")


_CHECKS = Fields.of("spec.validations.expression")


def _checks_webhooks(policy: Obj) -> bool:
    stated = {each["expression"] for each in policy["spec"].get("validations", ())}
    return all(each["expression"] in stated for each in _WEBHOOK_CHECKS)


_SPEC_SCHEMA = ("schema", "openAPIV3Schema", "properties", "spec", "properties")
_OUR_FIELDS = Fields.of(*(("spec", "versions", *_SPEC_SCHEMA, f, "type") for f in SPEC_FIELDS))


def _keeps_our_fields(version: Obj) -> bool:
    for key in _SPEC_SCHEMA:
        version = version.get(key, {})
    return all(field in version for field in SPEC_FIELDS)
