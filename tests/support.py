"""Waiting for conditions, and putting objects, CRDs and rights into a sandbox."""

import asyncio
import inspect
import json
import socket
import time


def _pauses(timeout):
    """Growing pauses, until the time is up."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    yield 0
    while time.monotonic() < deadline:
        yield pause
        pause = min(pause * 1.5, 0.2)


def _timed_out(check, timeout, last):
    __tracebackhide__ = True
    what = f"{getattr(check, '__name__', check)} did not hold within {timeout} s"
    if isinstance(last, AssertionError):
        raise AssertionError(f"{what}: {last}") from last
    raise AssertionError(f"{what}: it last returned {last!r}")


async def eventually(check, timeout=20):
    """Polls a sync or async `check` until it returns something truthy, and returns that.

    An AssertionError means "not yet". So does None: end a check that asserts with `return True`.
    """
    __tracebackhide__ = True
    for pause in _pauses(timeout):
        await asyncio.sleep(pause)
        try:
            last = check()
            if inspect.isawaitable(last):
                last = await last
            if last:
                return last
        except AssertionError as error:
            last = error
    return _timed_out(check, timeout, last)


def wait_for(check, timeout=20):
    """`eventually` for tests that run no event loop."""
    __tracebackhide__ = True
    for pause in _pauses(timeout):
        time.sleep(pause)
        try:
            last = check()
            if inspect.isawaitable(last):  # it would be truthy, whatever it checks
                raise TypeError("an async check needs `await eventually(check)`")
            if last:
                return last
        except AssertionError as error:
            last = error
    return _timed_out(check, timeout, last)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def apply(sandbox, *objects_or_yaml, namespace=None):
    """Runs `kubectl apply` on objects and YAML texts, in order."""
    documents = [each if isinstance(each, str) else json.dumps(each) for each in objects_or_yaml]
    where = ["--namespace", namespace] if namespace else []
    manifest = "".join(f"---\n{document}\n" for document in documents)
    return sandbox.kubectl("apply", "--filename=-", *where, input=manifest)


def install(sandbox, *resources):
    """Applies manifests and the CRDs of resource classes, and waits until each CRD is served."""
    manifests = [each if isinstance(each, dict) else each.crd() for each in resources]
    apply(sandbox, *manifests)
    crds = [m["metadata"]["name"] for m in manifests if m["kind"] == "CustomResourceDefinition"]
    sandbox.kubectl("wait", "--for=condition=Established", "crd", *crds)


def grant(sandbox, user, namespace=None, verbs=("get", "list", "watch"), role=None, **rule):
    """Gives `user` rights, by default to read ConfigMaps under a role of the same name."""
    role = role or user
    kind = "Role" if namespace else "ClusterRole"
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": role}}
    if "nonResourceURLs" not in rule:
        rule = {"apiGroups": [""], "resources": ["configmaps"]} | rule
    binding = {
        "kind": f"{kind}Binding",
        "roleRef": {"kind": kind, "name": role},
        "subjects": [{"kind": "User", "name": user}],
    }
    rules = {"kind": kind, "rules": [rule | {"verbs": verbs}]}
    apply(sandbox, head | rules, head | binding, namespace=namespace)
