"""Runs cases on a real control plane, which is emptied after each."""

import asyncio
import socket
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from secrets import token_hex
from typing import Any

from kubewright.cases.cluster import CaseCluster, CaseLog
from kubewright.kube.api.client import Client, Listing, WatchEvent
from kubewright.kube.api.paths import collection_path, object_path
from kubewright.kube.auth.config import Config, load_config
from kubewright.language.values.times import Time
from kubewright.model.changes import Apply, Create
from kubewright.model.clock import clock, timestamp
from kubewright.model.errors import ApiError, Forbidden, NotFound
from kubewright.model.fields import EVERYTHING, IDENTITY, Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, key_of, name_of, uid_of, version_of
from kubewright.model.reader import Selection
from kubewright.operators.dynamic.installation import WEBHOOK_KINDS, WEBHOOKS_NAME
from kubewright.operators.dynamic.rights import Right, missing_rights
from kubewright.operators.dynamic.settings import WebhookEndpoint
from kubewright.runtime.process.installation import NAMESPACES, SERVICE_ACCOUNTS
from kubewright.runtime.resources.crds import CRDS
from kubewright.sandbox.control_plane import Sandbox

_PROBE = Ref(Kind("", "v1", "PodTemplate", "podtemplates"), "kube-node-lease", "kubewright-probe")
_MERGE = "application/merge-patch+json"


class _CaseSandbox(Sandbox):
    # A case says itself what a workload's status is, and which pods it has.
    _controllers = (
        "clusterrole-aggregation-controller,garbage-collector-controller,namespace-controller,"
        "persistentvolumeclaim-protection-controller,resourcequota-controller,"
        "serviceaccount-controller"
    )


class SandboxCluster(CaseCluster):
    """Close it when the last case has run."""

    patience = 20
    poll_seconds = 0.005
    client: "_RestampingClient"

    def __init__(self) -> None:
        self._running = AsyncExitStack()
        self._crds: Sequence[Obj] | None = None
        """Those that the control plane has. None unless it can take another case."""

    async def aclose(self) -> None:
        await self._running.aclose()

    @asynccontextmanager
    async def fresh(self, crds: Sequence[Obj]) -> AsyncIterator[None]:
        if crds != self._crds:
            await self._start(crds)
        self._crds, self._webhooks_in_force = None, dict.fromkeys(WEBHOOK_KINDS, "")
        self.log = CaseLog()
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        self.endpoint = WebhookEndpoint(
            bind_address=address, namespace="kube-system", url=f"https://{address}"
        )
        async with _RestampingClient(load_config(self._sandbox.kubeconfig), self.log) as client:
            self.client = client
            try:
                yield
            finally:
                if client.written_uids.isdisjoint(self._own_uids):
                    await self._empty()
                    self._crds = crds

    async def _start(self, crds: Sequence[Obj]) -> None:
        await self.aclose()
        self._sandbox = _CaseSandbox()
        self._running.callback(self._sandbox.stop)
        await asyncio.to_thread(self._sandbox.start)
        async with Client(load_config(self._sandbox.kubeconfig)) as client:
            for crd in crds:
                await client.writer().write(Create(ref=Ref(CRDS, "", name_of(crd)), body=crd))

            async def are_served() -> bool:
                catalog = await client.catalog(refresh=True)
                kinds = [catalog.get(name_of(each)) for each in crds]
                return all([kind and await client.schema(kind) for kind in kinds])

            await self._until(are_served)
            await asyncio.to_thread(self._sandbox.restart_controllers)
            kinds = (kind for kind in await client.catalog() if kind.listable)
            lists = (client.list(Selection(kind, fields=IDENTITY)) for kind in kinds)
            own = (each for found in await asyncio.gather(*lists) for each in found.items)
            self._own_uids = set(filter(None, map(uid_of, own)))

    async def _empty(self) -> None:
        """With no regard for finalizers, since the operator that would release them has stopped."""
        client, catalog = self.client, await self.client.catalog()
        written = filter(None, (catalog.find(*each) for each in list(client.written_kinds)))
        for kind in dict.fromkeys((*WEBHOOK_KINDS.values(), *written, SERVICE_ACCOUNTS)):
            if kind.listable and kind != NAMESPACES:
                await asyncio.gather(*map(self._remove, await self._left_of(kind)))
            if kind in WEBHOOK_KINDS.values():
                await self.await_webhooks()
        await asyncio.gather(*map(self._remove, await self._left_of(NAMESPACES)))

    async def _left_of(self, kind: Kind) -> list[Ref]:
        listed = (await self.client.list(Selection(kind, fields=IDENTITY))).items
        return [Ref.to(kind, each) for each in listed if uid_of(each) not in self._own_uids]

    async def _remove(self, ref: Ref) -> None:
        request, path = self.client.request, object_path(ref)
        now = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        with suppress(NotFound):
            await request("DELETE", path, body=now)
            await request(
                "PATCH", path, body={"metadata": {"finalizers": None}}, content_type=_MERGE
            )
            if ref.kind == NAMESPACES:
                await self._remove(Ref(SERVICE_ACCOUNTS, ref.name, "default"))
                finished = {"metadata": {"name": ref.name}, "spec": {"finalizers": []}}
                await request("PUT", f"{path}/finalize", body=finished)

    async def await_namespace(self, name: str) -> None:
        await self._until(lambda: self.client.get(Ref(SERVICE_ACCOUNTS, name, "default")))

    async def await_rights(self, user: str, rights: Sequence[Right]) -> None:
        async def are_granted() -> bool:
            return not await missing_rights(self.client.impersonating(user), rights)

        await self._until(are_granted)

    async def await_webhooks(self) -> None:
        for webhook, kind in WEBHOOK_KINDS.items():
            stored = await self.client.get(Ref(kind, "", WEBHOOKS_NAME), IDENTITY)
            version = version_of(stored) if stored else ""
            if version != self._webhooks_in_force[webhook]:
                await self._probe(kind)
                self._webhooks_in_force[webhook] = version

    async def _probe(self, kind: Kind) -> None:
        """The server takes in configurations in order, so one that is written later tells."""
        name, writer = f"{token_hex(4)}.probe.kubewright.dev", self.client.writer()
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
        entry = {
            "name": name,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": self.endpoint.url},  # it fails, for want of a caBundle
            "rules": [rule | {"resources": [_PROBE.kind.plural]}],
            "objectSelector": {"matchLabels": {_PROBE.name: ""}},
        }
        ref = Ref(kind, "", name)
        await writer.write(Apply(ref=ref, body={"webhooks": [entry]}, before=None, manager="probe"))
        pod = {"spec": {"containers": [{"name": "probe", "image": "probe"}]}}
        body = {"metadata": {"name": _PROBE.name, "labels": {_PROBE.name: ""}}, "template": pod}
        path = collection_path(_PROBE.kind, _PROBE.namespace)

        async def is_called() -> bool:
            try:
                await self.client.request("POST", path, params={"dryRun": "All"}, body=body)
            except ApiError as error:
                return name in error.message
            return False

        await self._until(is_called)
        await self._remove(ref)

    async def _until(self, holds: Callable[[], Awaitable[object]]) -> None:
        async with asyncio.timeout(60):
            while not await holds():
                await asyncio.sleep(self.poll_seconds)


class _RestampingClient(Client):
    """Shows each time that the server has set as the case's clock had it when it was first seen."""

    def __init__(self, config: Config, log: CaseLog) -> None:
        super().__init__(config)
        self.written_kinds: dict[tuple[str, str], None] = {}
        self.written_uids: set[str] = set()
        self._log = log
        self._times: dict[tuple[str, str], str] = {}

    async def request(self, method: str, path: str, **options: Any) -> Any:
        answer = await super().request(method, path, **options)
        if method != "GET" and not (options.get("params") or {}).get("dryRun"):
            self._log.wrote(answer["kind"])
            self.written_kinds[answer["apiVersion"], answer["kind"]] = None
            self.written_uids.add((answer.get("details") or answer["metadata"]).get("uid", ""))
        return self._restamped(answer) if "uid" in answer.get("metadata", ()) else answer

    async def get(self, ref: Ref, fields: Fields = EVERYTHING) -> Obj | None:
        found = await super().get(ref, fields)
        return found and self._restamped(found)

    async def list(self, selection: Selection, **options: Any) -> Listing:
        items, version = await super().list(selection, **options)
        return Listing([*map(self._restamped, items)], version)

    async def watch(
        self, selection: Selection, version: str, *, seconds: int = 300
    ) -> AsyncGenerator[WatchEvent, None]:
        try:
            async with aclosing(super().watch(selection, version, seconds=seconds)) as events:
                async for event in events:
                    yield event._replace(object=self._restamped(event.object))
        except Forbidden as error:
            self._log.denials.append(error.message)
            raise

    def _restamped(self, obj: Obj) -> Obj:
        metadata, uid = dict(obj["metadata"]), uid_of(obj)
        given = self._log.backdated.get((obj["kind"], *key_of(obj)))
        created = self._times.setdefault((uid, "created"), given or timestamp())
        if "creationTimestamp" in metadata:
            metadata["creationTimestamp"] = created
        if "deletionTimestamp" in metadata:
            due = Time(int(clock.now()) + metadata.get("deletionGracePeriodSeconds", 0))
            metadata["deletionTimestamp"] = self._times.setdefault((uid, "deleted"), str(due))
        return obj | {"metadata": metadata}
