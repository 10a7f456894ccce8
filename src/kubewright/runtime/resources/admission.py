"""The kinds of admission control, and policies for what a CRD's own rules cannot check."""

from collections.abc import Mapping, Sequence

from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj

_GROUP = "admissionregistration.k8s.io"
POLICIES = Kind(_GROUP, "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False)
BINDINGS = Kind(
    _GROUP, "v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", False
)
VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS = (
    Kind(_GROUP, "v1", name, f"{name.lower()}s", False)
    for name in ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration")
)


def policy(
    name: str, kind: Kind, validations: Sequence[Obj], variables: Mapping[str, str]
) -> list[Obj]:
    """A policy and its binding. They pass an unchanged spec, so a finalizer can always go."""
    spec: Obj = {
        "failurePolicy": "Fail",
        # With the server's defaults spelt out, or each apply would count as a change.
        "matchConstraints": {
            "matchPolicy": "Equivalent",
            "namespaceSelector": {},
            "objectSelector": {},
            "resourceRules": [
                {
                    "apiGroups": [kind.group],
                    "apiVersions": ["*"],
                    "operations": ["CREATE", "UPDATE"],
                    "resources": [kind.plural],
                    "scope": "*",
                }
            ],
        },
        "matchConditions": [
            {
                "name": "new-or-changed-spec",
                "expression": "oldObject == null || object.spec != oldObject.spec",
            }
        ],
        "variables": [{"name": key, "expression": text} for key, text in variables.items()],
        "validations": list(validations),
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        {"apiVersion": of.api_version, "kind": of.name, "metadata": {"name": name}, "spec": body}
        for of, body in ((POLICIES, spec), (BINDINGS, binding))
    ]
