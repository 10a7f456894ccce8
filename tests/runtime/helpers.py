"""Small ways to change a sandbox, shared by the runtime's tests."""

from kubewright.kube.api.writer import ApiWriter
from kubewright.model.changes import Create, Delete, Patch
from kubewright.model.kinds import Kind
from kubewright.model.objects import Ref
from tests.support import apply

CONFIG_MAP = Kind("", "v1", "ConfigMap", "configmaps")


class ConfigMaps:
    """Writes ConfigMaps, behind the caches' back unless given their writer."""

    def __init__(self, client, namespace, writer=None):
        self.writer = writer or ApiWriter(client)
        self.namespace = namespace

    async def create(self, name, data=None, **metadata):
        metadata = {"name": name, "namespace": self.namespace} | metadata
        body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
        return (await self.writer.write(Create(ref=Ref.to(CONFIG_MAP, body), body=body))).after

    async def patch(self, obj, **patch):
        change = Patch(ref=Ref.to(CONFIG_MAP, obj), patch=patch, before=obj)
        return (await self.writer.write(change)).after

    async def delete(self, obj):
        await self.writer.write(Delete(ref=Ref.to(CONFIG_MAP, obj), before=obj))


def grant(sandbox, user, namespace=None, verbs=("get", "list", "watch"), role=None, **rule):
    """Gives `user` rights, by default to read ConfigMaps under a role of the same name."""
    role = role or user
    kind = "Role" if namespace else "ClusterRole"
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": role}}
    if "nonResourceURLs" not in rule:
        rule = {"apiGroups": [""], "resources": ["configmaps"]} | rule
    binding = {
        "kind": f"{kind}Binding",
        "roleRef": {"kind": kind, "name": role},
        "subjects": [{"kind": "User", "name": user}],
    }
    rules = {"kind": kind, "rules": [rule | {"verbs": verbs}]}
    apply(sandbox, head | rules, head | binding, namespace=namespace)


def install(sandbox, *resources):
    apply(sandbox, *(resource.crd() for resource in resources))
    names = (f"crd/{resource.kind_info.resource}" for resource in resources)
    sandbox.kubectl("wait", "--for=condition=Established", *names)
