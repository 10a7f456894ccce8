"""Holds what a case expects against the cluster. Each check raises CaseFailure."""

from collections.abc import Sequence
from typing import assert_never

from kubewright.cases import steps as s
from kubewright.cases.cluster import CaseCluster
from kubewright.cases.comparing import check_findings, check_notified, check_object
from kubewright.cases.writes import objects_named, one_named, ref_of, renamed
from kubewright.engine.execute.decision import MAX_ROWS
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.kube.manifests import FileReader
from kubewright.model.objects import Obj, Ref, finalizers_of, key_of
from kubewright.model.reader import Selection
from kubewright.operators.dynamic.api import RULES
from kubewright.operators.dynamic.enforcement.report_kinds import CLUSTER_REPORTS, REPORTS
from kubewright.operators.dynamic.policies.manifest_scan import run_scan
from kubewright.operators.dynamic.policies.policy import Policy
from kubewright.operators.dynamic.policies.scan import Scan
from kubewright.operators.dynamic.problems import WAITS, Problem
from kubewright.operators.dynamic.rule import prepare
from kubewright.operators.dynamic.rule_files import policies_in, with_caret
from kubewright.runtime.ownership.marks import as_stored


class CaseChecks:
    def __init__(self, case: s.RuleCase, cluster: CaseCluster) -> None:
        self._case = case
        self._client = cluster.client
        self._notified: list[str] = []
        self._looked_at = {
            key_of(each)
            for _, step in case.steps
            for each in (step.parts if isinstance(step, s.ExpectObjects) else ())
            if each["kind"] == RULES.name
        }
        """The rules of whose state the case says itself what it must be."""

    async def take_notification(self, secret: Obj, body: Obj, hosts: Sequence[str]) -> None:
        self._notified.append(body["text"])

    async def check(self, step: s.Expectation) -> None:
        match step:
            case s.ExpectObjects():
                for part in step.parts:
                    ref = await ref_of(part, self._client)
                    found = await one_named(ref, self._client)
                    check_object(ref, as_stored(ref.kind, renamed(part, found)), found)
            case s.ExpectAbsent():
                for ref in step.refs:
                    for obj in await objects_named(ref, self._client):
                        ending = obj["metadata"].get("deletionTimestamp") and finalizers_of(obj)
                        raise s.CaseFailure(
                            f"{ref} exists" + ", held by a finalizer" * bool(ending)
                        )
            case s.ExpectFindings():
                check_findings(step.findings, await self._findings())
            case s.ExpectNotified():
                check_notified(step.texts, self._notified)
                self._notified.clear()
            case _:
                assert_never(step)

    async def check_rules(self) -> None:
        """A rule that fails changes nothing, which a case could mistake for the right result."""
        for rule in (await self._client.list(Selection(RULES))).items:
            if key_of(rule) in self._looked_at:
                continue
            status = rule.get("status") or {}
            troubles = [
                *(e for e in status.get("recentFailures", ()) if "grant it with" in e["message"]),
                *(e for e in status.get("conditions", ()) if _is_failing(e)),
            ]
            for each in troubles:
                name = "/".join(key_of(rule))
                raise s.CaseFailure(f"the rule {name} is {each['reason']}: {each['message']}")

    async def _findings(self) -> list[s.ExpectedFinding]:
        """On the case's own objects. Exempt ones are left out."""
        client, found = self._client, []
        own = {await ref_of(each, client) for each in self._case.objects()}
        for kind in (REPORTS, CLUSTER_REPORTS):
            for report in (await client.list(Selection(kind))).items:
                for result in report["results"]:
                    (about,) = result["resources"]
                    ref = await ref_of(about | {"metadata": about}, client)
                    if ref in own and result["result"] != "skip":
                        found.append(s.ExpectedFinding(ref, result["rule"], result["message"]))
        return found


def _is_failing(condition: Obj) -> bool:
    is_unready = (condition["type"], condition["status"]) == ("Ready", "False")
    return is_unready and condition["reason"] not in WAITS


async def check_scan(
    step: s.ScanManifests, case: s.RuleCase, custom: Sequence[CustomRelationship]
) -> None:
    files = FileReader([*case.given, *step.manifests], "")
    policies, scan = list[Policy](), Scan(files, MAX_ROWS)
    for place, target in policies_in(case.rules, "default").items():
        absent: list[Problem] = []
        try:
            policies += map(Policy, await prepare(target, files, custom, absent))
        except Problem as problem:
            if problem not in absent:
                raise s.CaseFailure(f"{place}: {with_caret(problem)}") from None
    await run_scan(scan, policies)
    found = [
        s.ExpectedFinding(
            about or Ref(policy.kind, "", ""),
            policy.target.resource.name,
            finding.cause or finding.message,
        )
        for policy, about, finding in scan.findings
        if finding.result != "skip"
    ]
    check_findings(step.findings, found)
