"""Rules, and what happens to each before, during and after an upgrade.

They use only the API server, so that they hold however today's code is arranged.
"""

import json
from datetime import UTC, datetime, timedelta

from tests.harness.server import Harness, ready_condition
from tests.support import eventually

RULE = "dynamicoperator"
PATIENCE = 60


class Story(Harness):
    """One rule. Its steps run in the order in which they stand here.

    A step under today's operator returns all that the operator may write meanwhile, and must:
    `resource/name`, after `other:` where that is in the story's second namespace.
    """

    planned = frozenset()
    """What `plan` shows just before the take-over."""

    def __init__(self, sandbox, client):
        super().__init__(sandbox, client, sandbox.new_namespace())
        self.other = f"{self.namespace}-other"
        self.selector = {"matchLabels": {"story": self.namespace}}
        self.labels = self.selector["matchLabels"]

    async def under_the_release(self):
        """Returns once the release has stored all of its progress."""

    async def while_down(self):
        pass

    async def after_the_take_over(self):
        pass

    async def after_a_restart(self):
        pass

    async def without_the_rule(self):
        pass

    async def add_rule(self, **spec):
        spec = {"resourceKind": "configmaps", "namespace": self.namespace} | spec
        await self.create(RULE, "rule", spec={"selector": self.selector} | spec)

    async def add(self, *names, **data):
        for name in names:
            await self.create("configmap", name, labels=self.labels, data=data)

    async def says(self, reason):
        await self.until(RULE, "rule", lambda rule: ready_condition(rule)["reason"] == reason)

    async def finalizers(self, kind, name):
        return (await self.get(kind, name))["metadata"].get("finalizers", [])

    async def chunks(self):
        uid = (await self.get(RULE, "rule"))["metadata"]["uid"]
        return await self.list("ruleledgers", labels={"kubewright.dev/rule-uid": uid})

    async def stored(self, section, count, is_done=bool):
        """Waits for so many finished records in the ledger, whose format is the release's."""

        async def has_them():
            specs = [chunk["spec"] for chunk in await self.chunks()]
            assert {spec["version"] for spec in specs} == {1}
            records = [each for spec in specs for each in json.loads(spec["records"])]
            done = [v for group, _, v in records if group[0] == section and is_done(v)]
            assert len(done) == count, records[:10]
            return True

        await eventually(has_them, PATIENCE)

    async def stored_as_created(self, count):
        await self.stored("seen", count, lambda seen: seen[1])

    async def stored_as_owned(self, count):
        await self.stored("owns", count, lambda owned: owned[0])

    def short_name(self, resource, namespace, name):
        """As the steps give it; None for an object that is not this story's."""
        if namespace in (self.namespace, self.other):
            return f"{'other:' * (namespace == self.other)}{resource}/{name}"
        if resource == "namespaces" and name.startswith(self.namespace):
            return f"namespaces/{name.removeprefix(self.namespace)}"
        return None


class Tallied(Story):
    """Its handlers note each of their runs on one object, which is not of the watched kind."""

    def note(self, event):
        runs = "t.metadata.annotations.runs"
        return f"""MATCH (t:ServiceAccount {{name: "tally"}})
            SET {runs} = {runs} + " {event}:" + self.name"""

    async def add_rule(self, **spec):
        self.expected = []
        await self.create("serviceaccount", "tally", annotations={"runs": ""})
        await super().add_rule(**spec)

    async def has_run(self, *more):
        """Waits for exactly these runs, beside those that earlier calls named."""
        self.expected = sorted([*self.expected, *more])

        async def exactly():
            tally = await self.get("serviceaccount", "tally")
            runs = sorted(tally["metadata"]["annotations"]["runs"].split())
            assert runs == self.expected, f"{runs}, not {self.expected}"
            return True

        await eventually(exactly, PATIENCE)


class Events(Tallied):
    """Each event is handled once, by one version or the other."""

    planned = frozenset({"serviceaccounts/tally"})

    async def under_the_release(self):
        await self.add_rule(
            onCreate=self.note("create"),
            onUpdate=self.note("update"),
            onDelete=self.note("delete"),
        )
        names = ["same", "updated", "edited", "deleted", "replaced", "later", "last"]
        await self.add(*names)
        await self.has_run(*(f"create:{name}" for name in names))
        await self.patch("configmap", "updated", data={"n": "1"})
        await self.has_run("update:updated")
        held = [
            await self.until("configmap", name, lambda obj: obj["metadata"]["finalizers"])
            for name in names
        ]
        versions = {obj["metadata"]["resourceVersion"] for obj in held}
        await self.stored("seen", len(names), lambda seen: seen[0] in versions and seen[1])

    async def while_down(self):
        await self.patch("configmap", "edited", data={"n": "1"})
        await self.delete("configmap", "deleted")
        assert await self.finalizers("configmap", "deleted")
        await self.patch("configmap", "replaced", {"metadata": {"finalizers": None}})
        await self.delete("configmap", "replaced")
        await self.add("replaced", "new")

    async def after_the_take_over(self):
        await self.has_run(
            "update:edited", "delete:deleted", "delete:replaced", "create:replaced", "create:new"
        )
        await self.gone("configmap", "deleted")
        finalizers = await self.finalizers("configmap", "same")
        for name in ("new", "replaced"):
            await self.until("configmap", name, lambda o: o["metadata"]["finalizers"] == finalizers)
        await self._update_and_delete("later")
        return self.planned | {f"configmaps/{n}" for n in ("deleted", "replaced", "new", "later")}

    async def after_a_restart(self):
        await self._update_and_delete("last")
        return {"serviceaccounts/tally", "configmaps/last"}

    async def _update_and_delete(self, name):
        await self.patch("configmap", name, data={"n": "2"})
        await self.has_run(f"update:{name}")
        await self.delete("configmap", name)
        await self.gone("configmap", name)
        await self.has_run(f"delete:{name}")


class Ticks(Tallied):
    """A tick that was handled is not repeated, and one that was not is made up for."""

    async def under_the_release(self):
        await self.add("done", word="tick")
        await self.add("missed")  # its runs fail until it has the word
        await self.add_rule(
            onSchedule=self.note("{{$.data.word}}"),
            onUpdate=self.note("update"),
            schedule="@yearly",
        )
        await self.says("Watching")
        await eventually(self._ticks_once_soon, PATIENCE)
        await self.has_run("tick:done")
        await self.stored("seen", 1, lambda seen: seen[3])

    async def _ticks_once_soon(self):
        """False if the rule may have seen its new schedule too late for the tick."""
        tick = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=4)
        schedule = f"{tick.second} {tick.minute} {tick.hour} {tick.day} {tick.month} *"
        await self.patch(RULE, "rule", spec={"schedule": schedule})
        await self.stored("rule", 1, lambda fact: isinstance(fact, list) and schedule in fact)
        [chunk] = await self.chunks()
        facts = {key[0]: value for _, key, value in json.loads(chunk["spec"]["records"])}
        return facts["schedule"][2] < tick.timestamp()

    async def while_down(self):
        await self.patch("configmap", "missed", data={"word": "tick"})

    async def after_the_take_over(self):
        await self.has_run("update:missed", "tick:missed")
        return await self._update("done")

    async def after_a_restart(self):
        await self._update("done")
        return await self._update("missed")

    async def _update(self, name):
        """Twice: an object's runs are in order, so a tick would come between the two."""
        for _ in range(2):
            await self.patch("configmap", name, data={"n": str(len(self.expected))})
            await self.has_run(f"update:{name}")
        return {"serviceaccounts/tally"}


class Copies(Story):
    """MERGE, also into another namespace, where only the ledger can lead to a prune."""

    planned = frozenset(
        {"other:secrets/gone", "secrets/new", "other:secrets/new", "other:secrets/drifted"}
    )

    async def under_the_release(self):
        await self.create("namespace", self.other)
        await self.add_rule(
            reconcile=f"""
            MERGE (:Secret {{name: self.name, stringData: {{word: self.data.word}}}})
            MERGE (:Secret {{name: self.name, namespace: "{self.other}",
                             stringData: {{word: self.data.word}}}})"""
        )
        await self.add("same", "drifted", "gone", "later", "last", word="one")
        await self.stored_as_owned(10)

    async def while_down(self):
        await self.delete("configmap", "gone")
        await self.gone("secret", "gone")  # by its owner reference
        await self.patch("secret", f"{self.other}/drifted", stringData={"word": "two"})
        await self.add("new", word="one")

    async def after_the_take_over(self):
        await self._has_copies("same", "drifted", "new", "later", "last")
        same = await self.get("secret", f"{self.other}/same")
        await self.until("secret", f"{self.other}/drifted", lambda it: it["data"] == same["data"])
        await self.patch("configmap", "later", labels={"story": None})
        await self._has_copies("same", "drifted", "new", "last")
        return self.planned | {"secrets/later", "other:secrets/later"}

    async def after_a_restart(self):
        for name in ("last", "new"):
            await self.patch("configmap", name, labels={"story": None})
        await self._has_copies("same", "drifted")
        await self.patch(RULE, "rule", spec={"deletionPolicy": "Delete"})
        await self.until(RULE, "rule", lambda rule: rule["status"]["observedGeneration"] == 2)
        return {f"{where}secrets/{name}" for where in ("", "other:") for name in ("last", "new")}

    async def without_the_rule(self):
        await self._has_copies()

    async def _has_copies(self, *names):
        for namespace in (self.namespace, self.other):
            await self.has("secrets", names, namespace)


class Teams(Story):
    """A watched kind that has no namespace, with MERGE and KEEP."""

    planned = frozenset({"secrets/left", "namespaces/-left"})

    async def under_the_release(self):
        await self.add_rule(
            resourceKind="namespaces",
            namespace="",
            reconcile=f"""
            MERGE (:Secret {{name: self.metadata.labels.team, namespace: "{self.namespace}"}});
            KEEP self.metadata.annotations.team = self.metadata.labels.team""",
        )
        for team in ("same", "left", "later", "last"):
            await self.new_namespace(team, team=team, **self.labels)
        await self.stored_as_owned(4)
        await self.stored("keeps", 4, lambda kept: kept[1][1])

    async def while_down(self):
        await self._leave("left")

    async def after_the_take_over(self):
        await self._has_teams("same", "later", "last")
        await self._leave("later")
        await self._has_teams("same", "last")
        return self.planned | {"secrets/later", "namespaces/-later"}

    async def after_a_restart(self):
        await self._leave("last")
        await self._has_teams("same")
        return {"secrets/last", "namespaces/-last"}

    async def without_the_rule(self):
        await self._has_teams("same")

    async def _leave(self, team):
        await self.patch("namespace", f"{self.namespace}-{team}", labels={"story": None})

    async def _has_teams(self, *teams):
        await self.has("secrets", teams)
        for team in ("same", "left", "later", "last"):
            kept = {"team": team} if team in teams else {}
            await self.until(
                "namespace",
                f"{self.namespace}-{team}",
                lambda it, kept=kept: it["metadata"].get("annotations", {}) == kept,
            )


class Fields(Story):
    """KEEP on another object, withdrawn when the rule no longer states it."""

    planned = frozenset({"secrets/first"})
    names = ("same", "first", "later", "last")

    async def under_the_release(self):
        for name in self.names:
            await self.create("secret", name, annotations={"theirs": "stays"})
        await self.add(*self.names, wanted="yes")
        await self.add_rule(
            reconcile="""
            MATCH (s:Secret {name: self.name}) KEEP s.metadata.annotations.always = "yes";
            MATCH (s:Secret {name: self.name}) WHERE self.data.wanted = "yes"
            KEEP s.metadata.annotations.wanted = self.data.wanted"""
        )
        await self.stored("keeps", 4, lambda kept: [bool(f[1]) for f in kept[1:]] == [True, True])

    async def while_down(self):
        await self._unwant("first")

    async def after_the_take_over(self):
        await self._is_withdrawn("first")
        await self._unwant("later")
        await self._is_withdrawn("later")
        return {"secrets/first", "secrets/later"}

    async def after_a_restart(self):
        await self._unwant("last")
        await self._is_withdrawn("last")
        return {"secrets/last"}

    async def _unwant(self, name):
        await self.patch("configmap", name, data={"wanted": "no"})

    async def _is_withdrawn(self, name):
        left = {"theirs": "stays", "always": "yes"}
        await self.until("secret", name, lambda it: it["metadata"]["annotations"] == left)


class Made(Story):
    """What a handler creates is held too, and only the ledger says where that is."""

    async def under_the_release(self):
        await self.create("namespace", self.other)
        await self.add_rule(
            onCreate=f"""CREATE (s:Secret {{"metadata":
                {{"name": "{{{{$.metadata.name}}}}", "namespace": "{self.other}"}}}})""",
            onDelete='MATCH (s:Secret {name: "nothing"}) DELETE s',
        )
        await self.add("same", "first", "later", "last")
        await self.stored_as_created(4)

    async def while_down(self):
        await self.delete("secret", f"{self.other}/first")
        assert await self.finalizers("secret", f"{self.other}/first")

    async def after_the_take_over(self):
        await self.gone("secret", f"{self.other}/first")
        await self.delete("secret", f"{self.other}/later")
        await self.has("secrets", ["same", "last"], self.other)
        return {"other:secrets/first", "other:secrets/later"}

    async def after_a_restart(self):
        await self.delete("secret", f"{self.other}/last")
        await self.has("secrets", ["same"], self.other)
        assert await self.finalizers("secret", f"{self.other}/same")
        assert await self.finalizers("configmap", "same")
        return {"other:secrets/last"}

    async def without_the_rule(self):
        assert not await self.finalizers("secret", f"{self.other}/same")
        assert not await self.finalizers("configmap", "same")


class Limited(Story):
    """Of four deletes, the release spends two, and each later operator one.

    A delete is stored before it is sent, so there is no progress to wait for.
    """

    async def under_the_release(self):
        await self.add_rule(reconcile="DELETE self", deleteLimit={"count": 4, "per": "24h"})
        for name in ("one", "two"):
            await self._is_deleted(name)

    async def after_the_take_over(self):
        return await self._is_deleted("three")

    async def after_a_restart(self):
        written = await self._is_deleted("four")
        await self.add("five")
        await self.says("DeleteLimitReached")
        assert await self.names("configmaps") == {"five"}
        return written

    async def _is_deleted(self, name):
        await self.add(name)
        await self.gone("configmap", name)
        return {f"configmaps/{name}"}


class Crowd(Story):
    """Long names fill several chunks with few objects."""

    size = 220

    def name(self, number):
        return f"{number:03}-{'x' * 240}"

    @property
    def planned(self):
        return {f"secrets/{self.name(0)}"}

    async def under_the_release(self):
        await self.add(*map(self.name, range(self.size)), runs="")
        await self.add_rule(
            onCreate='SET self.data.runs = self.data.runs + "x"',
            reconcile="MERGE (:Secret {name: self.name})",
        )
        await self.stored_as_created(self.size)
        await self.stored_as_owned(self.size)
        assert len(await self.chunks()) >= 3

    async def while_down(self):
        await self.patch("configmap", self.name(0), labels={"story": None})

    async def after_the_take_over(self):
        await self.gone("secret", self.name(0))
        return self.planned | await self._lose(1, self.size // 2, self.size - 1)

    async def after_a_restart(self):
        return await self._lose(2, self.size // 2 + 1, self.size - 2)

    async def _lose(self, *numbers):
        """Then a new object queues behind all that the operator found at its start."""
        for name in map(self.name, numbers):
            await self.patch("configmap", name, labels={"story": None})
            await self.gone("secret", name)
        new = f"new-{numbers[0]}"
        await self.add(new, runs="")
        await self.until("secret", new)
        await self.until("configmap", new, lambda it: it["data"]["runs"] == "x")
        pruned = {f"secrets/{self.name(number)}" for number in numbers}
        return pruned | {f"configmaps/{new}", f"secrets/{new}"}
