"""Apps to query: each has a Deployment, a ReplicaSet, ten pods of about 10 KB and a Service.

Also the Ingresses and manifests that policies judge.
"""

from itertools import count

from benchmarks.lab import Lab
from kubewright.model.objects import Obj, name_of, owner_reference

APPS = 1000
REPLICAS = 10
INGRESSES = 10_000
TAKEN_HOST = "taken.example.com"
_VARIABLES = 62
_numbers = count()


def app_name(app: int) -> str:
    return f"app-{app:05}"


def pod_name(app: int, replica: int) -> str:
    return f"{app_name(app)}-v1-{replica}"


def node_name(app: int, replica: int) -> str:
    return f"node-{(app + replica) % 97}"


def is_slow_to_stop(app: int) -> bool:
    return app % 10 == 0


def is_served(app: int) -> bool:
    """The other apps' Services select nothing, so a join has something to leave out."""
    return app % 10 != 1


def template(app: int) -> Obj:
    name = app_name(app)
    variables = [
        {"name": f"SETTING_NUMBER_{n}", "value": f"https://{name}.example.com/setting/{n}"}
        for n in range(_VARIABLES)
    ]
    container = {
        "name": "main",
        "image": f"example.com/{name}:1.0",
        "env": variables,
        "ports": [{"containerPort": 8080}],
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
    }
    grace = 120 if is_slow_to_stop(app) else 30
    return {
        "metadata": {"labels": {"app": name, "tier": "web"}},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": grace},
    }


async def seed_apps(lab: Lab, namespace: str, apps: int) -> None:
    if namespace in lab.seeded:
        return
    lab.seeded.add(namespace)

    def metadata(app: int, name: str, owner: Obj | None = None) -> Obj:
        owners = [owner_reference(owner, namespace) | {"controller": True}] if owner else []
        place = {"name": name, "namespace": namespace, "ownerReferences": owners}
        return place | {"labels": {"app": app_name(app), "tier": "web"}}

    def workload(app: int, owner: Obj | None = None) -> Obj:
        name = f"{name_of(owner)}-v1" if owner else app_name(app)
        selector = {"matchLabels": {"app": app_name(app)}}
        spec = {"replicas": REPLICAS, "selector": selector, "template": template(app)}
        return {"metadata": metadata(app, name, owner), "spec": spec}

    def pod(app: int, replica: int, owner: Obj) -> Obj:
        spec = template(app)["spec"] | {"nodeName": node_name(app, replica)}
        return {"metadata": metadata(app, pod_name(app, replica), owner), "spec": spec}

    def service(app: int) -> Obj:
        selector = {"app": app_name(app) if is_served(app) else "retired"}
        spec = {"clusterIP": "None", "selector": selector, "ports": [{"port": 80}]}
        return {"metadata": metadata(app, app_name(app)), "spec": spec}

    deployments = await lab.create("Deployment", map(workload, range(apps)))
    sets = await lab.create("ReplicaSet", map(workload, range(apps), deployments))
    await lab.create("Pod", (pod(a, r, sets[a]) for a in range(apps) for r in range(REPLICAS)))
    await lab.create("Service", map(service, range(apps)))


def _restricted_template(app: int) -> Obj:
    made = template(app)
    made["spec"]["securityContext"] = {
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    own = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    made["spec"]["containers"][0]["securityContext"] = own
    return made


def restricted_pod(namespace: str) -> Obj:
    made = _restricted_template(0)
    made["metadata"] |= {"name": f"pod-{next(_numbers)}", "namespace": namespace}
    made["spec"]["serviceAccountName"] = "app"
    return {"apiVersion": "v1", "kind": "Pod"} | made


def deployment(app: int, *, is_restricted: bool) -> Obj:
    """As people write one, with a few variables."""
    pod = _restricted_template(app) if is_restricted else template(app)
    del pod["spec"]["containers"][0]["env"][5:]
    spec = {"selector": {"matchLabels": {"app": app_name(app)}}, "template": pod}
    metadata = {"name": app_name(app), "namespace": "default"}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def ingress(namespace: str, host: str = "") -> Obj:
    name = f"site-{next(_numbers)}"
    backend = {"service": {"name": name, "port": {"number": 80}}}
    http = {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}
    spec = {"rules": [{"host": host or f"{name}.example.com", "http": http}]}
    head = {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress"}
    return head | {"metadata": {"name": name, "namespace": namespace}, "spec": spec}


async def seed_ingresses(lab: Lab, total: int) -> None:
    """A hundred to a namespace. The first has TAKEN_HOST."""
    for first in range(0, total, 100):
        namespace, numbers = await lab.new_namespace(), range(first, min(first + 100, total))
        await lab.create("Ingress", (ingress(namespace, "" if n else TAKEN_HOST) for n in numbers))
