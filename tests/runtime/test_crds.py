import json
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Annotated, Any, Literal

import pytest
from pydantic import Field

from kubewright.model.errors import Invalid
from kubewright.runtime.resources.models import Column, Model, Resource, Rule, Status
from tests.support import apply, install


class Size(StrEnum):
    SMALL = "small"
    LARGE = "large"


class Limits(Model):
    rules = (Rule("self.least <= self.most", "least exceeds most"),)
    least: int = 1
    most: int = Field(default=5, gt=0)
    note: str | None = None


class WidgetSpec(Model):
    host_name: Annotated[str, Rule("self == oldSelf", "hostName is immutable")]
    """Where it answers."""
    size: Size = Size.SMALL
    mode: Literal["only"] | None = None
    port: int | str | None = None
    limits: Limits = Limits()
    spare: Limits | None = None
    by_zone: dict[str, list[Limits]] = Field(default_factory=dict)
    tags: set[str] = Field(default_factory=set)
    since: datetime | None = None
    anything: Any = None
    keep_for: timedelta | None = Field(None, gt=timedelta(0))
    pauses: dict[str, list[timedelta]] | None = None
    template: dict[str, Any] | None = None


class WidgetStatus(Status):
    copies: int = 0


class Widget(
    Resource[WidgetSpec, WidgetStatus],
    api="crds.example.dev/v1",
    short_names=["wd"],
    columns=[Column("Host", ".spec.hostName"), Column("Size", ".spec.size", priority=1)],
):
    """A thing to test with."""


class PolicySpec(Model):
    strict: bool = True


class Policy(Resource[PolicySpec, None], api="crds.example.dev/v1", scope="Cluster"):
    pass


@pytest.fixture(scope="module", autouse=True)
def installed(sandbox):
    install(sandbox, Widget, Policy)


def widget(**spec):
    head = {"apiVersion": "crds.example.dev/v1", "kind": "Widget", "metadata": {"name": "w"}}
    return head | {"spec": {"hostName": "h"} | spec}


def test_every_kind_of_field_survives_the_server(sandbox, kubectl, namespace):
    stated = widget(
        size="large",
        mode="only",
        port="http",
        byZone={"a": [{"least": 2, "most": 3}]},
        tags=["x"],
        since="2024-01-02T03:04:05Z",
        anything=[1, {"a": "b"}],
        template={"deep": {"er": 1}},
    )
    apply(sandbox, stated, namespace=namespace)
    stored = json.loads(kubectl("get", "wd", "w", "-n", namespace, "-ojson").stdout)
    assert stored["spec"] == stated["spec"] | {"limits": {"least": 1, "most": 5}}
    assert stored["status"] == {"observedGeneration": -1, "copies": 0}
    typed = Widget.from_dict(stored)
    assert (typed.name, typed.spec.by_zone["a"][0].most, typed.spec.since.year) == ("w", 3, 2024)
    assert typed.to_dict()["spec"] == stored["spec"]
    assert kubectl("get", "wd", "-n", namespace).stdout.split() == ["NAME", "HOST", "w", "h"]


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"size": "huge"}, "Unsupported value"),
        ({"port": True}, "integer,string"),
        ({"spare": {"least": 9}}, "least exceeds most"),
        ({"limits": {"least": 0, "most": 0}}, "greater than 0"),
        ({"since": "yesterday"}, "date-time"),
        ({"hostName": "other"}, "hostName is immutable"),
    ],
)
def test_the_server_refuses_what_the_types_refuse(sandbox, kubectl, spec, complaint):
    apply(sandbox, widget(), namespace="default")
    refused = kubectl("apply", "-f-", input=json.dumps(widget(**spec)), check=False)
    assert complaint in refused.stderr


def test_a_kind_needs_neither_a_status_nor_a_stated_spec(sandbox, kubectl):
    apply(
        sandbox, {"apiVersion": "crds.example.dev/v1", "kind": "Policy", "metadata": {"name": "p"}}
    )
    stored = json.loads(kubectl("get", "policies.crds.example.dev", "p", "-ojson").stdout)
    assert stored["spec"] == {"strict": True}
    assert Policy.from_dict(stored).status is None
    assert not Policy.kind_info.has_status


def test_docstrings_become_descriptions():
    schema = Widget.crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    assert schema["description"] == "A thing to test with."
    host = schema["properties"]["spec"]["properties"]["hostName"]
    assert host["description"] == "Where it answers."


def test_an_invalid_object_names_the_field_and_not_its_value():
    with pytest.raises(Invalid, match=r"^spec\.limits\.most: ") as caught:
        Widget.from_dict(widget(limits={"most": "hunter2"}))
    assert "hunter2" not in str(caught.value)


def test_a_model_that_contains_itself_is_refused():
    class Tree(Model):
        below: list["Tree"]

    class Forest(Resource[Tree, None], api="crds.example.dev/v1"):
        pass

    with pytest.raises(Invalid, match="contains itself"):
        Forest.crd()


@pytest.mark.parametrize(
    ("text", "hours"), [("36h", 36), ("1.5h", 1.5), ("2w", 336), ("P1DT12H", 36), ("90m", 1.5)]
)
def test_a_timedelta_takes_the_durations_that_a_rule_takes(
    sandbox, kubectl, namespace, text, hours
):
    apply(sandbox, widget(keepFor=text, pauses={"a": [text]}), namespace=namespace)
    stored = json.loads(kubectl("get", "wd", "w", "-n", namespace, "-ojson").stdout)
    spec = Widget.from_dict(stored).spec
    assert (spec.keep_for, spec.pauses) == (timedelta(hours=hours), {"a": [spec.keep_for]})
    assert WidgetSpec.from_dict(spec.to_dict()) == spec


@pytest.mark.parametrize("text", ["soon", "-1h", "999999999999999w"])
def test_a_timedelta_that_makes_no_sense_is_invalid(text):
    with pytest.raises(Invalid, match=r"spec\.keepFor"):
        Widget.from_dict(widget(keepFor=text))
