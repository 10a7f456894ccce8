"""The findings page: what the cluster's policies find, judged here and with the user's rights."""

from collections.abc import AsyncGenerator

from kubewright.engine.execute.decision import MAX_ROWS
from kubewright.model.errors import Forbidden, KubewrightError
from kubewright.model.findings import SEVERITIES
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref
from kubewright.model.reader import Reader
from kubewright.operators.dynamic.policies import library
from kubewright.operators.dynamic.policies.manifest_scan import run_scan
from kubewright.operators.dynamic.policies.policy import Policy
from kubewright.operators.dynamic.policies.scan import Scan, ScanFinding
from kubewright.operators.dynamic.policy_sources import (
    CompiledPolicies,
    compile_policies,
    installed_policies,
    shipped_policies,
)
from kubewright.operators.dynamic.rule_files import policies_in
from kubewright.runtime.cache.reruns import on_each_change
from kubewright.runtime.cache.tracking import Tracker
from kubewright.web.console import Console
from kubewright.web.messages import describe
from kubewright.web.views.graph import ref_view

MAX_FINDINGS = 10_000
_PODS = Ref(Kind("", "v1", "Pod", "pods"), "", "")


class LiveFindings:
    """`namespace` is the one to make do with, for a user who may not look in all."""

    def __init__(self, console: Console, namespace: str) -> None:
        self._console = console
        self._namespace = namespace
        self._only: str | None = None
        self._compiled_from: object = None
        self._compiled = CompiledPolicies()

    def updates(self) -> AsyncGenerator[Obj]:
        """The findings now, and again whenever they differ. A failure is told, and tried again."""
        return on_each_change(self._current)

    async def _current(self, tracker: Tracker) -> tuple[Obj, None]:
        try:
            return await self._view(self._console.home.reader(tracker=tracker)), None
        except KubewrightError as error:
            return describe(error), None

    async def _view(self, reader: Reader) -> Obj:
        if self._only is None:
            sees_all = await self._console.home.client().is_allowed("list", _PODS)
            self._only = "" if sees_all else self._namespace
        source = await self._compile(reader)
        scan, compiled = Scan(reader, MAX_ROWS, self._only), self._compiled
        await run_scan(scan, compiled.policies)
        about_objects = [each for each in scan.findings if each.about]
        unjudged = (e for e in scan.findings if not e.about)
        is_library = source != "cluster"
        return {
            "source": source,
            "only": self._only,
            "policies": {_title(e, is_library): _policy_view(e) for e in compiled.policies},
            "findings": [
                _finding_view(each, is_library)
                for each in sorted(about_objects, key=_rank)[:MAX_FINDINGS]
            ],
            "total": len(about_objects),
            "notices": [*compiled.left_out, *scan.notes],
            "faults": [
                *compiled.faults,
                *dict.fromkeys(f"{_title(e.policy, is_library)}: {_said(e)}" for e in unjudged),
            ],
        }

    async def _compile(self, reader: Reader) -> str:
        """Returns where the policies are from. They are compiled again only after a change."""
        try:
            targets = await installed_policies(reader)
            source = "cluster" if targets else "library"
        except Forbidden:
            targets, source = {}, "forbidden"
        specs = {name: each.spec for name, each in targets.items()}
        if (wanted := (specs, set(await reader.catalog()))) != self._compiled_from:
            targets = targets or policies_in(
                await shipped_policies([library.DEFAULT], reader), "default"
            )
            self._compiled = await compile_policies(targets, reader, self._console.custom)
            # A fault may be a failed request, or a CRD that is yet to come.
            self._compiled_from = None if self._compiled.faults else wanted
        return source


def _rank(found: ScanFinding) -> tuple[object, ...]:
    """The most severe first, and what is exempt last."""
    policy, about, finding = found
    severity = -SEVERITIES.index(finding.severity)
    return finding.result == "skip", severity, policy.name, str(about), finding.message


def _title(policy: Policy, is_library: bool) -> str:
    return policy.target.resource.name if is_library else policy.name


def _said(found: ScanFinding) -> str:
    return found.finding.cause or found.finding.message


def _policy_view(policy: Policy) -> Obj:
    spec = policy.spec
    return {"description": spec.description, "validate": spec.validate_}


def _finding_view(found: ScanFinding, is_library: bool) -> Obj:
    policy, about, finding = found
    assert about
    return {
        "rule": _title(policy, is_library),
        "object": ref_view(about),
        "result": finding.result,
        "severity": finding.severity,
        "message": _said(found),
        "path": finding.path,
    }
