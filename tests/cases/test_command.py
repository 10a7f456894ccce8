"""`kubewright test`: what it prints, and what it makes of a file that is wrong."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

HEAD = """\
name: copies
rules: [rule.yaml]
given:
  - {kind: ConfigMap, metadata: {name: a, labels: {copy: "true"}}, data: {colour: réd}}
steps:
"""
COPIED = "  - expect: {kind: ConfigMap, metadata: {name: a-copy}, data: {colour: réd}}\n"
GOOD = HEAD + COPIED


def without_times(text):
    return re.sub(r" \([\d.]+s\)", "", text)


def test_a_failure_shows_its_step_and_a_diff_and_stops_no_other_case(run):
    wrong = HEAD.replace("copies", "<wrong>") + COPIED + COPIED.replace("réd", "blue")
    ran = run(f"{wrong}---\n{GOOD}", "--junit", "out.xml")
    lines = without_times(ran.out).splitlines()
    assert ran.code == 1
    assert lines[:2] == [
        "FAIL a.test.yaml: <wrong>",
        "     a.test.yaml:7: ConfigMap default/a-copy differs",
    ]
    assert {"     -  colour: blue", "     +  colour: réd"} < set(lines)
    assert lines[-2:] == ["ok   a.test.yaml: copies", "1 passed, 1 failed"]

    (suite,) = ElementTree.parse("out.xml").getroot()
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert [(each.get("name"), len(each)) for each in suite] == [("<wrong>", 1), ("copies", 0)]
    assert "+  colour: réd" in suite[0][0].text


WRONG_EXPECTATIONS = {
    "expect: {kind: ConfigMap, metadata: {name: b}}": "ConfigMap default/b does not exist",
    "expect: {kind: ConfigMap, metadata: {name: 'a*'}}": "fits 2 objects",
    "expect: {kind: ConfigMap, metadata: {name: a-copy}, data: {colour: null}}": "+  colour",
    "absent: ConfigMap/a-copy": "ConfigMap default/a-copy exists",
    "absent: cm/default/*-copy": "exists",
    "findings: [{object: ConfigMap/a}]": "-ConfigMap default/a",
    "notified: [hello]": "-hello",
    "admit: {user: ana, delete: ConfigMap/a, refused: true}": "the write was let in",
}


@pytest.mark.parametrize("step", WRONG_EXPECTATIONS)
def test_each_kind_of_expectation_can_fail(run, step):
    ran = run(f"{HEAD}  - {step}\n")
    assert ran.code == 1 and "a.test.yaml:6: " in ran.out and WRONG_EXPECTATIONS[step] in ran.out


@pytest.mark.parametrize(
    ("query", "told"),
    [
        ("SET self.data.n = 1 / 0", "the rule default/copy is QueryFailed"),
        ("SET self.date.n = 1", "did you mean data"),
        ('SET self.data.colour = self.data.colour + "x"', "the rule"),
    ],
)
def test_a_rule_that_fails_does_not_pass_for_one_that_rightly_does_nothing(run, query, told):
    rule = Path("rule.yaml")
    rule.write_text(re.sub("'MERGE.*", f"'{query}'", rule.read_text()))
    ran = run(f"{HEAD}  - absent: ConfigMap/a-copy\n")
    assert ran.code == 1 and told in ran.out, ran.out


def test_a_schedule_that_fails_is_told_and_waits_for_its_retry(run):
    spec = 'spec: {schedule: "@hourly", onSchedule: "UNWIND [0] AS n RETURN 1 / n"}\n'
    Path("rule.yaml").write_text(Path("rule.yaml").read_text().partition("spec:")[0] + spec)
    ran = run(f"{HEAD}  - advance: 2h\n  - notified: []\n")
    assert "a.test.yaml:6: the rule default/copy is QueryFailed" in ran.out


MALFORMED = [
    (GOOD.replace("given", "gven"), 3, "unknown key gven; did you mean given"),
    (GOOD.replace("rule.yaml", "none.yaml"), 2, "none.yaml"),
    (GOOD.replace("rules: [rule.yaml]\n", ""), 1, "this case has no rule"),
    (GOOD.replace("ConfigMap", "ConfigMop", 1), 4, "did you mean"),
    (GOOD.replace("ConfigMap", "Widget", 1), 4, "put its CRD under given"),
    (GOOD.replace("name: a,", ""), 4, "metadata.name"),
    (GOOD + "time: noon\n", 7, "time is written as"),
    (GOOD + "  - expct: {}\n", 7, "did you mean expect"),
    (GOOD + "  - expect: []\n", 7, "expect is empty"),
    (GOOD + "  - expect: {kind: Secret, metadata: {name: a}, dta: null}\n", 7, "dta"),
    (GOOD + "  - absent: a-copy\n", 7, "Kind/name"),
    (GOOD + "  - advance: soon\n", 7, "advance takes"),
    (GOOD + "  - advance: 9999d\n", 7, "up to ten years"),
    (GOOD + "  - {advance: 1h, absent: cm/b}\n", 7, "one key"),
    (GOOD + "  - admit: {user: ana}\n", 7, "one of apply, patch, delete"),
    (GOOD + "  - findings: [{objet: cm/a}]\n", 7, "objet"),
    (GOOD + "\tsteps: 1\n", 7, ""),
    (f"{GOOD}---\n{HEAD}  - advance: 1h\n", 8, "this case expects nothing"),
    (HEAD, 1, "this case expects nothing"),
    ("# nothing\n", 1, "there is no case"),
    ("apiVersion: v1\nkind: Pod\n", 1, "a case is a map"),
]


@pytest.mark.parametrize(("text", "line", "told"), MALFORMED, ids=range(len(MALFORMED)))
def test_a_malformed_file_gives_its_line_and_no_case_runs(run, text, line, told):
    ran = run(text)
    assert (ran.code, ran.out) == (2, "")
    assert ran.err.startswith(f"error: a.test.yaml:{line}: ") and told in ran.err, ran.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_an_editor_saves_it_gives_the_same_lines(run, encoding):
    def saved(text):
        return f"---\n# one\n---\n{text}---\n".replace("\n", "\r\n").encode(encoding)

    assert run(saved(GOOD.replace("ConfigMap", "configmap"))).code == 0
    assert "a.test.yaml:10: " in run(saved(GOOD + "  - absent: cm/a\n")).out
    assert "a.test.yaml:10: " in run(saved(GOOD + "time: noon\n")).err


def test_a_folder_stands_for_its_case_files_and_must_have_one(run, cli):
    assert "there is no *.test.yaml file" in cli("test", ".").err
    run(GOOD)
    Path("more").mkdir()
    Path("more/B.Test.YML").write_text(GOOD.replace("rule.yaml", "../rule.yaml"), "utf-8")
    assert cli("test", ".").out.endswith("2 passed, 0 failed\n")
    assert cli("check", ".").code == 0  # it passes over them
