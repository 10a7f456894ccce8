import json
import os
import subprocess
import sys

import pytest

SPY = """
import json, os, ssl
from kubewright.kube.network.tls import import_aiohttp_quickly

read = []
ssl.SSLContext.set_default_verify_paths = lambda _: read.append(os.environ.get("SSL_CERT_FILE"))
import_aiohttp_quickly()
print(json.dumps([read, os.environ.get("SSL_CERT_FILE")]))
"""


@pytest.mark.parametrize("given", [None, "own.pem"])
def test_aiohttp_still_reads_the_systems_authorities_as_it_is_imported(given):
    """If it stops, `import_aiohttp_quickly` saves nothing, and should go."""
    env = {name: value for name, value in os.environ.items() if name != "SSL_CERT_FILE"}
    env |= {"SSL_CERT_FILE": given} if given else {}
    read, afterwards = json.loads(subprocess.check_output([sys.executable, "-c", SPY], env=env))
    assert set(read) == {os.devnull}
    assert afterwards == given
