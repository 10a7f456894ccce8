"""Kinds, objects and identities for the API client's tests."""

import asyncio
from contextlib import suppress

import yaml

from kubewright.model.kinds import Kind
from tests.harness.server import connect, create
from tests.support import eventually

CONFIG_MAP = Kind("", "v1", "ConfigMap", "configmaps")
SECRET = Kind("", "v1", "Secret", "secrets")
POD = Kind("", "v1", "Pod", "pods", has_status=True)
NAMESPACE = Kind("", "v1", "Namespace", "namespaces", namespaced=False, has_status=True)
WIDGET = Kind("client.test", "v1", "Widget", "widgets", has_status=True)
POD_SPEC = {"containers": [{"name": "main", "image": "none"}]}
ODD_NAMES = ["", ".", "..", "a/b", "../configmaps/a", "a?x=y", "a#b", "%61", "a,b=c", "a\\", "a\n"]


async def user_who_may(client, namespace, verbs, resources, groups=("",)):
    """A client for a new user with only these rights, once they are in force."""
    user, rbac = f"user-of-{namespace}", "rbac.authorization.k8s.io"
    rules = [{"apiGroups": groups, "resources": resources, "verbs": verbs}]
    await create(client, Kind(rbac, "v1", "Role", "roles"), namespace, "some", rules=rules)
    await create(
        client,
        Kind(rbac, "v1", "RoleBinding", "rolebindings"),
        namespace,
        "some",
        roleRef={"kind": "Role", "name": "some"},
        subjects=[{"kind": "User", "name": user}],
    )
    resource, _, below = resources[0].partition("/")
    asked = {"namespace": namespace, "verb": verbs[0], "group": groups[0], "resource": resource}
    review = {"spec": {"user": user, "resourceAttributes": asked | {"subresource": below}}}

    async def in_force():
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return (await client.request("POST", path, body=review))["status"]["allowed"]

    await eventually(in_force)
    return client.impersonating(user)


def crd(kind, *versions, **names):
    text, number = {"type": "string"}, {"type": "integer"}
    schema = {
        "type": "object",
        "properties": {
            "spec": {"type": "object", "properties": {"size": number, "colour": text}},
            "status": {"type": "object", "properties": {"phase": text, "note": text}},
        },
    }
    served = [
        {
            "name": version,
            "served": True,
            "storage": version == kind.version,
            "schema": {"openAPIV3Schema": schema},
            "subresources": {"status": {}} if kind.has_status else {},
        }
        for version in (kind.version, *versions)
    ]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.resource},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": {"kind": kind.name, "plural": kind.plural, **names},
            "versions": served,
        },
    }


def variant(sandbox, folder, *, user=None, cluster=None):
    """The sandbox's kubeconfig, with another user, or with changes to its cluster."""
    document = yaml.safe_load(sandbox.kubeconfig.read_text())
    if user is not None:
        document["users"][0]["user"] = user
    document["clusters"][0]["cluster"] |= cluster or {}
    path = folder / "kubeconfig"
    path.write_text(yaml.safe_dump(document))
    return path


def user_in(kubeconfig):
    return yaml.safe_load(kubeconfig.read_text())["users"][0]["user"]


async def who(client):
    path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    return (await client.request("POST", path, body={}))["status"]["userInfo"]


async def name_seen(kubeconfig):
    async with connect(kubeconfig) as client:
        return (await who(client))["username"]


class Tunnel:
    """An HTTP proxy to one local port, which can lose what the server sends."""

    def __init__(self, port, tls=None, answer="200 OK"):
        self._tls, self._answer = tls, answer
        self._port = port
        self._relays = set()
        self.greetings = []
        self.cut_after = None
        """How many more bytes to pass on before closing a connection, once."""
        self.silent = False

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=self._tls)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for writer in self._relays:
            writer.close()
        await self._server.wait_closed()

    async def _serve(self, reader, writer):
        self.greetings.append((await reader.readuntil(b"\r\n\r\n")).decode())
        answers, upstream = await asyncio.open_connection("127.0.0.1", self._port)
        self._relays |= {writer, upstream}
        if self.greetings[-1].startswith("CONNECT"):
            writer.write(f"HTTP/1.1 {self._answer}\r\n\r\n".encode())
        else:
            upstream.write(self.greetings[-1].encode())
        await asyncio.gather(self._pump(reader, upstream, False), self._pump(answers, writer, True))

    async def _pump(self, reader, writer, lossy):
        with suppress(OSError):
            while data := await reader.read(2**16):
                if lossy and self.cut_after is not None:
                    self.cut_after -= len(data)
                    if self.cut_after < 0:
                        self.cut_after = None
                        break
                if not (lossy and self.silent):
                    writer.write(data)
        writer.close()
