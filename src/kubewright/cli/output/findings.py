"""A scan's findings as a table, JSON, SARIF or JUnit XML."""

import json
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement

from kubewright.cli.options import version_text
from kubewright.cli.output.formats import table
from kubewright.cli.output.junit import in_xml, junit_text
from kubewright.cli.output.terminal import has_colour
from kubewright.kube.manifests import FileReader
from kubewright.kube.manifests.documents import STDIN, origin_of
from kubewright.model.findings import Finding
from kubewright.model.objects import Obj, Ref
from kubewright.model.values.patches import short_digest
from kubewright.model.values.text import escape_unsafe, printable
from kubewright.operators.dynamic.policies.policy import Policy
from kubewright.operators.dynamic.policies.scan import Scan

_SARIF_LEVELS = {"info": "note", "low": "note", "medium": "warning"}


class _Located(NamedTuple):
    policy: Policy
    ref: Ref
    finding: Finding
    file: str | None
    line: int | None

    @property
    def message(self) -> str:
        """Whoever scans has read all that an error could tell of."""
        return self.finding.cause or self.finding.message

    @property
    def text(self) -> str:
        path = self.finding.path
        return f"{self.message} ({path})" if path else self.message

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file else ""


class ScanResults:
    """`faults` are of the policies that did not compile. `files` is None for a cluster."""

    def __init__(
        self,
        scan: Scan,
        policies: Sequence[Policy],
        faults: Sequence[str],
        files: FileReader | None,
    ) -> None:
        short = {each.name: each.target.resource.name for each in policies}
        uses = Counter(short.values())
        self._names = {full: full if uses[name] > 1 else name for full, name in short.items()}
        """A policy goes by its name alone, unless another namespace has one of that name."""
        self._policies = {each.name: each for each in policies}.values()
        """One for each rule, whatever its kinds."""
        self._faults = faults
        self._passed: dict[str, list[Ref]] = defaultdict(list)
        for policy, refs in scan.passed.items():
            self._passed[policy.name] += refs
        self._has_files = files is not None
        self._found: list[_Located] = []
        origins = cache(files.manifests_of) if files else None
        for policy, about, finding in scan.findings:
            ref = about or Ref(policy.kind, "", "")
            origin = origins(ref.kind).get((ref.namespace, ref.name)) if origins else None
            file, line = (origin.origin, origin.line) if origin else (None, None)
            self._found.append(_Located(policy, ref, finding, file, line))
        self._found.sort(key=lambda each: (each.file or "", each.line or 0, each.ref[1:]))

    def spelt(self, form: str) -> str:
        if form in ("json", "sarif"):
            document = self._json() if form == "json" else self._sarif()
            return escape_unsafe(json.dumps(document, indent=2, ensure_ascii=False)) + "\n"
        return self._junit() if form == "junit" else self._table()

    def _table(self) -> str:
        header = ["RESULT", "SEVERITY", "RULE", "OBJECT", "MESSAGE", *["FILE"] * self._has_files]
        rows = [
            [*each.finding[:2], self._names[each.policy.name], str(each.ref), each.text]
            + [each.place] * self._has_files
            for each in self._found
        ]
        descriptions = {
            f"{self._names[each.policy.name]}: {printable(text.strip())}\n": None
            for each in self._found
            if (text := each.policy.spec.description)
        }
        legend = "\n" + "".join(descriptions) if descriptions else ""
        return table(header, rows, has_colour(sys.stdout)) + legend if rows else ""

    def _json(self) -> Obj:
        def entry(found: _Located) -> Obj:
            finding, (kind, namespace, name) = found.finding, found.ref
            optional = {
                "path": finding.path,
                "properties": dict(finding.properties),
                "description": found.policy.spec.description,
            }
            return {
                "rule": self._names[found.policy.name],
                "kind": kind.name,
                "namespace": namespace,
                "name": name,
                "message": found.message,
                "severity": finding.severity,
                "result": finding.result,
                "file": found.file,
                "line": found.line,
            } | {key: value for key, value in optional.items() if value}

        return {"findings": list(map(entry, self._found))}

    def _sarif(self) -> Obj:
        rules = [
            {
                "id": self._names[each.name],
                "shortDescription": {"text": each.spec.description or self._names[each.name]},
                "defaultConfiguration": {"level": _SARIF_LEVELS.get(each.severity, "error")},
            }
            for each in self._policies
        ]
        errors = [each for each in self._found if each.finding.result == "error"]
        notifications = [{"message": {"text": fault}} for fault in self._faults] + [
            _sarif_entry(each) | {"associatedRule": {"id": self._names[each.policy.name]}}
            for each in errors
        ]
        invocation = {
            "executionSuccessful": not notifications,
            "toolExecutionNotifications": [each | {"level": "error"} for each in notifications],
        }
        name, version = version_text().split()
        results = [self._sarif_result(f) for f in self._found if f.finding.result != "error"]
        tool = {"driver": {"name": name, "version": version, "rules": rules}}
        run = {"tool": tool, "invocations": [invocation], "results": results}
        return {"version": "2.1.0", "runs": [run]}

    def _sarif_result(self, found: _Located) -> Obj:
        finding, rule = found.finding, self._names[found.policy.name]
        properties = dict(finding.properties)
        identity = short_digest([rule, str(found.ref), found.text, properties])
        result = _sarif_entry(found) | {
            "ruleId": rule,
            "level": _SARIF_LEVELS.get(finding.severity, "error"),
            "partialFingerprints": {"finding/v1": identity},
            # In a bag of their own, since SARIF gives a meaning to the key `tags`.
            "properties": {"severity": finding.severity, "columns": properties},
        }
        if finding.result == "skip":
            reason = properties.get("exemption", "exempt in the policy")
            result["suppressions"] = [{"kind": "external", "justification": reason}]
        return result

    def _junit(self) -> str:
        """A suite for each policy, and in it a case for each object."""
        cases: dict[str, dict[Ref, list[_Located]]] = defaultdict(lambda: defaultdict(list))
        for each in self._found:
            cases[each.policy.name][each.ref].append(each)
        root = Element("testsuites", name="kubewright")
        for policy in self._policies:
            name = self._names[policy.name]
            suite = SubElement(root, "testsuite", name=in_xml(name))
            for ref in self._passed.get(policy.name, ()):
                cases[policy.name].setdefault(ref, [])
            for ref, found in cases[policy.name].items():
                _junit_case(suite, name, ref, found)
        for fault in self._faults:
            title = in_xml(fault.partition("\n")[0])
            case = SubElement(
                SubElement(root, "testsuite", name=title), "testcase", name="compiles"
            )
            SubElement(case, "error", message=title)
        return junit_text(root)


def _sarif_entry(found: _Located) -> Obj:
    location: Obj = {"logicalLocations": [{"fullyQualifiedName": str(found.ref)}]}
    if found.file and found.file != origin_of(STDIN):
        path = Path(found.file)
        within = path.is_absolute() and path.is_relative_to(Path.cwd())
        path = path.relative_to(Path.cwd()) if within else path
        uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
        region = {"startLine": found.line}
        location["physicalLocation"] = {"artifactLocation": {"uri": uri}, "region": region}
    # SARIF reads [text](target) as a link, and {0} as a placeholder.
    text = f"{found.ref}: {found.text}".replace("](", "\\](").replace("{", "{{").replace("}", "}}")
    return {"message": {"text": text}, "locations": [location]}


def _junit_case(suite: Element, rule: str, ref: Ref, found: list[_Located]) -> None:
    case = SubElement(suite, "testcase", classname=in_xml(rule), name=in_xml(str(ref)))
    if not found:
        return
    if found[0].file:
        case.attrib |= {"file": in_xml(found[0].file), "line": str(found[0].line)}
    results = {each.finding.result for each in found}
    tag = "error" if "error" in results else "failure" if "fail" in results else "skipped"
    lines = [f"{each.finding.severity}: {each.text}" for each in found]
    lines += filter(None, [found[0].policy.spec.description])
    SubElement(case, tag, message=in_xml(found[0].text)).text = "\n".join(map(in_xml, lines))
