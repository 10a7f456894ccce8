"""etcd, kube-apiserver and kube-controller-manager, started together on loopback."""

import json
import os
import shlex
import socket
import ssl
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from secrets import token_hex
from typing import Self

from kubewright.sandbox.audit import AuditedRequest, AuditLog
from kubewright.sandbox.binaries import find_binaries
from kubewright.sandbox.credentials import LOOPBACK, Authority, KeyPair
from kubewright.sandbox.errors import SandboxError
from kubewright.sandbox.processes import ProcessGroup

ADMIN = "kubewright-admin"
SERVICE_RANGE = "10.96.0.0/16"
_CONTROLLERS = "system:kube-controller-manager"
_PROBE = "system:kubewright-sandbox"
ALL_RIGHTS = ("system:masters",)
_PATIENCE_SECONDS = 120


class Sandbox:
    """A private control plane with no nodes, for the length of a `with` block.

    Its processes and files go when the block or this process ends, even by SIGKILL.
    """

    server: str
    """The API server's URL."""
    kubeconfig: Path
    """Credentials with all rights."""
    kubectl_path: Path

    # No kubelet reports on a Node made here, so these would taint it and evict its pods.
    _controllers = "*,-node-lifecycle-controller,-taint-eviction-controller"

    def __init__(self, *, audit: bool = False, binaries: Path | None = None) -> None:
        self._audit = audit
        self._binaries = binaries
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Returns once pods can be created in `default`. A failure leaves nothing behind."""
        binaries = find_binaries(self._binaries)
        self.kubectl_path = binaries / "kubectl"
        try:
            self._group = self._cleanup.enter_context(closing(ProcessGroup(binaries)))
            self._authority = Authority(self._group.folder / "cluster")
            self._port = self._reserve_port()
            self.server = f"https://{LOOPBACK}:{self._port}"
            self.kubeconfig = self.kubeconfig_for(ADMIN, ALL_RIGHTS)
            self._tls = _tls(self._authority, self._authority.client(_PROBE, ALL_RIGHTS))
            self._token_keys = self._authority.client("service-accounts")
            self._api_flags = self._start_etcd() | self._serving_flags(self._token_keys)
            self.restart_api_server()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """Ends the programs and removes their data. Harmless when they are not running."""
        self._cleanup.close()

    def check(self) -> None:
        """Raises, with the end of its log, if one of the programs has exited."""
        self._group.check()

    def restart_api_server(self) -> None:
        """Kills the API server, and returns once a new one is ready on the same port."""
        self._group.run("kube-apiserver", self._api_flags)
        self._wait("kube-apiserver", lambda: self._accepts("GET", "/readyz"))
        # Their watches wait longer after each restart that they see, soon for up to a minute.
        self.restart_controllers()

    def kubeconfig_for(self, user: str, groups: Iterable[str] = ()) -> Path:
        """Credentials for a user who has only the rights that RBAC grants."""
        return self._authority.kubeconfig(self.server, user, groups)

    def new_namespace(self) -> str:
        """Creates a namespace with a unique name, and returns once it can take pods."""
        name = f"test-{token_hex(4)}"
        if not self._accepts("POST", "/api/v1/namespaces", {"metadata": {"name": name}}):
            raise self._group.failure("kube-apiserver", "did not create a namespace")
        self._wait_for_service_account(name)
        return name

    def kubectl(
        self, *args: str, input: str | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Runs kubectl as the admin. With `check`, a failure raises and quotes its stderr."""
        own = {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self._group.folder / "kubectl-cache"),
            "KUBERC": "off",
        }
        result = subprocess.run(
            [self.kubectl_path, *args],
            input=input or "",
            capture_output=True,
            encoding="utf-8",
            env=os.environ | own,
        )
        if check and result.returncode:
            command = shlex.join(map(str, args[:2]))  # later arguments may hold secrets
            raise SandboxError(f"kubectl {command} failed: {result.stderr.strip()}")
        return result

    def requests(self, user: str | None = None) -> list[AuditedRequest]:
        """What clients have asked so far, oldest first, without the control plane's own calls.

        A watch appears when it starts, and any other request when it has been answered.
        """
        if not self._audit:
            raise SandboxError("requests are recorded only by Sandbox(audit=True)")
        return [request for request in self._audit_log.read() if user in (None, request.user)]

    def _start_etcd(self) -> dict[str, object]:
        """Returns the flags that lead an API server to it."""
        # An authority of its own, or any Kubernetes user's certificate would get round RBAC.
        authority = Authority(self._group.folder / "storage")
        serving, client = authority.server(), authority.client("kube-apiserver")
        port = self._reserve_port()
        url, peer_url = f"https://{LOOPBACK}:{port}", f"https://{LOOPBACK}:{self._reserve_port()}"
        tls = {
            "cert-file": serving.certificate,
            "key-file": serving.key,
            "trusted-ca-file": authority.certificate,
            "client-cert-auth": "true",
        }
        flags = {
            "data-dir": self._group.folder / "etcd",
            "listen-client-urls": url,
            "advertise-client-urls": url,
            "listen-peer-urls": peer_url,
            "initial-advertise-peer-urls": peer_url,
            "initial-cluster": f"default={peer_url}",
            "unsafe-no-fsync": "true",
            # A lone member waits out an election before it serves.
            "heartbeat-interval": 10,
            "election-timeout": 100,
        }
        self._group.run("etcd", flags | tls | {f"peer-{k}": v for k, v in tls.items()})
        context = _tls(authority, client)
        self._wait("etcd", lambda: _succeeds(port, context, "GET", "/health"))
        return {
            "etcd-servers": url,
            "etcd-cafile": authority.certificate,
            "etcd-certfile": client.certificate,
            "etcd-keyfile": client.key,
        }

    def _serving_flags(self, token_keys: KeyPair) -> dict[str, object]:
        serving = self._authority.server()
        flags = {
            "bind-address": LOOPBACK,
            "advertise-address": LOOPBACK,
            "endpoint-reconciler-type": "none",  # Endpoints may not hold a loopback address
            "secure-port": self._port,
            "tls-cert-file": serving.certificate,
            "tls-private-key-file": serving.key,
            "client-ca-file": self._authority.certificate,
            "authorization-mode": "RBAC",
            "allow-privileged": "true",
            "service-cluster-ip-range": SERVICE_RANGE,
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": token_keys.certificate,
            "service-account-signing-key-file": token_keys.key,
        }
        if not self._audit:
            return flags
        self._audit_log = AuditLog(self._group.folder, ["system:apiserver", _CONTROLLERS, _PROBE])
        return flags | self._audit_log.flags

    def restart_controllers(self) -> None:
        """The garbage collector then knows of a new CRD, which otherwise takes half a minute."""
        flags = {
            "kubeconfig": self.kubeconfig_for(_CONTROLLERS, ALL_RIGHTS),
            "controllers": self._controllers,
            "secure-port": 0,
            "leader-elect": "false",
            "kube-api-qps": 1000,
            "kube-api-burst": 2000,
            "root-ca-file": self._authority.certificate,
            "service-account-private-key-file": self._token_keys.key,
            # It creates this folder, by default under /usr.
            "flex-volume-plugin-dir": self._group.folder / "volume-plugins",
        }
        self._group.run("kube-controller-manager", flags)
        self._wait_for_service_account("default")

    def _reserve_port(self) -> int:
        holder = self._cleanup.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((LOOPBACK, 0))
        port: int = holder.getsockname()[1]
        # Linux lets a server listen on a port that is held like this, and gives it to nobody
        # else meanwhile, so neither a parallel start nor a restart can lose it.
        if sys.platform != "linux":
            holder.close()
        return port

    def _wait_for_service_account(self, namespace: str) -> None:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/default"
        self._wait("kube-controller-manager", lambda: self._accepts("GET", path))

    def _wait(self, program: str, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise self._group.failure(program, f"was not ready after {_PATIENCE_SECONDS} s")
            time.sleep(0.05)

    def _accepts(self, method: str, path: str, body: object = None) -> bool:
        return _succeeds(self._port, self._tls, method, path, body)


def _tls(authority: Authority, client: KeyPair) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=authority.certificate)
    context.load_cert_chain(client.certificate, client.key)
    return context


def _succeeds(port: int, tls: ssl.SSLContext, method: str, path: str, body: object = None) -> bool:
    content = None if body is None else json.dumps(body)
    with closing(HTTPSConnection(LOOPBACK, port, context=tls, timeout=10)) as connection:
        try:
            connection.request(method, path, content, {"Content-Type": "application/json"})
            return connection.getresponse().status < 300
        except (OSError, HTTPException):
            return False
