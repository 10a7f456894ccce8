"""Both standards against the API server's own PodSecurity admission, on seeded random pods."""

import json
import random
from collections import Counter

import pytest
import yaml

from kubewright.model.objects import name_of
from kubewright.model.values.patches import merge_patch, nest
from kubewright.operators.dynamic.rule_files import library_rules
from tests.policies.lab import GENERATED_KINDS
from tests.support import apply

PODS = 400
APPARMOR = "container.apparmor.security.beta.kubernetes.io/main"
SYSCTLS = [
    "kernel.shm_rmid_forced",
    "net.ipv4.tcp_keepalive_time",
    "kernel.msgmax",
    "net.core.somaxconn",
]
SYSCTLS += ["net.ipv4.tcp_rmem", "net.ipv4.ip_local_reserved_ports", "net.ipv4.tcp_mem"]
PROFILES = [
    {"type": "RuntimeDefault"},
    {"type": "Unconfined"},
    {"type": "Localhost", "localhostProfile": "a"},
]
SELINUX = [
    {"level": "s0"},
    {"user": "u"},
    {"role": "r"},
    {"type": "spc_t"},
    {"type": "container_engine_t"},
]
VOLUMES = [{"hostPath": {"path": "/"}}, {"nfs": {"server": "a", "path": "/"}}, {"emptyDir": {}}]
VOLUMES += [
    {"secret": {"secretName": "a"}},
    {"csi": {"driver": "a"}},
    {"gitRepo": {"repository": "a"}},
    {},
]
ACTIONS = [
    {"httpGet": {"port": 1, "host": "a"}},
    {"tcpSocket": {"port": 1, "host": "a"}},
    {"httpGet": {"port": 1}},
]
IN_BOTH = {
    "securityContext.runAsNonRoot": [True, False, None],
    "securityContext.runAsUser": [0, 1000],
    "securityContext.seccompProfile": [*PROFILES, None],
    "securityContext.appArmorProfile": PROFILES,
    "securityContext.seLinuxOptions": SELINUX,
}
IN_POD = IN_BOTH | {
    **{each: [True, False] for each in ("hostNetwork", "hostPID", "hostIPC", "hostUsers")},
    "securityContext.sysctls": [[{"name": each, "value": "1"}] for each in SYSCTLS],
    "volumes": [[{"name": "v"} | each] for each in VOLUMES],
}
IN_CONTAINER = IN_BOTH | {
    "securityContext": [None, {"privileged": True, "allowPrivilegeEscalation": None}],
    "securityContext.allowPrivilegeEscalation": [True, None],
    "securityContext.procMount": ["Unmasked", "Default"],
    "securityContext.capabilities.drop": [None, ["NET_RAW"], ["all"], ["KILL", "ALL"]],
    "securityContext.capabilities.add": [["NET_BIND_SERVICE"], ["CHOWN"], ["NET_RAW"], ["chown"]],
    "ports": [[{"containerPort": 80, "hostPort": each}] for each in (0, 80)],
    **dict.fromkeys(["livenessProbe", "startupProbe", "lifecycle.preStop"], ACTIONS),
}


def random_pod(chance, name):
    """One that meets the restricted standard, and then a few changes."""

    def changed(holder, choices, most):
        for path in chance.sample(sorted(choices), chance.randrange(most + 1)):
            holder = merge_patch(holder, nest(tuple(path.split(".")), chance.choice(choices[path])))
        return holder

    spec, own = {"securityContext": {"runAsNonRoot": True}}, {}
    in_pod, in_container, metadata = IN_POD, IN_CONTAINER, {"name": name}
    if chance.random() < 0.2:
        spec["os"], is_host = {"name": "windows"}, chance.random() < 0.3
        spec["securityContext"]["windowsOptions"] = {"hostProcess": is_host}
        spec["hostNetwork"] = is_host
        on_windows = ("securityContext.runAsNonRoot", "volumes", "ports", "livenessProbe")
        in_pod, in_container = (
            {k: e[k] for k in on_windows if k in e} for e in (IN_POD, IN_CONTAINER)
        )
    else:
        spec["securityContext"]["seccompProfile"] = PROFILES[0]
        own = {
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
            }
        }
        if chance.random() < 0.3:
            spec["hostUsers"] = False
            own["securityContext"]["procMount"] = chance.choice(["Default", "Default", "Unmasked"])
        if chance.random() < 0.1:
            metadata["annotations"] = {
                APPARMOR: chance.choice(["unconfined", "runtime/default", "localhost/a"])
            }
    spec = changed(spec, in_pod, 2)
    spec["containers"] = [changed({"name": "main", "image": "app:1"} | own, in_container, 2)]
    if chance.random() < 0.3:
        spec["initContainers"] = [
            changed({"name": "init", "image": "app:1"} | own, in_container, 1)
        ]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def placed(pod, namespace):
    return pod | {"metadata": pod["metadata"] | {"name": f"{namespace}/{name_of(pod)}"}}


async def test_scans_and_generated_policies_agree_with_pod_security_admission(lab):
    if json.loads(lab.sandbox.kubectl("get", "--raw", "/version").stdout)["minor"] != "34":
        pytest.skip("the library has the standards of Kubernetes 1.34")
    levels = {
        level: await lab.new_namespace(level, **{"pod-security.kubernetes.io/enforce": level})
        for level in ("baseline", "restricted", "privileged")
    }
    for namespace in (lab.namespace, *levels.values()):
        await lab.until("serviceaccount", f"{namespace}/default")
    chance = random.Random(0)
    pods = [random_pod(chance, f"pod-{n}") for n in range(PODS)]
    pods = [e for e in pods if not await lab.refusal("pod", placed(e, levels["privileged"]))]
    assert len(pods) > PODS / 2
    assert len([e for e in pods if e["spec"].get("os")]) > 20
    assert len([e for e in pods if e["spec"].get("hostUsers") is False]) > 20

    for level in ("baseline", "restricted"):
        refused = {name_of(e) for e in pods if await lab.refusal("pod", placed(e, levels[level]))}
        scan = ["scan", f"--library=pod-security-{level}", "--from=-", "-ojson"]
        ran = await lab.program(*scan, stdin="\n".join(map(json.dumps, pods)))
        findings = json.loads(ran.stdout)["findings"]
        differing = refused ^ {each["name"] for each in findings}
        assert [each for each in pods if name_of(each) in differing] == []
        assert 20 < len(refused) < len(pods) - 20

    # So each rule has failing cases, besides the pods that pass them all.
    rules = [each.obj for each in library_rules(["pod-security-restricted"], for_files=False)]
    assert set(Counter(each["rule"] for each in findings)) == set(map(name_of, rules))

    lab.generates = True
    await lab.restart()
    printed = await lab.program("library", "pod-security-restricted", "--enforcement=Deny")
    here = [
        merge_patch(e, {"spec": {"namespace": lab.namespace}})
        for e in yaml.safe_load_all(printed.stdout)
    ]
    apply(lab.sandbox, *here, namespace=lab.namespace)
    for each in rules:
        await lab.status(lambda status: status.get("admission") == "APIServer", name_of(each))
    assert await lab.entries() == {}
    await lab.stop()
    await lab.generated_in_effect()
    assert {
        name_of(e) for e in pods if await lab.refusal("pod", placed(e, lab.namespace))
    } == refused

    await lab.start()
    await lab.kubectl("delete", "dynamicoperators", "--all")
    for kind in GENERATED_KINDS:
        assert [each for each in await lab.names(kind) if lab.namespace in each] == []
