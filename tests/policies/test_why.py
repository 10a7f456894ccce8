"""`kubewright why`, which needs no running operator."""

import json
import re

from tests.policies.lab import NO_BAD_KEYS, configmap
from tests.support import grant

COPY = """\
MATCH (self) WHERE self.data.colour IS NOT NULL
  AND self.data.colour != "grey"
MERGE (:Secret {name: self.name, stringData: {colour: self.data.colour}})
KEEP self.metadata.labels.copied = "true"
"""


async def why(lab, name, *flags, **options):
    ran = await lab.program("why", name, "-n", lab.namespace, *flags, **options)
    assert ran.returncode == 0, ran.stderr
    told = (ran.stdout + ran.stderr).replace(f"{lab.namespace}/", "")
    return re.sub(r"\d{4}-\S+Z ", "", told)


async def test_it_tells_who_watches_owns_holds_and_changed_after_a_restart(lab):
    await lab.create("configmap", "a", data={"colour": "hunter2", "bad": ""})
    await lab.create("configmap", "b", data={"colour": "grey"})
    await lab.rule("copy", resourceKind="configmaps", reconcile=COPY, onDelete="RETURN 1")
    await lab.rule("greet", resourceKind="configmaps", onCreate='SET self.data.seen = "yes"')
    await lab.rule("keys", resourceKind="configmaps", validate=NO_BAD_KEYS)
    picky = {"selector": {"matchLabels": {"team": "web"}}, "reconcile": "DELETE self"}
    await lab.rule("picky", resourceKind="configmaps", **picky)
    await lab.until("configmap", "a", lambda obj: obj["metadata"]["labels"] and obj["data"]["seen"])
    await lab.reported("fail ConfigMap a: bad is bad")
    await lab.at_rest()
    await lab.restart()
    await lab.at_rest()
    await lab.stop()
    for name in ("copy", "greet"):  # as once ten later changes have pushed these out
        await lab.patch("dynamicoperator", name, status={"recentChanges": []})
    for each in await lab.names("core.events"):  # as after an hour
        await lab.delete("core.events", each)

    assert await why(lab, "configmap/a") == (
        "ConfigMap a\n"
        "\ncopy\n"
        "  watches it\n"
        "  holds it with a finalizer\n"
        "  keeps metadata.labels.copied, for ConfigMap a\n"
        "  changed: set metadata.labels.copied (reconcile for ConfigMap a)\n"
        "\ngreet\n"
        "  watches it\n"
        "  changed: set data.seen (onCreate)\n"
        "\nkeys\n"
        "  watches it\n"
        "  finding: fail (medium): bad is bad\n"
        "\npicky\n"
        "  stops: its selector needs the label team=web\n"
    )
    told = await why(lab, "secret/a")
    assert "copy\n  owns it, for ConfigMap a\n" in told and "data.colour" in told
    assert "hunter2" not in told and "aHVudGVyMg" not in told
    parts = json.loads(await why(lab, "cm/b", "-ojson"))["rules"]
    assert parts["copy"]["stops"] == ['reconcile, line 2: self.data.colour != "grey" is not true']


async def test_it_tells_who_deleted_an_object_and_of_a_rule_that_has_gone(lab):
    await lab.create("configmap", configmap("a", "key"))
    await lab.create("secret", "old")
    query = 'MATCH (s:Secret) WHERE self.name = "a" DELETE s SET self.metadata.labels.a = "b"'
    await lab.rule(resourceKind="configmaps", onCreate=query)
    await lab.told("rule", "Deleted")
    await lab.at_rest()
    assert await why(lab, "secret/old") == (
        "Secret old does not exist\n\nrule\n  changed: deleted it (onCreate for ConfigMap a)\n"
    )
    assert "onCreate, line 1: (s:Secret) matches nothing" in await why(lab, "cm/a")

    await lab.delete("dynamicoperator", "rule")
    await lab.gone("dynamicoperator", "rule")
    assert "rule\n  no longer exists\n  changed: set metadata.labels.a" in await why(lab, "cm/a")
    ran = await lab.program("why", "cm/none", "-n", lab.namespace)
    assert ran.returncode == 2 and "there is no ConfigMap" in ran.stderr


async def test_it_says_what_its_user_may_not_read(lab):
    await lab.create("configmap", configmap("a"))
    grant(lab.sandbox, "asker", lab.namespace)
    assert "may not list all dynamicoperators" in await why(lab, "cm/a", user="asker")
