import pytest

from kubewright.operators.kanidm.api.identities import IDENTITIES
from kubewright.operators.kanidm.api.server import Kanidm
from tests.operators.kanidm.kanidmd import PROGRAM, running_kanidmd
from tests.operators.kanidm.stand_in import running_stand_in
from tests.support import install


@pytest.fixture(scope="session")
def kanidm_crds(sandbox):
    install(sandbox, Kanidm, *IDENTITIES)


@pytest.fixture(scope="session")
def kanidmd(servers, tmp_path_factory):
    """The real server, as a `kanidmd.Server`. Tests share it, so each needs names of its own."""
    if not PROGRAM:
        pytest.skip("KANIDMD does not name a kanidmd")
    with running_kanidmd(tmp_path_factory.mktemp("kanidmd")) as server:
        yield server


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    with running_stand_in(tmp_path_factory.mktemp("stand-in")) as server:
        yield server


@pytest.fixture(scope="session")
def kanidm_server(servers, request):
    """The real server if there is one, or else the stand-in. An indirect parameter names one."""
    usual = "kanidmd" if PROGRAM else "stand_in"
    return request.getfixturevalue(getattr(request, "param", usual))
