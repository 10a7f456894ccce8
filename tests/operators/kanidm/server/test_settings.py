"""What goes into server.toml."""

import tomllib
from random import Random

import pytest

from kubewright.operators.kanidm.server.kanidmd import toml
from kubewright.operators.kanidm.server.kanidmd.schedules import fault_in_schedule

GOOD = [
    "0 2 * * *",
    " 00 22 * *  SUN\n",
    "*/15 1-5,23 ? jan-March Mon-Fri",
    "5/10 * * * * *",
    "0 0 0 29 2 * 2090-2100",
    "@daily",
]
BAD = {
    "0 2 * * 0": "0 as its day of the week",
    "60 2 * * *": "60 as its minute",
    "0 5-1 * * *": "5-1 as its hour",
    "*/0 * * * *": "*/0 as its minute",
    "0 2 L * *": "l as its day of the month",
    "0 2, * * *": "2, as its hour",
    "0 2 * * Mon/2": "mon/2 as its day of the week",
    "0 2 * * Mon-5": "mon-5 as its day of the week",
    "0 2 * * Mond": "mond as its day of the week",
    "0 2 * *": "5 to 7 fields",
    "@midnight": "5 to 7 fields",
    "0 0 31 2 *": "no date",
    "0 0 0 * * * 2001": "no date",
}


@pytest.mark.parametrize("schedule", GOOD)
def test_a_schedule_that_kanidm_reads_passes(schedule):
    assert fault_in_schedule(schedule) is None


@pytest.mark.parametrize("schedule", BAD)
def test_any_other_has_its_fault_named(schedule):
    assert BAD[schedule] in fault_in_schedule(schedule)


def test_any_text_stays_text():
    random = Random(7)
    for _ in range(500):
        key, text = ("".join(random.choices("a.\"'\\\r\n\t\0\x7f[]=# é😀", k=6)) for _ in "kt")
        table = {key: text, "table": {text: {"number": 1, key: True}}}
        assert tomllib.loads(toml.dumps(table)) == table
