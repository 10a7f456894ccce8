"""The examples of eevee's and Kanidm's kinds."""

import json
import re

import pytest
import yaml

from kubewright.operators.eevee import api as eevee
from kubewright.operators.kanidm import definitions as kanidm
from scripts.examples import files
from tests.support import install

KINDS = [*eevee.RESOURCES, *kanidm.RESOURCES]


@pytest.fixture(scope="module", autouse=True)
def crds(sandbox):
    install(sandbox, *KINDS)


def test_none_is_stale():
    made = files()
    assert {path: path.read_text() for path in made} == made, "run make examples"


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_the_api_server_takes_it_and_each_left_out_field_is_valid(kind, kubectl):
    [text] = (text for path, text in files().items() if path.stem == kind.__name__.lower())
    flags = ["--dry-run=server", "--validate=strict", "--output=json", "--filename=-"]
    stored = json.loads(kubectl("create", *flags, input=text).stdout)
    assert stored["kind"] == kind.kind_info.name

    # Some fields rule out others, so the server would refuse them all together.
    full = yaml.safe_load(re.sub(r"(?m)^( *)#(?=\w|  )", r"\1", text))
    spec = kind.from_dict(full).spec
    assert spec.model_fields_set == set(type(spec).model_fields)
