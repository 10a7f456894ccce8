"""The four rules that Cyphernetes users start from, which must work as they are written."""

import textwrap


def _manifest(name, kind, event, query):
    return f"""\
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata:
  name: {name}
  namespace: default
spec:
  resourceKind: {kind}
  namespace: default
  {event}: |
{textwrap.indent(textwrap.dedent(query).strip(), "    ")}
"""


POD_CLEANER = _manifest(
    "pod-cleaner",
    "pods",
    "onUpdate",
    """
    MATCH (p:Pod {name: "{{$.metadata.name}}"})
    WHERE p.status.phase = "Failed"
    DELETE p;
    """,
)
CLEANUP_OPERATOR = _manifest(
    "cleanup-operator",
    "jobs",
    "onUpdate",
    """
    MATCH (j:Job {name: "{{$.metadata.name}}"})
    WHERE j.status.completionTime != NULL
      AND j.status.succeeded > 0
    DELETE j;
    """,
)
RESOURCE_VALIDATOR = _manifest(
    "resource-validator",
    "pods",
    "onCreate",
    """
    MATCH (p:Pod {name: "{{$.metadata.name}}"})
    WHERE NOT EXISTS(p.spec.containers[0].resources.limits)
    DELETE p;
    """,
)
SERVICE_HEALTH = _manifest(
    "service-health",
    "services",
    "onUpdate",
    """
    MATCH (s:Service {name: "{{$.metadata.name}}"})
    WHERE NOT (s)->(:core.Endpoints)
    DELETE s;
    """,
)
GUIDE = (POD_CLEANER, CLEANUP_OPERATOR, RESOURCE_VALIDATOR, SERVICE_HEALTH)
