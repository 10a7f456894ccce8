"""Small ways to change a sandbox, shared by the runtime's tests."""

from kubewright.kube.api.writer import ApiWriter
from kubewright.model.changes import Create, Delete, Patch
from kubewright.model.kinds import Kind
from kubewright.model.objects import Ref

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
