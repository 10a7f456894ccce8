"""Finds the policies for a scan, runs it, and says how it ended."""

import sys
from collections import Counter
from collections.abc import Sequence

from kubewright.cli.input.manifest_files import read_manifests
from kubewright.cli.input.query_source import QuerySource, open_source
from kubewright.cli.input.relationships import load_custom_relationships
from kubewright.cli.options import GlobalFlags
from kubewright.cli.output.findings import ScanResults
from kubewright.cli.output.terminal import Style, say, say_error
from kubewright.engine.execute.decision import MAX_ROWS
from kubewright.kube.manifests import FileReader
from kubewright.model.errors import KubewrightError
from kubewright.model.findings import SEVERITIES
from kubewright.model.reader import Reader
from kubewright.operators.dynamic.api import RULES
from kubewright.operators.dynamic.policies import library
from kubewright.operators.dynamic.policies.manifest_scan import run_scan
from kubewright.operators.dynamic.policies.scan import Scan, ScanFinding
from kubewright.operators.dynamic.policy_sources import (
    compile_policies,
    installed_policies,
    shipped_policies,
)
from kubewright.operators.dynamic.rule import RuleTarget
from kubewright.operators.dynamic.rule_files import (
    policies_in,
)

FOUND, NO_VERDICT = 1, 2


async def print_scan(
    options: GlobalFlags,
    files: Sequence[str],
    sets: Sequence[str],
    sources: Sequence[str] | None,
    form: str,
    fail_on: str | None,
    max_rows: int | None,
) -> int:
    """Returns the exit status. `fail_on` is the least severity that fails any policy."""
    if "-" in files and "-" in (sources or ()):
        raise KubewrightError("stdin can hold the policies or the manifests, but not both")
    custom = load_custom_relationships(options.relationships)
    async with open_source(options, sources) as source:
        reader = source.fresh_reader()
        targets = await _chosen(files, sets, source, reader)
        compiled = await compile_policies(targets, reader, custom)
        policies, faults = compiled.policies, compiled.faults
        for note in compiled.left_out:
            say(f"warning: {note}", Style.YELLOW)
        # Over files, -n is where objects with no namespace go, as it is for kubectl apply.
        only = "" if sources or options.all_namespaces else options.namespace or ""
        scan = Scan(reader, max_rows or MAX_ROWS, only)
        await run_scan(scan, policies)
    results = ScanResults(
        scan, policies, faults, reader if isinstance(reader, FileReader) else None
    )
    sys.stdout.write(results.spelt(form))
    sys.stdout.flush()
    if scan.uncertain:
        say(f"Left out {scan.uncertain:,} for something that may be in the cluster, if not here.")
    for note in scan.notes:
        say(f"warning: {note}", Style.YELLOW)
    for fault in faults:
        say_error(fault)
    counts = Counter(each.finding.result for each in scan.findings)
    passed = sum(map(len, scan.passed.values()))
    used = len({each.name for each in policies})
    say(
        f"{used:,} {'policy' if used == 1 else 'policies'}: {counts['fail']:,} "
        f"failed, {counts['skip']:,} exempt, {counts['error']:,} with no verdict, {passed:,} passed"
    )
    if faults or counts["error"]:
        return NO_VERDICT
    return FOUND * any(_fails(each, fail_on) for each in scan.findings)


def _fails(found: ScanFinding, least: str | None) -> bool:
    ranks = list[str](SEVERITIES)
    is_severe = least is not None and ranks.index(found.finding.severity) >= ranks.index(least)
    return found.finding.result == "fail" and (found.policy.denies or is_severe)


async def _chosen(
    files: Sequence[str], sets: Sequence[str], source: QuerySource, reader: Reader
) -> dict[str, RuleTarget]:
    """By where each is. A policy in a file replaces the library's of the same name."""
    namespace = source.namespace or "default"
    if not (files or sets):
        if own := await _in_source(source, reader):
            return own
        say("There is no policy to use, so this uses the library's default set.")
        sets = [library.DEFAULT]
    written = read_manifests(files) if files else []
    if files and not policies_in(written, namespace):
        raise KubewrightError(f"no rule in {', '.join(files)} has a validate or a mutate")
    return policies_in([*await shipped_policies(sets, reader), *written], namespace)


async def _in_source(source: QuerySource, reader: Reader) -> dict[str, RuleTarget]:
    place = f"the cluster {source.name}"
    if isinstance(reader, FileReader):
        manifests, place = reader.manifests_of(RULES).values(), "these files"
        targets = policies_in(manifests, source.namespace or "default")
    else:
        targets = await installed_policies(reader)
    if targets:
        say(f"Using the policies in {place}.")
    return targets
