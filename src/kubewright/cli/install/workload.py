"""Deploying and removing the dynamic operator. Its objects are the chart's, in workload.json."""

import json
import shlex
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from kubewright.cli.install.definitions import definitions, install
from kubewright.cli.install.finalizers import release_installation, release_users_objects
from kubewright.cli.install.helm import is_uninstalling
from kubewright.cli.install.installer import Installer
from kubewright.cli.install.names import NAMESPACE
from kubewright.cli.output.terminal import say
from kubewright.model.changes import Create
from kubewright.model.errors import Forbidden, KubewrightError
from kubewright.model.fields import Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, labels_of, name_of, namespace_of
from kubewright.model.reader import Selection
from kubewright.model.values.selectors import Selector
from kubewright.runtime.process.installation import DEPLOYMENTS, NAMESPACES

WORKLOAD_FILE = Path(__file__).with_name("workload.json")
MANAGED_BY = "app.kubernetes.io/managed-by"
MANAGER = "kubewright"
"""What `MANAGED_BY` says of the objects of `operator deploy` and of install.yaml."""

_INSTANCE = "app.kubernetes.io/instance"
_KINDS_ROLE = ("ClusterRole", "kubewright-dynamic-kinds")
_REPLICA_SETS = Kind("apps", "v1", "ReplicaSet", "replicasets")
_PODS = Kind("", "v1", "Pod", "pods")


def _objects(namespace: str) -> list[Obj]:
    text = WORKLOAD_FILE.read_text().replace(NAMESPACE, json.dumps(namespace)[1:-1])
    objects: list[Obj] = json.loads(text)
    return objects


def _adapted(obj: Obj, kinds: Sequence[Kind], image: str | None) -> Obj:
    if (obj["kind"], name_of(obj)) == _KINDS_ROLE:
        whole, status = obj["rules"]  # as the chart grants them for any one kind
        obj["rules"] = [
            rule | {"apiGroups": [kind.group], "resources": [resource]}
            for kind in kinds
            for rule, resource in ((whole, kind.plural), (status, f"{kind.plural}/status"))
        ]
    elif image and obj["kind"] == DEPLOYMENTS.name:
        obj["spec"]["template"]["spec"]["containers"][0]["image"] = image
    return obj


async def deploy(
    installer: Installer, namespace: str, spellings: list[str], image: str | None
) -> None:
    catalog = await installer.client.catalog()
    kinds = list(dict.fromkeys(map(catalog.resolve, spellings)))
    for other in await _find(installer, DEPLOYMENTS, "", _labels_of("dynamic")):
        if not _belongs(other, namespace, None):
            raise KubewrightError(f"{_introduce(other)}, and two would run each rule twice")
    home = Ref(NAMESPACES, "", namespace)
    is_new = await installer.client.get(home) is None
    if is_new:
        await installer.writer().write(Create(ref=home, body={}))
    await install(installer, definitions(["dynamic"]))
    for obj in _objects(namespace):
        if installer.dry_run and is_new and namespace_of(obj):  # the server has nowhere to try it
            installer.announce(await installer.ref(obj), "created")
        else:
            await installer.apply(_adapted(obj, kinds, image))
    if not installer.dry_run:
        say(f"To see it start: kubectl rollout status deployment/kubewright-dynamic -n {namespace}")


async def remove(
    installer: Installer,
    operator: str,
    namespace: str,
    helm_release: str | None,
    revision: int | None,
) -> None:
    """The operator stops first, or it would put its finalizers back.

    Only the chart's hook gives a `revision`. Applying the output of `helm template` runs that
    hook too, so it acts only while Helm is uninstalling the release.
    """
    if revision and not await is_uninstalling(installer, namespace, helm_release or "", revision):
        say(f"Nothing was removed: Helm is not uninstalling the release {helm_release}.")
        return
    labels = _labels_of(operator) | _marks(helm_release)
    own = await _find(installer, DEPLOYMENTS, namespace, labels)
    other = await _another_running(installer, operator, namespace, helm_release)
    if other and not own and not helm_release:
        raise KubewrightError(f"nothing was removed: {_introduce(other)}")
    for deployment in own:
        await installer.delete(Ref.to(DEPLOYMENTS, deployment), deployment)
    await installer.wait(partial(_still_running, installer, namespace, labels))
    if other:
        say(f"The finalizers stay: {_introduce(other)}")
    else:
        await release_users_objects(installer, operator, search=revision is None)
    await release_installation(installer, operator)
    # Cluster-wide roles have one name, so they may be the other's.
    if helm_release or other or operator != "dynamic":
        return
    for obj in reversed(_objects(namespace)):
        ref = await installer.ref(obj)
        found = await installer.client.get(ref) if ref.kind != DEPLOYMENTS else None
        if found and labels_of(found).get(MANAGED_BY) == MANAGER:
            await installer.delete(ref, found)


def _labels_of(operator: str) -> dict[str, str]:
    return {"app.kubernetes.io/part-of": "kubewright", "app.kubernetes.io/component": operator}


def _marks(helm_release: str | None) -> dict[str, str]:
    return {MANAGED_BY: "Helm", _INSTANCE: helm_release} if helm_release else {MANAGED_BY: MANAGER}


def _belongs(deployment: Obj, namespace: str, helm_release: str | None) -> bool:
    marked = _marks(helm_release).items() <= labels_of(deployment).items()
    return marked and namespace_of(deployment) == namespace


def _introduce(deployment: Obj) -> str:
    labels, namespace = labels_of(deployment), namespace_of(deployment)
    command = ["kubewright", "operator", "remove"]
    if labels.get(MANAGED_BY) == "Helm":
        command = ["helm", "uninstall", labels.get(_INSTANCE, "")]
    how = shlex.join([*command, "-n", namespace])
    return f"an operator is installed as {Ref.to(DEPLOYMENTS, deployment)} (`{how}` removes it)"


async def _another_running(
    installer: Installer, operator: str, namespace: str, helm_release: str | None
) -> Obj | None:
    with suppress(Forbidden):  # Helm's hook may look only in its own namespace
        for each in await _find(installer, DEPLOYMENTS, "", _labels_of(operator)):
            if each["spec"]["replicas"] and not _belongs(each, namespace, helm_release):
                return each
    return None


async def _still_running(installer: Installer, namespace: str, labels: dict[str, str]) -> str:
    """ReplicaSets come first, since one could still start a pod."""
    for kind in (_REPLICA_SETS, _PODS):
        for each in await _find(installer, kind, namespace, labels):
            if each.get("status", {}).get("phase") not in ("Failed", "Succeeded"):
                return f"{Ref.to(kind, each)} is still there; run this again once it is gone"
    return ""


async def _find(
    installer: Installer, kind: Kind, namespace: str, labels: dict[str, str]
) -> list[Obj]:
    fields = Fields.of("metadata.labels", "spec.replicas", "status.phase")
    selection = Selection(kind, namespace, labels=Selector.equal_to(labels), fields=fields)
    return list((await installer.live().open(selection)).all())
