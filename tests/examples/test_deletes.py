"""The examples that delete what they did not make."""

from tests.examples.shipped import ago, annotations, labelled, shipped, statefulset
from tests.operators.dynamic.lab import job, pod, workload

SINCE = "example.com/unused-since"
OPT_IN = "delete-when-unused"


async def test_a_deployment_goes_when_its_ttl_runs_out(lab):
    async with shipped(lab, "ttl") as example:
        await lab.create("deployment", workload("plain", 0))
        for name, ttl in {"typo": "soon", "long": "7d", "short": "2s", "cut": "1h"}.items():
            await lab.create("deployment", workload(name, 0, {"example.com/ttl": ttl}))
        await lab.patch("deployment", "cut", annotations={"example.com/ttl": "0s"})
        await lab.has("deployment", {"plain", "typo", "long"})
        await example.reports("QueryFailed", "typo")
        await lab.patch("deployment", "typo", annotations={"example.com/ttl": None})
    assert await lab.names("deployment") == {"plain", "typo", "long"}


async def finished_job(lab, name, outcome, when, *opt_in):
    """The Job controller ends it at once, and then its conditions are moved back in time."""
    obj = labelled(job(name), *opt_in)
    obj["spec"] |= {"completions": 0} if outcome == "Complete" else {"activeDeadlineSeconds": 0}
    await lab.create("job", obj)
    ended = await lab.until(
        "job", name, lambda found: found["status"]["conditions"][-1]["type"] == outcome
    )
    moved = [each | {"lastTransitionTime": when} for each in ended["status"]["conditions"]]
    await lab.patch("job", name, status={"conditions": moved})


async def test_a_job_goes_an_hour_after_it_ends(lab):
    async with shipped(lab, "finished-jobs"):
        await lab.create("job", labelled(job("running"), "clean-up"))
        await finished_job(lab, "due", "Complete", ago(minutes=59, seconds=57), "clean-up")
        await finished_job(lab, "failed", "Failed", ago(hours=2), "clean-up")
        await finished_job(lab, "recent", "Complete", ago(minutes=50), "clean-up")
        await finished_job(lab, "unlabelled", "Complete", ago(hours=2))
        await lab.has("job", {"running", "recent", "unlabelled"})
    assert await lab.names("job") == {"running", "recent", "unlabelled"}


def claim(name, since=None):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return {"metadata": {"name": name, "annotations": since and {SINCE: since}}, "spec": spec}


def mounts(name):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}


async def test_a_claim_goes_after_seven_days_without_use(lab):
    long_ago = ago(days=8)
    used = {"by-pod", "by-deployment", "data-set-0", "by-cronjob", "by-job", "by-daemonset"}
    unused = {"old", "recent", "typo"}
    for name in used | unused:
        await lab.create("pvc", labelled(claim(name), OPT_IN))
    await lab.create("pvc", claim("unlabelled", long_ago))
    await lab.create("pvc", labelled(claim("restored", long_ago), OPT_IN))

    async with shipped(lab, "unused-claims") as example:
        for name in used | unused | {"restored"}:
            await lab.until("pvc", name, lambda found: annotations(found)[SINCE] > ago(hours=1))
        user = pod("user")
        await lab.create("pod", user | {"spec": user["spec"] | mounts("by-pod")})
        await lab.create("deployment", workload("idle", 0, **mounts("by-deployment")))
        await lab.create("statefulset", statefulset("set", volumeClaimTemplates=[claim("data")]))
        template = job("nightly")["spec"]
        template["template"]["spec"] |= mounts("by-cronjob")
        spec = {"schedule": "@yearly", "jobTemplate": {"spec": template}}
        await lab.create("cronjob", "nightly", spec=spec)
        paused = job("paused")
        paused["spec"]["template"]["spec"] |= mounts("by-job")
        await lab.create("job", paused | {"spec": paused["spec"] | {"suspend": True}})
        nowhere = workload("nowhere", **mounts("by-daemonset"))
        del nowhere["spec"]["replicas"]
        await lab.create("daemonset", nowhere)
        for name in used:
            await lab.until("pvc", name, lambda found: SINCE not in annotations(found))
            await lab.patch("pvc", name, annotations={SINCE: long_ago})

        for name, since in {"typo": "Monday", "recent": ago(days=6), "old": long_ago}.items():
            await lab.patch("pvc", name, annotations={SINCE: since})
        await lab.gone("pvc", "old")
        await example.reports("QueryFailed", "typo")
        await lab.patch("pvc", "typo", annotations={SINCE: None})
    assert [each.name for each in example.writes() if each.verb == "delete"] == ["old"]
