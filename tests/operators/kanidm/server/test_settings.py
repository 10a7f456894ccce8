"""What goes into server.toml."""

import tomllib
from datetime import UTC, datetime
from random import Random

import pytest

import kubewright as kw
from kubewright.operators.kanidm.server.kanidmd import toml
from kubewright.operators.kanidm.server.kanidmd.schedules import BackupCron, fault_in_schedule
from kubewright.operators.kanidm.server.setup.relays import relay_for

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


@pytest.mark.parametrize(
    ("schedule", "tick"),
    [
        ("0 2 * * *", "2027-01-01T02:00:00"),
        ("*/20 * * * * *", "2026-12-31T12:00:20"),
        ("0 0 * * 1", "2027-01-03T00:00:00"),
        ("@weekly", "2027-01-03T00:00:00"),
        ("0 0 13 * Fri", "2027-08-13T00:00:00"),
        ("0 0 0 29 2 * 2030-2040", "2032-02-29T00:00:00"),
    ],
)
def test_the_next_backup_is_when_kanidm_takes_it(schedule, tick):
    start = datetime(2026, 12, 31, 12, tzinfo=UTC)
    assert BackupCron(schedule).after(start) == datetime.fromisoformat(f"{tick}Z")


@pytest.mark.parametrize(
    ("relay", "until_1_10", "since_1_11"),
    [
        (" smtp.example.com\n", "smtp.example.com", "smtps://smtp.example.com"),
        ("smtps://smtp.example.com", "smtp.example.com", "smtps://smtp.example.com"),
        ("SMTPS://smtp.example.com:465", "smtp.example.com", "smtps://smtp.example.com:465"),
        ("smtp.example.com:587", None, "smtp://smtp.example.com:587"),
        ("smtp://smtp.example.com", None, "smtp://smtp.example.com"),
        ("smtp.example.com:4650", None, "smtps://smtp.example.com:4650"),
        ("https://smtp.example.com", None, None),
        ("smtp.example.com:port", None, None),
    ],
)
def test_a_relay_is_written_as_the_release_reads_it(relay, until_1_10, since_1_11):
    expected = {"1.10.5": until_1_10, "1.11.0": since_1_11, "latest": since_1_11}
    for tag, written in (expected | {"our-own": relay.strip()}).items():
        if written:
            assert relay_for(f"kanidm/tools:{tag}", relay) == written
        else:
            with pytest.raises(kw.Stalled):
                relay_for(f"kanidm/tools:{tag}", relay)
