"""A kubelet's part, which a sandbox lacks."""

from kubewright.kinds import Job, Pod
from kubewright.model.objects import key_of
from kubewright.model.readiness import job_result
from tests.harness.server import TypedHarness
from tests.support import eventually


async def place_on_node(client, namespace, pod):
    """A deleted pod then stays until `see_off`. One with no node is soon marked as failed."""
    body = {"metadata": {"name": pod}, "target": {"name": namespace}}
    await client.request("POST", f"/api/v1/namespaces/{namespace}/pods/{pod}/binding", body=body)


async def see_off(client, namespace, pod):
    """As a kubelet does, once a deleted pod's containers have stopped."""
    path = f"/api/v1/namespaces/{namespace}/pods/{pod}"
    await client.request("DELETE", path, body={"gracePeriodSeconds": 0})


async def report_pods(lab, labels, *, ready=True, count=1, namespace=None):
    """Once `count` pods have these labels, says of each whether it is ready."""

    async def pods():
        found = await lab.list("pod", namespace, labels)
        found = [each for each in found if "deletionTimestamp" not in each["metadata"]]
        return len(found) >= count and found

    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}
    for pod in await eventually(pods):
        await lab.patch("pod", "/".join(key_of(pod)), status=status)


async def end_job(lab, name, *, fails=False):
    """Ends its pod, and returns the Job once it has noticed."""
    job = await lab.until("job", name)
    labels = {"controller-uid": job["metadata"]["uid"]}
    (pod,) = await eventually(lambda: lab.list("pod", job["metadata"]["namespace"], labels))
    await lab.patch(
        "pod", "/".join(key_of(pod)), status={"phase": "Failed" if fails else "Succeeded"}
    )
    return await lab.until("job", name, job_result)


class PodHarness(TypedHarness):
    async def pod(self, labels):
        async def unfinished():
            pods = await self.list(Pod, labels=labels)
            return next((pod for pod in pods if not pod.finished), None)

        return await eventually(unfinished)

    async def end_job(self, name, failure=None):
        """Ends its pod, with `failure` as its last words, and waits for the Job to notice."""
        pod = await self.pod({"job-name": name})
        if failure:
            await self.edit(Job, name, spec={"backoffLimit": 0})
        end = {"exitCode": 1 if failure else 0, "message": failure and f"{failure}\n"}
        container = {"name": pod.get("spec.containers")[0]["name"], "state": {"terminated": end}}
        status = {"phase": "Failed" if failure else "Succeeded", "containerStatuses": [container]}
        await self.edit(Pod, pod.name, status=status)

        async def noticed():
            job = await self.get(Job, name)
            return job is None or job.finished

        await eventually(noticed)
