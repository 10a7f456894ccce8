"""What must be in a cluster before the Kanidm operator runs."""

from kubewright.model.objects import Obj
from kubewright.operators.kanidm.identities.api import IDENTITIES
from kubewright.operators.kanidm.policies import policies
from kubewright.operators.kanidm.restore.api import KanidmRestore
from kubewright.operators.kanidm.server.api import Kanidm

RESOURCES = (Kanidm, KanidmRestore, *IDENTITIES)


def manifests() -> list[Obj]:
    return [*policies(), *(each.crd() for each in RESOURCES)]
