"""What must be in a cluster before the Kanidm operator runs."""

from kubewright.model.objects import Obj
from kubewright.operators.kanidm.api.identities import IDENTITIES
from kubewright.operators.kanidm.api.policies import policies
from kubewright.operators.kanidm.api.restore import KanidmRestore
from kubewright.operators.kanidm.api.server import Kanidm

RESOURCES = (Kanidm, KanidmRestore, *IDENTITIES)


def manifests() -> list[Obj]:
    return [*policies(), *(each.crd() for each in RESOURCES)]
