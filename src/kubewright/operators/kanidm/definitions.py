"""What must be in a cluster before the Kanidm operator runs."""

import kubewright as kw
from kubewright.operators.kanidm.api.identities import IDENTITIES
from kubewright.operators.kanidm.api.policies import policies
from kubewright.operators.kanidm.api.restore import KanidmRestore
from kubewright.operators.kanidm.api.server import Kanidm

RESOURCES = (Kanidm, KanidmRestore, *IDENTITIES)


def manifests() -> list[kw.JsonDict]:
    return [*policies(), *(each.crd() for each in RESOURCES)]
