"""Where Kubernetes' workloads keep their pods' specs."""

from kubewright.model.kinds import Kind

_TEMPLATE = ("spec", "template")
POD_TEMPLATES: dict[str, tuple[str, ...]] = {
    "pods": (),
    "replicasets.apps": _TEMPLATE,
    "deployments.apps": _TEMPLATE,
    "statefulsets.apps": _TEMPLATE,
    "daemonsets.apps": _TEMPLATE,
    "jobs.batch": _TEMPLATE,
    "cronjobs.batch": ("spec", "jobTemplate", *_TEMPLATE),
    "replicationcontrollers": _TEMPLATE,
    "podtemplates": ("template",),
}
"""By resource: the path to a pod, or to the pattern for its pods."""


def pod_spec_path(kind: Kind) -> tuple[str, ...]:
    """Any other kind is taken to follow a Deployment, as Argo's Rollouts do."""
    return *POD_TEMPLATES.get(kind.resource, _TEMPLATE), "spec"
