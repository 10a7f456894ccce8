"""Runs cases, and tells how each went."""

import sys
import textwrap
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from kubewright.cases.cluster import CaseCluster
from kubewright.cases.files import read_cases
from kubewright.cases.memory.cluster import MemoryCluster
from kubewright.cases.runner import run_case
from kubewright.cases.steps import CaseResult
from kubewright.cli.input.relationships import load_custom_relationships
from kubewright.cli.options import GlobalFlags, LogLevel
from kubewright.cli.output.junit import in_xml, junit_text
from kubewright.cli.output.terminal import Style, has_colour, printable_lines
from kubewright.model.errors import KubewrightError
from kubewright.runtime.telemetry.logs import configure_logging


async def print_results(
    options: GlobalFlags, paths: Sequence[str], junit: Path | None, *, on_sandbox: bool
) -> bool:
    """False if a case failed."""
    configure_logging("info" if options.loglevel is LogLevel.DEBUG else "critical", json=False)
    cases, custom = await read_cases(paths), load_custom_relationships(options.relationships)
    results = []
    async with AsyncExitStack() as stack:
        cluster: CaseCluster = MemoryCluster()
        if on_sandbox:
            from kubewright.cases.on_sandbox import SandboxCluster

            cluster = await stack.enter_async_context(aclosing(SandboxCluster()))
            # Other CRDs take a new control plane.
            cases.sort(key=lambda case: [each.obj["metadata"]["name"] for each in case.crds])
        for case in cases:
            results.append(await run_case(case, cluster, custom))
            _print(results[-1])
    failed = sum(bool(each.failure) for each in results)
    print(f"{len(results) - failed:,} passed, {failed:,} failed")
    if junit:
        try:
            junit.write_text(_junit(results), "utf-8")
        except OSError as error:
            raise KubewrightError(f"cannot write {junit}: {error.strerror}") from None
    return not failed


def _print(result: CaseResult) -> None:
    case, colour = result.case, has_colour(sys.stdout)
    verdict = Style.RED.on("FAIL", colour) if result.failure else Style.GREEN.on("ok  ", colour)
    print(verdict, printable_lines(f"{case.origin}: {case.name} ({result.seconds:.2f}s)"))
    if result.failure:
        print(textwrap.indent(printable_lines(_located(result)), "     "))
    sys.stdout.flush()


def _located(result: CaseResult) -> str:
    return f"{result.case.origin}:{result.line}: {result.failure}"


def _junit(results: Sequence[CaseResult]) -> str:
    root = Element("testsuites", name="kubewright")
    for origin, of_file in groupby(results, lambda each: in_xml(each.case.origin)):
        suite = SubElement(root, "testsuite", name=origin)
        for result in of_file:
            case = SubElement(suite, "testcase", classname=origin, name=in_xml(result.case.name))
            case.attrib |= {"file": origin, "line": str(result.case.line)}
            case.set("time", f"{result.seconds:.3f}")
            if result.failure:
                lines = list(map(in_xml, _located(result).split("\n")))
                SubElement(case, "failure", message=lines[0]).text = "\n".join(lines)
    return junit_text(root)
