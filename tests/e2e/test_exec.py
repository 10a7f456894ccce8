"""Running a program in a pod, as a reconciler does."""

import pytest

import kubewright as kw
from kubewright.kinds import Pod
from kubewright.model.errors import LimitExceeded, NotFound, Unavailable
from tests.e2e.pods import pod, python
from tests.support import apply


async def test_a_programs_output_and_each_way_to_fail(cluster, kubectl, namespace, image):
    waiting = python("import time; time.sleep(600)")
    nowhere = {"nodeSelector": {"no-such": "node"}}
    pods = pod("up", image, command=waiting), pod("pending", image, spec=nowhere)
    apply(cluster, *pods, namespace=namespace)
    kubectl("wait", "--for=condition=Ready", "pod/up", "-n", namespace, "--timeout=90s")
    async with kw.connect(cluster.kubeconfig, namespace=namespace) as view:
        up, text = Pod("up"), "a b&command=c; $HOME 'é'"
        script = "import sys; print(sys.argv[1]); print('aside', file=sys.stderr); sys.exit(3)"
        done = await view.exec(up, [*python(script), text], container="main")
        assert (done.returncode, done.stdout, done.stderr) == (3, f"{text}\n", "aside\n")
        assert (await view.exec(up, python("print('é' * 10**6)"))).stdout == "é" * 10**6 + "\n"

        with pytest.raises(LimitExceeded, match="4 MiB"):
            await view.exec(up, python("print('x' * 5 * 2**20)"))
        with pytest.raises(kw.ApiError, match="cannot run no-such-program"):
            await view.exec(up, ["no-such-program"])
        with pytest.raises(Unavailable, match="pending"):
            await view.exec(Pod("pending"), ["true"])
        with pytest.raises(NotFound, match="absent"):
            await view.exec(Pod("absent"), ["true"])
