import asyncio
import json
import re
from contextlib import closing

import pytest

import kubewright as kw
from kubewright.kinds import Deployment, Secret, Service
from kubewright.operators.eevee.api import BotModule, IpcConfig
from kubewright.operators.eevee.nats import nats_conf
from kubewright.sandbox.processes import ProcessGroup
from tests.operators.eevee.nats_server import nats_binaries
from tests.operators.eevee.world import FIXTURES, env_of
from tests.support import eventually

crds, world, stocked = FIXTURES

NATS = "eevee-ipc-nats"


def ipc(managed, generate, **reference):
    token = {"generate": generate} | ({"secretKeyRef": reference} if reference else {})
    return {"nats": {"managed": {"enabled": managed}, "token": token}}


@pytest.fixture(scope="module")
def nats_folder(servers, tmp_path_factory):
    return nats_binaries(tmp_path_factory.mktemp("nats"))


async def answers(nats_folder, conf, *tokens):
    """What a real server with this configuration says to each token."""
    with closing(ProcessGroup(nats_folder)) as group:
        (group.folder / "nats.conf").write_text(conf)
        free_ports = {"addr": "127.0.0.1", "port": -1, "http_port": -1, "ports_file_dir": "."}
        group.run("nats-server", {"config": "nats.conf"} | free_ports)
        ports = await eventually(
            lambda: group.check() or "".join(f.read_text() for f in group.folder.glob("*.ports"))
        )
        port = json.loads(ports)["nats"][0].rpartition(":")[2]
        said = []
        for token in tokens:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            with closing(writer):
                await reader.readline()
                hello = json.dumps({"verbose": False, "auth_token": token})
                writer.write(f"CONNECT {hello}\r\nPING\r\n".encode())
                said.append((await reader.readline()).decode().strip())
        return said


REFUSED = "-ERR 'Authorization Violation'"


async def test_the_generated_token_opens_the_managed_server_and_no_other_does(world, nats_folder):
    owner = await world.add(IpcConfig, "ipc", ipc(True, True))
    async with world.running():
        await world.says(IpcConfig, "ipc", "NatsDeployed")
    secret, config = [await world.get(Secret, name) for name in ("nats-token", f"{NATS}-config")]
    service, deployment = [await world.get(kind, NATS) for kind in (Service, Deployment)]
    token = secret.text("token")
    assert re.fullmatch("[0-9a-f]{32}", token)
    assert secret.text("host") == f"{NATS}.{world.namespace}.svc.cluster.local"
    assert all(each.is_owned_by(owner) for each in (secret, config, service, deployment))
    ports = {port["name"]: port["port"] for port in service.get("spec.ports")}
    assert ports == {"client": 4222, "management": 8222, "cluster": 6222}
    assert token not in json.dumps(deployment.to_dict())
    said = await answers(nats_folder, config.text("nats.conf"), token, token[:-1], "")
    assert said == ["PONG", REFUSED, REFUSED]


@pytest.mark.parametrize(
    "token", ['a" }\nno_auth_user: "x', "$PATH", "back\\slash\\x41 # ' \t\r\n", "pässwörd☃", "123"]
)
async def test_an_awkward_token_reaches_the_server_as_it_is(nats_folder, token):
    said = await answers(nats_folder, nats_conf("1.5", token), token, token[:1])
    assert said == ["PONG", REFUSED]


def test_a_token_that_nats_would_read_as_a_hash_is_refused():
    with pytest.raises(kw.Stalled, match="bcrypt"):
        nats_conf("ipc", "$2a$11$" + "a" * 53)


async def test_without_a_token_nothing_is_deployed_and_a_users_secret_is_never_written(world):
    await world.add(IpcConfig, "ipc", ipc(True, False, secret={"name": "mine"}, key="word"))
    await world.add(BotModule, "echo", {"ipcConfig": "ipc"})
    async with world.running():
        await world.says(IpcConfig, "ipc", "SecretNotFound", message="no Secret mine")
        await world.create(Secret("mine", stringData={"token": "not this", "word": ""}))
        await world.edit(IpcConfig, "ipc", spec={"nats": {"token": {"generate": True}}})
        await world.says(IpcConfig, "ipc", "SecretNotFound", message="key word")
        await world.says(BotModule, "echo", "SecretNotFound", message="key word")
        assert not await world.list(Deployment)
        await world.edit(Secret, "mine", stringData={"word": "mine"})
        await world.says(IpcConfig, "ipc", "NatsDeployed")
        assert env_of(await world.deployment())["NATS_TOKEN"] == ("mine", "word")
    assert "mine" not in [write.name for write in world.writes("secrets")]


async def test_an_unmanaged_server_is_named_by_the_secret_and_the_managed_one_goes(world):
    await world.add(IpcConfig, "ipc", ipc(True, True))
    await world.add(IpcConfig, "far", ipc(True, True, secret={"namespace": "other"}, key="token"))
    await world.add(BotModule, "echo", {"ipcConfig": "ipc"})
    async with world.running():
        await world.says(IpcConfig, "far", "InvalidSpec", message="namespace other")
        await world.says(IpcConfig, "ipc", "NatsDeployed")
        await world.edit(IpcConfig, "ipc", spec=ipc(False, True))
        await world.says(IpcConfig, "ipc", "ExternalNats")
        await world.deployment(check=lambda d: env_of(d)["NATS_HOST"] == ("nats-token", "host"))
    assert not await world.list(Service) and not await world.get(Deployment, NATS)
    assert [secret.name for secret in await world.list(Secret)] == ["nats-token"]
