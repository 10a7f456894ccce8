"""A Kanidm of three servers for a restore to work on.

`Site.advance` plays the kubelet and the Kanidm's own reconciler, so a test knows what runs when.
The end-to-end tests have both for real.
"""

from contextlib import suppress

from kubewright.kube.api.paths import collection_path
from kubewright.model.errors import ApiError
from kubewright.operators.kanidm.api.server import RESTORE_IN_PROGRESS, Kanidm
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.statefulsets.template import stateful_set_for
from kubewright.operators.kanidm.settings import KanidmSettings
from tests.harness.kubelet import place_on_node, see_off
from tests.operators.kanidm.kanidmd import IS_1_10, RELEASE
from tests.operators.kanidm.restore.volume import BACKUP

IMAGE = f"kanidm/server:{RELEASE}"
SETTINGS = KanidmSettings(image="kubewright:test")
SIZES = {"idm-main": 2, "idm-far": 1}
PRIMARY_CLAIM = "kanidm-data-idm-main-0"
_VERIFYING = ["verify"] if IS_1_10 else ["export", "certify", "verify"]
_REHEARSAL = ["load-copy", *(f"{each}-copy" for each in _VERIFYING)]
_RESTORING = [*_REHEARSAL, "restore", *_VERIFYING]
STEPS = [*_REHEARSAL, *_RESTORING]
FETCHING = ["fetch", *_REHEARSAL, "fetch"]
STEPS_FROM_S3 = [*FETCHING, *_RESTORING]


def storage(mode="ReadWriteOnce"):
    claim = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
    return {"volumeClaimTemplate": {"spec": claim}}


SPEC = {
    "domain": "localhost",
    "image": IMAGE,
    "replicaGroups": [
        {"name": "far", "replicas": 1},
        {"name": "main", "replicas": 2, "primaryNode": True},
    ],
    "storage": storage(),
    "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"},
}


class Site:
    def __init__(self, lab, volume, reaches):
        """`await reaches(look, expected)` waits until `await look()` is `expected`."""
        self.lab, self.volume, self._reaches = lab, volume, reaches
        self.serving = set()
        self.held = set()
        """Servers that do not stop, and Jobs that do not end, until taken out of here."""
        self.failing = {}
        """For a Job, the container that is to fail."""
        self.keys = {}

    async def build(self, **spec):
        lab = self.lab
        await lab.create("node", lab.namespace)
        kanidm = Kanidm.from_dict(await lab.create("kanidm", "idm", spec=SPEC | spec))
        self.uid = kanidm.metadata.uid
        for group in kanidm.spec.replica_groups:
            await lab.create("statefulset", stateful_set_for(kanidm, group, None, "").to_dict())
        labels = names.labels(kanidm)
        for name, type in (("idm-main-0-cert", "replica-cert"), ("admins", "admin-passwords")):
            await lab.create("secret", name, labels=labels | {names.SECRET_TYPE: type})
        await self.reaches(self.all_serve, True)
        self.first_claims = await self.claims()

    async def ask(self, name="undo", file=BACKUP, **spec):
        target = {"targetRef": {"name": "idm", "uid": self.uid}, "restoreImage": IMAGE}
        source = {"source": {"local": {"fileName": file}}}
        await self.lab.create("kanidmrestore", name, spec=target | source | spec)

    async def add_store(self, minio, bucket):
        """Moves the volume's backup there, and returns the store as a spec names it."""
        self.keys = {
            "AWS_ACCESS_KEY_ID": minio.access_id,
            "AWS_SECRET_ACCESS_KEY": minio.secret_key,
        }
        await self.lab.create("secret", "s3", stringData=self.keys)
        key = f"{self.lab.namespace}/localhost/{BACKUP}"
        minio.s3.put_object(Bucket=bucket, Key=key, Body=self.volume.take_backup_away())
        place = {"endpoint": minio.endpoint, "bucket": bucket, "prefix": self.lab.namespace}
        return place | {"pathStyle": True, "credentialsSecret": {"name": "s3"}}

    async def reaches(self, look, expected):
        async def after_a_step():
            await self.advance()
            return await look()

        await self._reaches(after_a_step, expected)

    async def says(self, phase, words="", name="undo"):
        async def said():
            status = (await self.lab.get("kanidmrestore", name)).get("status", {})
            message = status.get("message", "")
            return status.get("phase"), words if words in message else message

        await self.reaches(said, (phase, words))

    async def is_gone(self, name="undo"):
        await self.reaches(lambda: self.lab.get("kanidmrestore", name), None)

    async def all_serve(self):
        return len(self.serving) == sum(SIZES.values())

    async def holder(self):
        kanidm = await self.lab.get("kanidm", "idm")
        return kanidm["metadata"].get("annotations", {}).get(RESTORE_IN_PROGRESS)

    async def claims(self):
        return {name: each["metadata"]["uid"] for name, each in (await self.all("pvc")).items()}

    async def kept_claims(self):
        return sorted(dict((await self.claims()).items() & self.first_claims.items()))

    async def all(self, kind):
        ref = await self.lab.ref(kind)
        listing = await self.lab.client.request("GET", collection_path(ref.kind, ref.namespace))
        return {each["metadata"]["name"]: each for each in listing["items"]}

    async def advance(self):
        for name, pod in (await self.all("pod")).items():
            with suppress(ApiError):  # it changed meanwhile, and is seen again at the next step
                job = pod["metadata"]["labels"].get("job-name")
                await (self._run_job(job, name, pod) if job else self._run_server(name, pod))
        with suppress(ApiError):
            await self._reconcile()

    async def _run_server(self, name, pod):
        lab = self.lab
        if "deletionTimestamp" in pod["metadata"]:
            if name not in self.held:
                self.serving.discard(name)
                await see_off(lab.client, lab.namespace, name)
        elif pod["status"]["phase"] == "Pending":
            self.serving.add(name)
            if "nodeName" not in pod["spec"]:
                await place_on_node(lab.client, lab.namespace, name)
            ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            await lab.patch("pod", name, status=ready)

    async def _run_job(self, job, name, pod):
        lab = self.lab
        if pod["status"]["phase"] != "Pending":
            return
        if "nodeName" not in pod["spec"]:
            await place_on_node(lab.client, lab.namespace, name)
        if job in self.held:
            return
        if "deletionTimestamp" in pod["metadata"]:
            await see_off(lab.client, lab.namespace, name)
            return
        if self.serving and not job.endswith(("-check", "-fetch")):
            self.volume.steps.append("under a server")
        [config] = (each["configMap"] for each in pod["spec"]["volumes"] if "configMap" in each)
        files = (await lab.get("configmap", config["name"]))["data"]
        told = job in self.failing and (self.failing[job], "it was told to")
        failure = told or await self.volume.run(pod, files, self.keys)
        status = {"phase": "Succeeded"}
        if failure:
            failed, words = failure
            last = failed == pod["spec"]["containers"][0]["name"]
            ended = [{"name": failed, "state": {"terminated": {"exitCode": 1, "message": words}}}]
            status = {
                "phase": "Failed",
                "containerStatuses" if last else "initContainerStatuses": ended,
            }
        await lab.patch("pod", name, status=status)

    async def _reconcile(self):
        sets = await self.all("statefulset")
        kanidm = await self.lab.get("kanidm", "idm")
        if kanidm is None:
            return
        paused = RESTORE_IN_PROGRESS in kanidm["metadata"].get("annotations", {})
        for name, each in sets.items():
            if not paused and each["spec"]["replicas"] != SIZES[name]:
                await self.lab.patch("statefulset", name, spec={"replicas": SIZES[name]})
        said = {
            "Available": bool(self.serving),
            "Progressing": paused or not await self.all_serve(),
        }
        fixed = {"reason": "Played", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}
        conditions = [{"type": type, "status": str(holds)} | fixed for type, holds in said.items()]
        if kanidm.get("status", {}).get("conditions") != conditions:
            await self.lab.patch("kanidm", "idm", status={"conditions": conditions})
