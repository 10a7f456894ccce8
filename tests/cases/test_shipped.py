"""The cases of the examples and the library: in memory, on a sandbox, and with a right withheld."""

import random
from contextlib import aclosing
from pathlib import Path

import pytest

from kubewright.cases.files import read_cases
from kubewright.cases.memory.cluster import MemoryCluster
from kubewright.cases.on_sandbox import SandboxCluster
from kubewright.cases.runner import run_case
from kubewright.kube.manifests import FileReader, read_manifests
from kubewright.model.objects import name_of
from kubewright.operators.dynamic.policies import library
from kubewright.operators.dynamic.rights import RuleRights
from kubewright.operators.dynamic.rule import prepare
from kubewright.operators.dynamic.rule_files import is_rule, library_rules, target_of
from tests.examples.shipped import EXAMPLES

LIBRARY = Path(library.__file__).parent
FILES = sorted([*EXAMPLES.glob("tests/*.yaml"), *LIBRARY.glob("tests/*.yaml")])
NAMES = sorted(each.stem for each in EXAMPLES.glob("*.yaml"))
SAMPLE = ("ttl", "pull-secret", "flag-risks", "restart-on-change")
sweep = pytest.mark.skipif("not config.getoption('--all-cases')", reason="needs --all-cases")


def cases_of(*names):
    return read_cases([str(EXAMPLES / f"tests/{name}.test.yaml") for name in names])


async def failures(cases, cluster):
    results = [await run_case(each, cluster) for each in cases]
    return [f"{e.case.origin}:{e.line}: {e.failure}" for e in results if e.failure]


@pytest.fixture
async def control_plane(servers):
    async with aclosing(SandboxCluster()) as cluster:
        yield cluster


async def test_each_rule_has_a_case_of_its_own():
    cases = await read_cases(list(map(str, FILES)))
    tested = {name_of(each.rules[0].obj) for each in cases}
    shipped = {name_of(each.obj) for each in library_rules(library.SETS, for_files=True)}
    assert tested == {*NAMES, *shipped}


@pytest.mark.parametrize("file", FILES, ids=lambda each: each.name)
async def test_in_memory(file):
    assert await failures(await read_cases([str(file)]), MemoryCluster()) == []


async def test_a_sample_passes_on_a_sandbox_and_needs_each_right(control_plane):
    assert await failures(await cases_of(*SAMPLE), control_plane) == []
    for name in SAMPLE[:2]:
        rights = random.Random(name).sample(await rights_of(name), 2)
        assert await not_needed(name, rights, control_plane) == []


@sweep
@pytest.mark.timeout(0)
def test_all_pass_on_a_sandbox(servers, cli):
    ran = cli("test", "--sandbox", *FILES)
    assert ran.code == 0, ran.out


@sweep
@pytest.mark.timeout(0)
@pytest.mark.parametrize("name", NAMES)
async def test_an_example_needs_each_printed_right(control_plane, name):
    assert await failures(await cases_of(name), control_plane) == []
    assert await not_needed(name, await rights_of(name), control_plane) == []


async def rights_of(name):
    (rule,) = filter(is_rule, read_manifests([str(EXAMPLES / f"{name}.yaml")]))
    files = FileReader(read_manifests([str(EXAMPLES / "crds")]), "")
    return RuleRights(await prepare(target_of(rule, ""), files, ()), await files.catalog()).needed


async def not_needed(name, rights, cluster):
    """Those without which each of the example's cases still passes."""
    cases, spare = await cases_of(name), []
    for right in rights:
        for case in cases:
            if failure := (await run_case(case, cluster, withheld=[right])).failure:
                print(f"{name} without {right.verb} on {right.subject}: {failure[:200]}")
                assert "took more than" not in failure
                break
        else:
            spare.append(right)
    return spare
