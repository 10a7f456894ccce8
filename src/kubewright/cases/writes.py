"""The writes that a case makes itself, as kubectl would."""

from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from kubewright.cases import steps as s
from kubewright.cases.cluster import CaseCluster
from kubewright.kube.api.client import Client
from kubewright.model.changes import Apply, Change, Delete, Patch
from kubewright.model.errors import Forbidden, Stale
from kubewright.model.objects import Obj, Ref, key_of, name_of, uid_of
from kubewright.model.reader import Selection
from kubewright.model.values.patches import merge_patch
from kubewright.operators.dynamic.rights import Right, rbac_manifests
from kubewright.operators.dynamic.rule import identity_of
from kubewright.runtime.ownership.marks import as_stored
from kubewright.runtime.process.installation import NAMESPACES
from kubewright.runtime.resources.crds import CRDS

_MANAGER = "kubectl"


async def ref_of(obj: Obj, client: Client) -> Ref:
    kind = (await client.catalog()).find(obj["apiVersion"], obj["kind"])
    assert kind  # the case's file was read against the same CRDs
    return Ref.to(kind, obj)


async def objects_named(ref: Ref, client: Client) -> list[Obj]:
    """A `*` in the name stands for any text, such as a uid that a rule put there."""
    listed = await client.list(Selection(ref.kind, ref.namespace))
    return [each for each in listed.items if fnmatchcase(name_of(each), ref.name)]


async def one_named(ref: Ref, client: Client) -> Obj:
    found = await objects_named(ref, client)
    if len(found) != 1:
        raise s.CaseFailure(
            f"{ref} fits {len(found)} objects" if found else f"{ref} does not exist"
        )
    return found[0]


def renamed(part: Obj, like: Obj) -> Obj:
    return part | {"metadata": part.get("metadata", {}) | {"name": name_of(like)}}


class CaseWriter:
    def __init__(self, cluster: CaseCluster) -> None:
        self._cluster = cluster
        self._admin = cluster.client

    async def install(self, crds: Sequence[Obj]) -> None:
        for crd in crds:
            if not await self._admin.get(Ref(CRDS, "", name_of(crd))):
                await self.apply(crd)

    async def apply(self, obj: Obj) -> None:
        await self.write(s.ApplyObjects([obj]))

    async def grant_account(self, namespace: str, account: str, rights: Sequence[Right]) -> None:
        await self.write(s.ApplyObjects(rbac_manifests(namespace, account, rights)))
        await self._cluster.await_rights(identity_of(namespace, account), rights)

    async def write(self, step: s.ObjectWrite, client: Client | None = None) -> None:
        for ref, content in await self._targets(step):
            if isinstance(step, s.ApplyObjects):
                content = await self._prepared(ref, content)
            writer = (client or self._admin).writer(manager=_MANAGER, conceals=False)
            while True:
                with suppress(Stale):
                    await writer.write(await self._change(step, ref, content))
                    break
            if ref.kind == NAMESPACES and isinstance(step, s.ApplyObjects):
                await self._cluster.await_namespace(ref.name)

    async def write_as(self, step: s.ObjectWrite, user: str, groups: Sequence[str]) -> str | None:
        """Returns a policy's refusal. The user has the right to such writes, and no other."""
        ((ref, _),) = await self._targets(step)
        verbs = ["delete"] if isinstance(step, s.DeleteObjects) else ["create", "patch"]
        rights = [Right("", ref.kind.group, ref.kind.plural, "", verb) for verb in verbs]
        rights.append(rights[-1]._replace(resource=f"{ref.kind.plural}/status"))
        _, role, binding = rbac_manifests("", "admit", rights)
        binding["subjects"] = [{"kind": "User", "name": user}]
        await self.write(s.ApplyObjects([role, binding]))
        await self._cluster.await_rights(user, rights)
        try:
            await self.write(step, self._admin.impersonating(user, groups))
        except Forbidden as error:
            if ".kubewright.dev" not in error.message:
                raise
            return error.message.partition("denied the request: ")[2]
        finally:
            await self.write(s.DeleteObjects([await ref_of(binding, self._admin)]))
        return None

    async def _change(self, step: s.ObjectWrite, ref: Ref, content: Obj) -> Change:
        if isinstance(step, s.ApplyObjects):
            return Apply(ref=ref, body=content, before=await self._admin.get(ref), manager=_MANAGER)
        before = await one_named(ref, self._admin)
        ref, patch = Ref.to(ref.kind, before), as_stored(ref.kind, renamed(content, before))
        if isinstance(step, s.PatchObjects):
            return Patch(ref=ref, patch=patch, before=before)
        return Delete(ref=ref, before=before)

    async def _targets(self, step: s.ObjectWrite) -> list[tuple[Ref, Obj]]:
        if isinstance(step, s.DeleteObjects):
            return [(ref, {}) for ref in step.refs]
        return [(await ref_of(each, self._admin), each) for each in step[0]]

    async def _prepared(self, ref: Ref, obj: Obj) -> Obj:
        """Makes its namespace, and finds the uids of its owners."""
        if ref.namespace and not await self._admin.get(Ref(NAMESPACES, "", ref.namespace)):
            named = {"metadata": {"name": ref.namespace}}
            await self.apply({"apiVersion": "v1", "kind": "Namespace", **named})
        if created := obj["metadata"].get("creationTimestamp"):
            self._cluster.log.backdated[obj["kind"], *key_of(obj)] = created
        owners = [await self._owner(ref, e) for e in obj["metadata"].get("ownerReferences") or ()]
        set_by_a_server = ("uid", "resourceVersion", "creationTimestamp", "managedFields")
        metadata: Obj = dict.fromkeys(set_by_a_server) | {"ownerReferences": owners or None}
        return as_stored(ref.kind, merge_patch(obj, {"metadata": metadata}))

    async def _owner(self, child: Ref, reference: Obj) -> Obj:
        kind = (await self._admin.catalog()).resolve(reference.get("kind", ""))
        ref = Ref(kind, child.namespace if kind.namespaced else "", reference.get("name", ""))
        if not (owner := await self._admin.get(ref)):
            raise s.CaseFailure(f"{ref} must come before {child}, which it owns")
        return reference | {"apiVersion": kind.api_version, "kind": kind.name, "uid": uid_of(owner)}
