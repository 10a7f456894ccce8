"""A container's memory limit, as the kernel enforces it."""

from tests.e2e.test_install import KINDS, check_pods_are_well, helm_install, home  # noqa: F401
from tests.harness.server import connect
from tests.operators.dynamic.greedy import GREEDY, check_greedy_rules_fail_alone
from tests.operators.dynamic.lab import Lab


async def test_a_rule_that_outgrows_the_limit_fails_alone(cluster, home, namespace):  # noqa: F811
    helm_install(cluster, home, KINDS | {"resources": {"limits": {"memory": "128Mi"}}})
    async with connect(cluster.kubeconfig) as client:
        await check_greedy_rules_fail_alone(ClusterLab(client, namespace))
    check_pods_are_well(cluster, home, 1)
    cluster.kubectl("delete", "dynamicoperators", "neighbour", *GREEDY, "-n", namespace)


class ClusterLab(Lab):
    """For acting only: the operator is the chart's, so it needs no sandbox."""

    def __init__(self, client, namespace):
        self.client, self.namespace = client, namespace
