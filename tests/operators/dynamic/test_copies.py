"""An object that is written from another's metadata."""

import pytest

from tests.support import apply

MARKS = {"kubewright.dev/owner": "someone.example.dev/a", "kubewright.dev/applied": "0"}


@pytest.mark.parametrize("verb", ["MERGE", "CREATE"])
async def test_a_copy_leaves_out_what_belongs_to_the_original(lab, verb):
    target = await lab.new_namespace("target", copies=lab.namespace)
    parent = await lab.create("configmap", "parent")
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "parent"}
    owner["uid"] = parent["metadata"]["uid"]
    metadata = {
        "name": "source",
        "labels": {"a": "1"},
        "annotations": MARKS | {"note": "kept"},
        "finalizers": ["example.dev/hold"],
        "ownerReferences": [owner],
    }
    source = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"k": "dg=="}}
    apply(lab.sandbox, source, namespace=lab.namespace)
    await lab.rule(
        resourceKind="namespaces",
        selector={"matchLabels": {"copies": lab.namespace}},
        reconcile=f"""MATCH (src:Secret {{name: "source", namespace: "{lab.namespace}"}})
          {verb} (:Secret {{metadata: src.metadata + {{namespace: self.name}}, data: src.data}})
          {verb} (:Secret {{metadata: src.metadata + {{name: "beside"}}, data: src.data}})""",
    )
    copy, beside = (
        await lab.until("secret", f"{target}/source"),
        await lab.until("secret", "beside"),
    )
    for made in (copy, beside):
        assert (made["data"], made["metadata"]["labels"]) == ({"k": "dg=="}, {"a": "1"})
        annotations = dict(made["metadata"]["annotations"])
        assert annotations.pop("kubewright.dev/owner", "rule ").startswith("rule ")
        assert annotations == {"note": "kept"}
        assert "example.dev/hold" not in made["metadata"].get("finalizers", ())
    assert owner not in copy["metadata"].get("ownerReferences", ())
    assert owner in beside["metadata"]["ownerReferences"]

    await lab.patch("secret", "source", {"metadata": {"finalizers": None}})
    await lab.judged(reason="Watching")
    await lab.at_rest()
    assert len(lab.requests("create", "patch", resource="secrets")) == 2
