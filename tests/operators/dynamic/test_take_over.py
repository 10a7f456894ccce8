"""Rules and finalizers as Cyphernetes leaves them."""

from kubewright.model.objects import finalizers_of
from kubewright.operators.dynamic.state.finalizers import UPSTREAM_FINALIZER
from tests.harness.take_over import Plan

HELD = {"finalizers": [UPSTREAM_FINALIZER]}
FAILS = 'CREATE (:ConfigMap {name: "Not A Name"})'


async def add_rules(lab, **rules):
    for name, spec in rules.items():
        await lab.create("dynamicoperator", name, spec={"namespace": lab.namespace} | spec)


async def test_what_happens_is_what_the_plan_said(lab):
    await lab.stop()
    for name in ("old", "new"):
        await lab.create("secret", name, **HELD if name == "old" else {})
    await lab.create("configmap", "of-old")
    await lab.create("service", "unlabelled", spec={"ports": [{"port": 80}]})
    await lab.create("serviceaccount", "forgotten", **HELD)
    child = 'CREATE (c:ConfigMap {"metadata": {"name": "of-{{$.metadata.name}}"}})'
    tidy = 'MATCH (s:Service {name: "{{$.metadata.name}}"}) WHERE %s DELETE s'
    await add_rules(
        lab,
        child={"resourceKind": "secrets", "onCreate": child},
        farewell={"resourceKind": "secrets", "onDelete": "MATCH (p:Pod) RETURN p.name"},
        tidy={"resourceKind": "services", "onCreate": tidy % "NOT EXISTS(s.metadata.labels)"},
        later={"resourceKind": "services", "onUpdate": tidy % "s.spec.type = NULL"},
        typo={"resourceKind": "services", "onUpdate": tidy % "s.spec.tpye = 1"},
    )
    plan = await Plan.of(lab)
    assert plan.code == 1
    assert plan.steps == {
        ("adopt", "Secret", "old"),
        ("adopt", "Secret", "new"),
        ("create", "ConfigMap", "of-new"),
        ("delete", "Service", "unlabelled"),
    }
    for words in (
        "onDelete runs, which under Cyphernetes it did only beside an onCreate",
        "`EXISTS(s.metadata.labels)` is unknown to Cyphernetes, so this statement has never run",
        "`s.spec.type = NULL` is also true where the field is missing",
        "tpye",
        f"ServiceAccount {lab.namespace}/forgotten\n  stalls   no rule that runs watches it",
    ):
        assert words in plan.text

    await lab.start()
    await lab.gone("service", "unlabelled")
    await lab.until("configmap", "of-new")
    await lab.until("secret", "new", finalizers_of)
    await lab.until("secret", "old", lambda each: UPSTREAM_FINALIZER not in finalizers_of(each))
    await lab.at_rest()
    assert await plan.happened(lab) == plan.steps
    assert (await Plan.of(lab)).steps == set()
    await lab.patch("serviceaccount", "forgotten", metadata={"finalizers": None})


async def test_a_failing_handler_does_not_strand_cyphernetes_finalizer(lab):
    for name in ("stays", "going"):
        await lab.create("secret", name, **HELD)
    await lab.delete("secret", "going")
    failing = {"onCreate": FAILS, "onDelete": FAILS, "maxHold": "3s"}
    await add_rules(lab, failing={"resourceKind": "secrets"} | failing)
    await lab.until("secret", "stays", lambda each: UPSTREAM_FINALIZER not in finalizers_of(each))
    await lab.gone("secret", "going")
