"""A real Kanidm on loopback, from the program that KANIDMD names."""

import json
import os
import ssl
import subprocess
from contextlib import contextmanager
from typing import NamedTuple
from urllib.request import HTTPSHandler, ProxyHandler, build_opener

from tests.support import free_port, wait_for

PROGRAM = os.environ.get("KANIDMD")
RELEASE = (
    subprocess.check_output([PROGRAM, "version"], text=True).split()[-1] if PROGRAM else "1.10.5"
)
IS_1_10 = RELEASE.startswith("1.10.")


class Server(NamedTuple):
    """What it takes to reach a Kanidm, real or not."""

    url: str
    tls: dict
    """The data of its TLS Secret, without the key."""
    passwords: dict
    """Of `admin` and `idm_admin`."""
    is_real: bool

    @property
    def admin_secret(self):
        """The data of its admin Secret."""
        return {
            f"{user.upper()}_{key}": value
            for user, password in self.passwords.items()
            for key, value in (("USERNAME", user), ("PASSWORD", password))
        }


@contextmanager
def running_kanidmd(folder):
    port = free_port()
    settings = {
        "version": "2",
        "bindaddress": f"127.0.0.1:{port}",
        "domain": "localhost",
        "origin": f"https://localhost:{port}",
        "role": "WriteReplicaNoUI",
        "db_path": f"{folder}/kanidm.db",
        "tls_chain": f"{folder}/chain.pem",
        "tls_key": f"{folder}/key.pem",
        "adminbindpath": f"{folder}/admin.sock",
    }
    config = folder / "server.toml"
    config.write_text("".join(f"{key} = {json.dumps(each)}\n" for key, each in settings.items()))

    def kanidmd(*arguments):
        command = [PROGRAM, *arguments, "-c", config]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    kanidmd("cert-generate")
    tls = {"tls.crt": (folder / "chain.pem").read_text(), "ca.crt": (folder / "ca.pem").read_text()}
    url, log = f"https://127.0.0.1:{port}", folder / "server.log"
    with (
        log.open("w") as output,
        subprocess.Popen([PROGRAM, "server", "-c", config], stdout=output, stderr=output) as server,
    ):
        try:
            wait_for(lambda: server.poll() is not None or _answers(url, tls["ca.crt"]), 170)
            assert server.poll() is None, log.read_text()
            passwords = {
                user: json.loads(kanidmd("scripting", "recover-account", user))["output"]
                for user in ("admin", "idm_admin")
            }
            yield Server(url, tls, passwords, is_real=True)
        finally:
            server.kill()


def _answers(url, authority):
    tls = ssl.create_default_context(cadata=authority)
    tls.check_hostname = False
    try:
        with build_opener(ProxyHandler({}), HTTPSHandler(context=tls)).open(f"{url}/status"):
            return True
    except OSError:
        return False
