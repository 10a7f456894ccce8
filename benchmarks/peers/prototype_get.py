"""Gets one pod with the libraries that a query loads, and with none of Kubewright: the floor."""

import asyncio
import os
import ssl
from pathlib import Path

import greenlet  # noqa: F401  only its loading counts
import httptools  # noqa: F401
import msgspec
import typer
import yaml


async def node_of(name: str) -> str:
    config = yaml.load(Path(os.environ["KUBECONFIG"]).read_bytes(), yaml.CSafeLoader)
    host, port = config["clusters"][0]["cluster"]["server"].removeprefix("https://").split(":")
    tls = ssl.create_default_context(cafile=Path.home() / "ca.pem")
    tls.load_cert_chain(Path.home() / "client.pem")
    reader, writer = await asyncio.open_connection(host, port, ssl=tls)
    writer.write(f"GET /api/v1/namespaces/default/pods/{name} HTTP/1.0\r\n\r\n".encode())
    return msgspec.json.decode((await reader.read()).partition(b"\r\n\r\n")[2])["spec"]["nodeName"]


def main(name: str) -> None:
    print(name, asyncio.run(node_of(name)))


typer.run(main)
