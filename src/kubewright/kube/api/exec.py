"""Running a program in a container, over the API server's WebSocket."""

import json
from collections.abc import Sequence
from subprocess import CompletedProcess

import aiohttp
from yarl import URL

from kubewright.kube.api.client import Client
from kubewright.kube.api.errors import error_from
from kubewright.kube.api.paths import object_path, query_string
from kubewright.kube.network.failures import describe_aiohttp
from kubewright.kube.network.proxies import proxy_for
from kubewright.model.errors import ApiError, LimitExceeded, Unavailable
from kubewright.model.objects import Ref

_PROTOCOL = "v4.channel.k8s.io"
_STDOUT, _STDERR, _STATUS = 1, 2, 3
_MOST_MIB = 4


async def run_in(
    client: Client, pod: Ref, container: str, command: Sequence[str]
) -> CompletedProcess[str]:
    """The program runs at most once. It may have run even though this raises Unavailable."""
    params = {"container": container, "command": list(command), "stdout": "true", "stderr": "true"}
    url = f"{client.config.server}{object_path(pod)}/exec{query_string(params)}"
    credential, cluster = await client._transport.credentials.current(), client.config.cluster
    signed = [("Authorization", credential.authorization)] if credential.authorization else []
    channels = {number: bytearray() for number in (_STDOUT, _STDERR, _STATUS)}
    failed = f"cannot run {command[0]} in {pod}"
    try:
        async with (
            aiohttp.ClientSession(headers={"User-Agent": "kubewright"}) as session,
            session.ws_connect(
                URL(url, encoded=True),
                protocols=[_PROTOCOL],
                headers=[*client._identity, *signed],
                ssl=credential.tls,
                server_hostname=cluster.tls_server_name or None,
                proxy=proxy_for(client.config.server, cluster.proxy_url),
            ) as socket,
        ):
            async for message in socket:
                if message.type is aiohttp.WSMsgType.BINARY and message.data:
                    channels[message.data[0]] += message.data[1:]
                if sum(map(len, channels.values())) > _MOST_MIB << 20:
                    raise LimitExceeded(f"{command[0]} in {pod} printed over {_MOST_MIB} MiB")
    except aiohttp.WSServerHandshakeError as refusal:
        error = error_from(b"", refusal.status)
        # A 400 means that the container is not running, which is nothing wrong with the request.
        kind = Unavailable if refusal.status == 400 else type(error)
        raise kind(f"{failed}: {error}", code=refusal.status) from None
    except (aiohttp.ClientError, OSError) as error:
        raise Unavailable(f"{failed}: {describe_aiohttp(error)}") from None
    if not channels[_STATUS]:
        raise Unavailable(f"the connection to {command[0]} in {pod} broke before it ended")
    status = json.loads(channels[_STATUS])
    if status["status"] == "Success":
        code = 0
    elif status.get("reason") == "NonZeroExitCode":
        code = int(status["details"]["causes"][0]["message"])
    else:
        raise ApiError(f"{failed}: {status.get('message')}")
    stdout, stderr = (channels[each].decode(errors="replace") for each in (_STDOUT, _STDERR))
    return CompletedProcess(command, code, stdout, stderr)
