"""The image, as a locked-down pod."""

import json
from importlib.metadata import version

from tests.e2e.harness.programs import CHECKOUT
from tests.e2e.pods import finish, pod, python

QUERY = 'MATCH (c:ConfigMap {name: "greeting"}) RETURN c.data.text'


def test_it_runs_kubewright_as_a_numbered_user_on_a_read_only_root(cluster, namespace, image):
    printed = finish(cluster, namespace, pod("version", image, args=["version"]))
    assert printed == f"kubewright {version('kubewright')}\n"
    script = "import os; print(os.getuid(), os.getgid(), os.statvfs('/').f_flag & os.ST_RDONLY)"
    assert finish(cluster, namespace, pod("id", image, command=python(script))) == "65532 65532 1\n"


def test_a_query_has_exactly_the_rights_of_its_service_account(cluster, kubectl, namespace, image):
    here = f"--namespace={namespace}"
    kubectl("create", "configmap", "greeting", "--from-literal=text=hello", here)
    kubectl("create", "serviceaccount", "reader", here)
    kubectl("create", "role", "reader", "--verb=get,list", "--resource=configmaps", here)
    account = f"--serviceaccount={namespace}:reader"
    kubectl("create", "rolebinding", "reader", "--role=reader", account, here)

    allowed = pod("allowed", image, args=["query", QUERY], spec={"serviceAccountName": "reader"})
    assert json.loads(finish(cluster, namespace, allowed))["c"][0]["data"] == {"text": "hello"}
    refused = finish(cluster, namespace, pod("refused", image, args=["query", QUERY]), "Failed")
    assert f"system:serviceaccount:{namespace}:default" in refused


def test_it_holds_pinned_versions_and_bytecode_and_no_build_settings(cluster, namespace, image):
    script = """if True:
        import importlib.metadata, importlib.util, json, os, pathlib
        folders = [pathlib.Path("/opt/kubewright/lib"), pathlib.Path(json.__file__).parent]
        sources = [str(path) for folder in folders for path in folder.rglob("*.py")]
        print(json.dumps({
            "packages": [f"{d.name}=={d.version}" for d in importlib.metadata.distributions()],
            "compiled": {s: os.path.exists(importlib.util.cache_from_source(s)) for s in sources},
            "settings": [p for p in ("/etc/pip.conf", "/run/secrets/ca") if os.path.exists(p)],
        }))
    """
    found = json.loads(finish(cluster, namespace, pod("look", image, command=python(script))))
    pinned = (CHECKOUT / "constraints.txt").read_text().splitlines()
    assert set(found["packages"]) - set(pinned) == {f"kubewright=={version('kubewright')}"}
    assert any(source.endswith("/kubewright/cli/main.py") for source in found["compiled"])
    assert [source for source, compiled in found["compiled"].items() if not compiled] == []
    assert found["settings"] == []
