"""A namespace of Kanidms, handled as its user would: with kubectl, and over HTTPS."""

import json
import re
import ssl
from base64 import b64decode
from contextlib import closing, contextmanager
from http.client import HTTPSConnection
from secrets import token_hex

from tests.e2e.pods import finish, pod, python
from tests.support import apply, wait_for

PATIENCE = 420
CLAIM = {"volumeClaimTemplate": {"spec": {"resources": {"requests": {"storage": "100Mi"}}}}}
QUICKLY = [{"name": "KANIDM_REPLICATION_TASK_POLL_INTERVAL", "value": "3"}]


class Site:
    def __init__(self, cluster, namespace, images, authority):
        self.cluster, self.namespace, self.images = cluster, namespace, images
        self.authority = authority

    def kubectl(self, *arguments):
        return self.cluster.kubectl("--namespace", self.namespace, *arguments).stdout

    def get(self, *arguments):
        return self.cluster.get("--namespace", self.namespace, *arguments)

    def add(self, kind, name, api="kaniop.rs/v1beta1", **fields):
        manifest = {"apiVersion": api, "kind": kind, "metadata": {"name": name}} | fields
        apply(self.cluster, manifest, namespace=self.namespace)

    def secret(self, name):
        self.kubectl("wait", "--for=create", f"secret/{name}", f"--timeout={PATIENCE}s")
        return {key: b64decode(v).decode() for key, v in self.get("secret", name)["data"].items()}

    def says(self, kind, name, reason=None):
        """The object, once its Ready gives this reason, or else is True, for the present spec."""

        def said():
            obj = self.get(kind, name)
            status = obj.get("status", {})
            ready = next((c for c in status.get("conditions", []) if c["type"] == "Ready"), {})
            assert ready.get("observedGeneration") == obj["metadata"]["generation"], status
            assert ready["reason"] == reason if reason else ready["status"] == "True", status
            return obj

        # A watch first, since polling would take processor time from the servers.
        gives = f'jsonpath={{.status.conditions[?(@.type=="Ready")].reason}}={reason}'
        until = [f"--for={gives if reason else 'condition=Ready'}", f"--timeout={PATIENCE}s"]
        self.cluster.kubectl("wait", "-n", self.namespace, kind, name, *until, check=False)
        return wait_for(said, 60)

    def host(self, service):
        return f"{service}.{self.namespace}.svc.cluster.local"

    def issue_certificate(self, secret, service, authority):
        issued = authority.server(hosts=[self.host(service)])
        files = {"tls.crt": issued.certificate, "tls.key": issued.key}
        files["ca.crt"] = authority.certificate
        self.add("Secret", secret, "v1", stringData={k: v.read_text() for k, v in files.items()})


class Servers:
    """One Kanidm, with one replica group."""

    def __init__(self, site, name, replicas=1, **spec):
        self.site, self.name = site, name
        self.pods = [f"{name}-default-{index}" for index in range(replicas)]
        self.renew_certificate(site.authority)
        common = {
            "domain": site.host(name),
            "origin": f"https://{site.host(name)}:8443",
            "image": site.images.server,
            "replicaGroups": [{"name": "default", "replicas": replicas, "primaryNode": True}],
        }
        site.add("Kanidm", name, spec=common | spec)

    def says(self, reason=None):
        return self.site.says("kanidm", self.name, reason)

    def edit(self, **spec):
        self.site.kubectl(
            "patch", "kanidm", self.name, "--type=merge", "-p", json.dumps({"spec": spec})
        )

    def add(self, kind, name, **spec):
        """An identity, once it is Ready."""
        self.site.add(kind, name, spec={"kanidmRef": {"name": self.name}} | spec)
        return self.site.says(kind, name)

    def renew_certificate(self, authority):
        self.authority = authority
        self.site.issue_certificate(f"{self.name}-tls", self.name, authority)

    def pod_uids(self):
        return [self.site.get("pod", each)["metadata"]["uid"] for each in self.pods]

    def password(self, user):
        return self.site.secret(f"{self.name}-admin-passwords")[f"{user.upper()}_PASSWORD"]

    @contextmanager
    def api(self, index=0, user="idm_admin"):
        """Of one pod, whose certificate must be from the latest authority."""
        forward = ["port-forward", "-n", self.site.namespace, self.pods[index], ":8443"]
        with self.site.cluster.following(*forward) as output:
            port = int(re.search(r":(\d+) ->", output.readline())[1])
            api = Api(port, self.authority)
            if user:
                # A new password takes a moment to reach the other replicas.
                wait_for(lambda: api.log_in(user, self.password(user)), 60)
            yield api

    def on_volume(self, script, folder="/data/backups"):
        """What a script prints, run beside the first server in a folder of its volume."""
        claim = {"claimName": f"kanidm-data-{self.pods[0]}"}
        volumes = [{"name": "data", "persistentVolumeClaim": claim}]
        manifest = pod(
            f"script-{token_hex(3)}",
            self.site.cluster.image,
            spec={"volumes": volumes, "securityContext": {"runAsUser": 389, "runAsGroup": 389}},
            command=python(f"import gzip, os, time\nos.chdir({folder!r})\n{script}"),
            volumeMounts=[{"name": "data", "mountPath": "/data"}],
        )
        return finish(self.site.cluster, self.site.namespace, manifest)

    def keep_backup_with(self, text, name):
        """Copies the first whole backup that holds `text`, so that it is not rotated away."""
        self.on_volume(f"""if True:
            while not os.path.exists({name!r}):
                time.sleep(0.5)
                for file in os.listdir():
                    try:
                        packed = open(file, "rb").read()
                        if {text.encode()!r} in gzip.decompress(packed):
                            open({name!r}, "wb").write(packed)
                    except (EOFError, OSError):
                        pass
        """)

    def restore(self, name, file, source="local"):
        kanidm = self.site.get("kanidm", self.name)
        spec = {
            "targetRef": {"name": self.name, "uid": kanidm["metadata"]["uid"]},
            "source": {source: {"fileName": file}},
            "restoreImage": kanidm["spec"]["image"],
        }
        self.site.add("KanidmRestore", name, spec=spec)


class Api:
    """Kanidm's REST API, with none of the operator's code."""

    def __init__(self, port, authority):
        self._port, self._tls = port, ssl.create_default_context(cafile=authority.certificate)
        self.token = None

    def send(self, method, path, body=None, **headers):
        """The response, with its body as `content`. Bytes are sent as they are."""
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        headers = {"Content-Type": "application/json"} | bearer | headers
        sent = body if isinstance(body, bytes | None) else json.dumps(body)
        with closing(HTTPSConnection("127.0.0.1", self._port, context=self._tls)) as connection:
            connection.request(method, path, sent, headers)
            response = connection.getresponse()
            response.content = response.read()
        return response

    def call(self, method, path, body=None):
        response = self.send(method, path, body)
        assert response.status == 200, response.content
        return json.loads(response.content)

    def log_in(self, user, password):
        """Whether it worked."""
        start = {"username": user, "issue": "token", "privileged": True}
        self.token, headers, session = None, {}, "X-KANIDM-AUTH-SESSION-ID"
        for step in ({"init2": start}, {"begin": "password"}, {"cred": {"password": password}}):
            response = self.send("POST", "/v1/auth", {"step": step}, **headers)
            if json.loads(response.content) == "nomatchingentries":
                return False
            assert response.status == 200, response.content
            state = json.loads(response.content)["state"]
            if "denied" in state:
                return False
            headers = {session: response.headers[session]}
        self.token = state["success"]
        return True

    def add_person(self, name, **attributes):
        attributes |= {"name": [name], "displayname": [name]}
        self.call("POST", "/v1/person", {"attrs": attributes})

    def set_password(self, name, password):
        """As the person would, behind a reset link."""
        policy = "/v1/group/idm_all_persons/_attr/credential_type_minimum"
        self.call("PUT", policy, ["any"])
        intent = self.call("GET", f"/v1/person/{name}/_credential/_update_intent/300")
        session, _ = self.call("POST", "/v1/credential/_exchange_intent", intent["token"])
        self.call("POST", "/v1/credential/_update", [{"password": password}, session])
        self.call("POST", "/v1/credential/_commit", session)

    def has_person(self, name):
        return self.call("GET", f"/v1/person/{name}") is not None
