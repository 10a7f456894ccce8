"""The servers' pods, and running `kanidmd` in them. Their image has no other program."""

import re
from datetime import timedelta

import kubewright as kw
from kubewright.kinds import Pod
from kubewright.operators.kanidm.server import names

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_DOMAIN = r"domain_uuid\s*:\s*([0-9a-f-]{36})"


class CommandFailed(kw.KubewrightError):
    """Its text never quotes the output, which may hold a password."""


def is_ready(pod: Pod) -> bool:
    return pod.ready and not pod.terminating


def age_of(pod: Pod) -> timedelta:
    now = kw.now()
    return now - (pod.metadata.creation_timestamp or now)


def server_in(containers: list[kw.JsonDict]) -> kw.JsonDict:
    return next((each for each in containers if each["name"] == names.CONTAINER), {})


def server_status(pod: Pod) -> kw.JsonDict:
    return server_in(pod.get("status.containerStatuses", []))


def image_in(containers: list[kw.JsonDict]) -> str:
    return str(server_in(containers).get("image", ""))


async def kanidmd(cluster: kw.Cluster, pod: Pod, *arguments: str, find: str = "") -> list[str]:
    """Each match of `find` in what it prints, which is a log. Raises if there is none."""
    done = await cluster.exec(pod, ["kanidmd", *arguments], container=names.CONTAINER)
    found: list[str] = re.findall(find, _COLOUR.sub("", done.stdout + done.stderr))
    if done.returncode or not found:
        how = f"exited with {done.returncode}" if done.returncode else "gave no answer"
        raise CommandFailed(f"`kanidmd {' '.join(arguments)}` in {pod.name} {how}")
    return found


async def domain_of(pod: Pod, cluster: kw.Cluster) -> str:
    """The uuid that its database was given when it was made, or that it has copied since."""
    return (await kanidmd(cluster, pod, "domain", "show", find=_DOMAIN))[0]
