"""A program: `node FOLDER SOCKET` runs the cluster, inside what `namespaces.sh` has prepared.

It prints a line when pods can run, and ends when its input does or one of its programs exits.
"""

import asyncio
import json
import os
import socket
import sys
import threading
from contextlib import closing, suppress
from ipaddress import ip_network
from pathlib import Path

import aiohttp

from kubewright.model.errors import KubewrightError
from kubewright.sandbox.control_plane import ADMIN, ALL_RIGHTS, SERVICE_RANGE, Sandbox
from kubewright.sandbox.credentials import LOOPBACK
from kubewright.sandbox.download import stop_with_caller
from tests.e2e.harness import volumes
from tests.e2e.harness.images import PAUSE_IMAGE
from tests.e2e.harness.private import PrivateCluster
from tests.e2e.harness.programs import HarnessError, run

NODE = "kubewright-e2e"
ADDRESS = "10.200.0.1"
POD_RANGE = "10.244.0.0/24"


class OneNode(Sandbox):
    """The sandbox's control plane, with a scheduler, a node, Services and DNS."""

    _controllers = "*"

    def __init__(self, cluster):
        super().__init__(binaries=cluster.bin)
        self._cluster = cluster

    def start(self):
        _require_shield()
        socket.sethostname(NODE)
        ip = self._cluster.bin / "ip"
        run(ip, "link", "set", "lo", "up")
        run(ip, "address", "add", f"{ADDRESS}/32", "dev", "lo")
        # Without a route, the node itself could not dial a Service.
        run(ip, "route", "add", SERVICE_RANGE, "dev", "lo", "src", ADDRESS)
        super().start()
        self._start_scheduler()
        self._start_containerd()
        self._start_kubelet()
        self._start_proxy()
        self._start_dns()
        self.kubectl("apply", "--filename=-", input=json.dumps(volumes.STORAGE_CLASS))
        self._wait("kubelet", self._takes_pods)
        self._wait("kube-proxy", lambda: _listens(_api_service_address(), 443))
        self._wait("coredns", lambda: _listens(ADDRESS, 53))

    async def serve(self, door):
        """Leads the door's connections to the API server, and provisions volumes."""
        outside = f"https://{LOOPBACK}:{door.getsockname()[1]}"
        self._authority.kubeconfig(outside, ADMIN, ALL_RIGHTS).rename(self._cluster.kubeconfig)
        async with (
            await asyncio.start_server(self._relay, sock=door),
            aiohttp.ClientSession(
                self.server, connector=aiohttp.TCPConnector(ssl=self._tls)
            ) as api,
        ):
            print("ready", flush=True)
            while True:
                self.check()
                await volumes.provision(api, NODE)
                await asyncio.sleep(0.5)

    async def _relay(self, from_client, to_client):
        with closing(to_client):
            from_server, to_server = await asyncio.open_connection(LOOPBACK, self._port)
            await asyncio.gather(_copy(from_client, to_server), _copy(from_server, to_client))

    def _serving_flags(self, token_keys):
        hosts = ["kubernetes", "kubernetes.default", "kubernetes.default.svc"]
        serving = self._authority.server(
            [ADDRESS, _api_service_address()], [*hosts, f"{hosts[-1]}.cluster.local"]
        )
        client = self._authority.client("kube-apiserver", ALL_RIGHTS)
        return super()._serving_flags(token_keys) | {
            "bind-address": "0.0.0.0",  # of this namespace, which has no link to the machine
            "advertise-address": ADDRESS,
            "endpoint-reconciler-type": "lease",
            "tls-cert-file": serving.certificate,
            "tls-private-key-file": serving.key,
            "kubelet-preferred-address-types": "InternalIP",
            "kubelet-certificate-authority": self._authority.certificate,
            "kubelet-client-certificate": client.certificate,
            "kubelet-client-key": client.key,
        }

    def _start_scheduler(self):
        kubeconfig = self.kubeconfig_for("system:kube-scheduler")
        flags = {"kubeconfig": kubeconfig, "secure-port": 0, "leader-elect": "false"}
        self._group.run("kube-scheduler", flags)

    def _start_containerd(self):
        addresses = {"type": "host-local", "subnet": POD_RANGE, "routes": [{"dst": "0.0.0.0/0"}]}
        plugins = [{"type": "ptp", "ipam": addresses}]
        network = {"cniVersion": "0.4.0", "name": "pods", "plugins": plugins}
        networks = self._write("cni/pods.conflist", json.dumps(network)).parent
        config = f"""
            version = 2
            imports = []
            # It would create /opt/containerd.
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            grpc.address = {_quoted(self._cluster.containerd_socket)}
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = {_quoted(PAUSE_IMAGE)}
            restrict_oom_score_adj = true
            disable_apparmor = true
            disable_hugetlb_controller = true
            cni.bin_dir = {_quoted(self._cluster.bin)}
            cni.conf_dir = {_quoted(networks)}
        """
        self._group.run("containerd", {"config": self._write("containerd.toml", config)})
        self._wait("containerd", self._cluster.containerd_socket.exists)

    def _start_kubelet(self):
        serving = self._authority.server([ADDRESS])
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{self._cluster.containerd_socket}",
            "authentication": {"x509": {"clientCAFile": str(self._authority.certificate)}},
            "tlsCertFile": str(serving.certificate),
            "tlsPrivateKeyFile": str(serving.key),
            "clusterDNS": [ADDRESS],
            "clusterDomain": "cluster.local",
            "resolvConf": "",
            # It manages its pods, and nothing else of the machine's.
            "featureGates": {"KubeletInUserNamespace": True},
            "cgroupDriver": "cgroupfs",
            "cgroupsPerQOS": False,
            "enforceNodeAllocatable": [],
            "oomScoreAdj": 0,
            "failSwapOn": False,
            "makeIPTablesUtilChains": False,
            "volumePluginDir": "/var/lib/kubelet/volume-plugins",
            # No image could be pulled again, and the disk's state is not the tests' concern.
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "100Mi"},
            "nodeStatusUpdateFrequency": "2s",
        }
        flags = {
            "config": self._write("kubelet.json", json.dumps(config)),
            "kubeconfig": self.kubeconfig_for(f"system:node:{NODE}", ALL_RIGHTS),
            "node-ip": ADDRESS,
        }
        self._group.run("kubelet", flags)

    def _start_proxy(self):
        flags = {
            "kubeconfig": self.kubeconfig_for("system:kube-proxy"),
            "proxy-mode": "nftables",
            "cluster-cidr": POD_RANGE,
            # Zero leaves each of these as the machine has it.
            "oom-score-adj": 0,
            "conntrack-max-per-core": 0,
            "conntrack-tcp-timeout-established": 0,
            "conntrack-tcp-timeout-close-wait": 0,
        }
        self._group.run("kube-proxy", flags)

    def _start_dns(self):
        kubeconfig = self.kubeconfig_for("coredns", ALL_RIGHTS)
        config = f""".:53 {{
            bind {ADDRESS}
            errors
            kubernetes cluster.local in-addr.arpa {{
                kubeconfig {_quoted(kubeconfig)} kubewright-sandbox
            }}
        }}"""
        self._group.run("coredns", {"conf": self._write("Corefile", config)})

    def _takes_pods(self):
        found = self.kubectl("get", "node", NODE, "--output=json", check=False)
        node = json.loads(found.stdout or "{}")
        conditions = node.get("status", {}).get("conditions", [])
        ready = any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
        return ready and not node["spec"].get("taints")

    def _write(self, name, text):
        path = self._group.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path


def _require_shield():
    """Refuses to go on where the kubelet could change the machine."""
    guarded = ("/proc/sys/kernel", "/proc/sys/vm", "/sys")
    if os.getppid() != 1 or not all(os.statvfs(path).f_flag & os.ST_RDONLY for path in guarded):
        raise HarnessError("the node runs only under namespaces.sh")


def _api_service_address():
    return str(ip_network(SERVICE_RANGE)[1])


def _quoted(value):
    return json.dumps(str(value), ensure_ascii=False)


def _listens(address, port):
    with socket.socket() as probe:
        probe.settimeout(0.2)
        return probe.connect_ex((address, port)) == 0


async def _copy(reader, writer):
    with closing(writer), suppress(ConnectionError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()


if __name__ == "__main__":
    threading.Thread(target=stop_with_caller, daemon=True).start()
    try:
        # It needs no stopping: every process ends with the namespaces.
        node = OneNode(PrivateCluster(Path(sys.argv[1])))
        node.start()
        asyncio.run(node.serve(socket.socket(fileno=int(sys.argv[2]))))
    except KubewrightError as failure:
        print(failure, file=sys.stderr, flush=True)
        os._exit(1)
