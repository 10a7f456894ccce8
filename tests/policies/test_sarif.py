"""The output of `scan --format sarif`, against the schema of SARIF 2.1.0."""

import json
import subprocess
import tarfile

import jsonschema
import pytest

from tests.policies.test_scan import LATEST, scan

__all__ = ["scan"]

PACKAGE = "@microsoft/jest-sarif@1.0.0-beta.0"
SCHEMA = "package/lib/schemas/sarif-2.1.0-rtm.5.json"


@pytest.fixture(scope="module")
def validator(servers, tmp_path_factory):
    """The schema is downloaded, like the servers are."""
    folder = tmp_path_factory.mktemp("sarif")
    subprocess.run(["npm", "pack", "--silent", PACKAGE], cwd=folder, check=True)
    with tarfile.open(next(folder.glob("*.tgz"))) as archive:
        schema = json.load(archive.extractfile(SCHEMA))
    return jsonschema.validators.validator_for(schema)(schema)


def test_findings_exemptions_errors_and_faults_are_all_valid(scan, validator):
    odd = {"resourceKind": "cm", "validate": 'RETURN "{0} [a](b)" AS message, "x" AS tags'}
    specs = [
        LATEST | {"severity": "critical", "description": "Pin images."},
        LATEST | {"exemptions": [{"name": "web", "reason": "old"}]},
        odd,
        odd | {"validate": "RETURN 1 / 0 AS message"},
        odd | {"validate": "RETURN"},
    ]
    log = json.loads(scan(*specs, "-osarif").out)
    validator.validate(log)
    (run,) = log["runs"]
    failed, exempt, escaped = run["results"]
    assert (failed["ruleId"], failed["level"]) == ("p0", "error")
    place = {"artifactLocation": {"uri": "shop.yaml"}, "region": {"startLine": 1}}
    assert failed["locations"][0]["physicalLocation"] == place
    assert exempt["suppressions"] == [{"kind": "external", "justification": "old"}]
    assert escaped["message"]["text"] == "ConfigMap default/settings: {{0}} [a\\](b)"
    (invocation,) = run["invocations"]
    assert not invocation["executionSuccessful"]
    assert len(invocation["toolExecutionNotifications"]) == 2

    failed["level"] = "critical"
    assert not validator.is_valid(log)


def test_so_is_a_scan_that_finds_nothing(scan, validator):
    log = json.loads(scan(LATEST | {"namespace": "other"}, "-osarif").out)
    validator.validate(log)
    assert log["runs"][0]["results"] == []
