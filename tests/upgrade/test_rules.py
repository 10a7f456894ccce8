"""Today's operator takes over the rules that the release's has been running."""

import asyncio
import json
import re
import signal
from collections import Counter

import pytest

from tests.replicas import Replica
from tests.upgrade.programs import HOUSEKEEPING, TODAY
from tests.upgrade.stories import RULE, Copies, Crowd, Events, Fields, Limited, Made, Teams, Ticks

STORIES = [Events, Ticks, Copies, Teams, Fields, Made, Limited]


async def each(stories, step):
    async with asyncio.TaskGroup() as group:
        tasks = {story: group.create_task(getattr(story, step)()) for story in stories}
    return {(type(story).__name__, name) for story in tasks for name in tasks[story].result() or ()}


def named(stories, objects):
    """Each (resource, namespace, name) as its story calls it, or else as it is."""

    def name(obj):
        found = ((type(story).__name__, story.short_name(*obj)) for story in stories)
        return next((pair for pair in found if pair[1]), obj)

    return set(map(name, objects))


def written_by(operator):
    """Apart from the rules' status and ledgers."""
    return {
        (each.resource, "" if each.resource == "namespaces" else each.namespace, each.name)
        for each in operator.writes()
        if each.resource not in (*HOUSEKEEPING, "ruleledgers")
        and (each.resource, each.subresource) != ("dynamicoperators", "status")
    }


async def planned_for(sandbox, stories):
    rules = json.dumps(
        {"apiVersion": "v1", "kind": "List", "items": [await s.get(RULE, "rule") for s in stories]}
    )
    ran = TODAY.kubewright("plan", "-f", "-", "--kubeconfig", sandbox.kubeconfig, input=rules)
    headers = re.findall(r"^--- (\w+) (?:(\S+)/)?(\S+)", ran.stdout, re.MULTILINE)
    return ran.stdout, {(f"{kind.lower()}s", namespace, name) for kind, namespace, name in headers}


def runs_in(diff, side):
    lines = [line for line in diff.splitlines() if line.startswith(side)]
    return Counter(re.findall(r"(?:create|update|delete|tick):\w+", " ".join(lines)))


async def stop(operator, how=signal.SIGTERM):
    operator.process.send_signal(how)
    assert await operator.exit_status() == (0 if how == signal.SIGTERM else -how)


@pytest.mark.timeout(400)
@pytest.mark.parametrize(
    ("end", "more"), [(signal.SIGKILL, [Crowd]), (signal.SIGTERM, [])], ids=["killed", "stopped"]
)
async def test_rules_go_on_where_the_release_left_off(
    release, sandbox, client, tmp_path, end, more
):
    release.install_crds(sandbox)
    stories = [story(sandbox, client) for story in STORIES + more]
    with Replica(sandbox, tmp_path, env=release.env) as old:
        await old.said("ready")
        assert release.has_loaded("kubewright.operators.dynamic.tenure")
        await each(stories, "under_the_release")
        await stop(old, end)
    await each(stories, "while_down")

    ledgers = [await story.chunks() for story in stories]
    diff, planned = await planned_for(sandbox, stories)
    expected = {(type(story).__name__, name) for story in stories for name in story.planned}
    assert named(stories, planned) == expected
    assert runs_in(diff, "+") - runs_in(diff, "-") == Counter(
        ["create:new", "create:replaced", "delete:deleted"]
    )
    assert [await story.chunks() for story in stories] == ledgers

    TODAY.install_crds(sandbox)
    for step in ("after_the_take_over", "after_a_restart"):
        with Replica(sandbox, tmp_path, env=TODAY.env) as new:
            await new.said("ready")
            expected = await each(stories, step)
            await stop(new)
        assert named(stories, written_by(new)) == expected, step
        assert new.lines(level="error") == []
        for story in stories[:2]:
            await story.has_run()  # and no more, now that nothing can follow

    with Replica(sandbox, tmp_path, env=TODAY.env) as new:
        await new.said("ready")
        for story in stories:
            await story.delete(RULE, "rule")
        for story in stories:
            await story.gone(RULE, "rule")
        await each(stories, "without_the_rule")
        await stories[0].has("ruleledgers", [])
