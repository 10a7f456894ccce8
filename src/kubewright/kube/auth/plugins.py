"""Running a kubeconfig's exec plugin, such as `aws eks get-token`."""

import asyncio
import os
import sys
from base64 import b64encode
from contextlib import suppress
from datetime import datetime
from subprocess import DEVNULL, PIPE
from typing import Any

import msgspec

from kubewright.kube.auth.kubeconfig import ClusterSettings, Exec
from kubewright.model.errors import KubewrightError

PATIENCE_SECONDS = 300
"""Long enough to log in through a browser."""


class Issued(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None

    def __repr__(self) -> str:
        return "Issued(...)"

    @property
    def expires(self) -> float | None:
        return self.expiration_timestamp.timestamp() if self.expiration_timestamp else None


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str
    status: Issued


async def run_plugin(plugin: Exec, cluster: ClusterSettings, authority: bytes) -> Issued:
    """Its stderr is ours, so that its prompts are seen. Its stdout is never shown."""
    name = f"the credential plugin {plugin.command}"
    interactive = plugin.interactive_mode != "Never" and bool(sys.stdin and sys.stdin.isatty())
    if plugin.interactive_mode == "Always" and not interactive:
        raise KubewrightError(f"{name} needs a terminal (interactiveMode: Always)")
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster, authority)
    info = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    environment = os.environ | {variable.name: variable.value for variable in plugin.env}
    environment["KUBERNETES_EXEC_INFO"] = msgspec.json.encode(info).decode()
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env=environment,
            stdin=None if interactive else DEVNULL,
            stdout=PIPE,
        )
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise KubewrightError(f"cannot run {name}: {why}\n{plugin.install_hint}".strip()) from None
    try:
        output, _ = await asyncio.wait_for(process.communicate(), PATIENCE_SECONDS)
    except TimeoutError:
        raise KubewrightError(f"{name} did not finish in {PATIENCE_SECONDS} s") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
    if process.returncode:
        raise KubewrightError(f"{name} failed with exit code {process.returncode}")
    return _parse(output, plugin, name)


def _parse(output: bytes, plugin: Exec, name: str) -> Issued:
    try:
        answer = msgspec.json.decode(output, type=_ExecCredential)
    except ValueError as error:  # msgspec names places and types, never values
        raise KubewrightError(f"{name} did not print an ExecCredential: {error}") from None
    if answer.api_version != plugin.api_version:
        raise KubewrightError(f"{name} did not answer with apiVersion {plugin.api_version}")
    if not (answer.status.token or answer.status.client_certificate_data):
        raise KubewrightError(f"{name} gave neither a token nor a certificate")
    return answer.status


def _cluster_info(cluster: ClusterSettings, authority: bytes) -> dict[str, Any]:
    extensions = {each.name: each.extension for each in cluster.extensions}
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": b64encode(authority).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
        "config": extensions.get("client.authentication.k8s.io/exec"),
    }
    return {key: value for key, value in info.items() if value}
