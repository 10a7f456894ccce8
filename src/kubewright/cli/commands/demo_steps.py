"""What the demo shows. Each effect is waited for and printed as the API server reports it."""

import asyncio
import json
import shlex
import sys
import textwrap
import time

from kubewright.cli.options import Format, Options
from kubewright.cli.output.formats import Printer
from kubewright.cli.output.terminal import Style, has_colour
from kubewright.cli.query_runner import Workbench
from kubewright.kube.auth.config import load_config
from kubewright.language.syntax.parser import parse
from kubewright.model.errors import KubewrightError
from kubewright.operators.dynamic.api import RULES
from kubewright.operators.dynamic.installation import manifests
from kubewright.operators.dynamic.operator import dynamic_operator
from kubewright.operators.dynamic.settings import Settings
from kubewright.runtime.process.manager import connected
from kubewright.runtime.telemetry.logs import configure_logging
from kubewright.sandbox.control_plane import Sandbox

_PATIENCE_SECONDS = 30

_POD_CLEANER = """\
resourceKind: pods
onUpdate: |
  MATCH (p:Pod {name: "{{$.metadata.name}}"})
  WHERE p.status.phase = "Failed"
  DELETE p;
"""
_SHARE_SETTINGS = """\
resourceKind: namespaces
selector: {matchLabels: {team: web}}
reconcile: |
  MATCH (src:ConfigMap {name: "settings", namespace: "default"})
  MERGE (:ConfigMap {name: "settings", data: src.data});
"""
_TYPO = """\
resourceKind: pods
onCreate: |
  MATCH (pod:Pod) WHERE pdo.status.phase = "Failed" DELETE pod;
"""
_QUESTION = """\
MATCH (s:Service) OPTIONAL MATCH (s)->(p:Pod)
RETURN s.name AS service, count(p) AS pods"""
_COPIES = (
    "get configmaps -A --field-selector metadata.name=settings "
    "-o custom-columns=NAMESPACE:.metadata.namespace,COLOUR:.data.colour"
)


async def tour(sandbox: Sandbox) -> None:
    configure_logging("error", json=False)
    guide = _Guide(sandbox)
    await guide.quietly("apply --server-side -f -", "\n".join(map(json.dumps, manifests())))
    await guide.quietly("wait --for=condition=Established crd --all")
    async with (
        connected(load_config(sandbox.kubeconfig)) as context,
        dynamic_operator(context, Settings()),
    ):
        print("Kubewright's operator is running against it.")
        for scene in (_react, _keep_true, _refuse, _ask):
            await scene(guide)


async def _react(guide: "_Guide") -> None:
    guide.title("1. React to an event: delete pods that fail")
    await guide.rule("pod-cleaner", _POD_CLEANER)
    await guide.quietly("run web --image=nginx")
    await guide.quietly("run report --image=busybox")
    await guide.show("get pods", ["report Pending", "web Pending"])
    guide.say("The pod report fails. (There is no node, so we set its status ourselves.)")
    failed = json.dumps({"status": {"phase": "Failed"}})
    await guide.quietly(f"patch pod report --subresource=status --type=merge -p '{failed}'")
    guide.say("The rule deletes it, and spares the other:")
    await guide.show("get pods", ["web Pending"])


async def _keep_true(guide: "_Guide") -> None:
    guide.title("2. Keep something true: a copy of one ConfigMap in each of a team's namespaces")
    await guide.quietly("create configmap settings --from-literal=colour=green")
    await guide.rule("share-settings", _SHARE_SETTINGS)
    guide.say("Two namespaces join the team, and each gets a copy:")
    for name in ("blog", "shop"):
        await guide.quietly(f"create namespace {name}")
    await guide.do("label namespace blog shop team=web")
    await guide.show(_COPIES, ["blog green", "default green", "shop green"])
    guide.say("The original changes and someone deletes a copy. Both copies are put right:")
    await guide.do("""patch configmap settings -p '{"data": {"colour": "blue"}}'""")
    await guide.do("delete configmap settings -n shop")
    await guide.show(_COPIES, ["blog blue", "default blue", "shop blue"])
    guide.say("A namespace leaves the team, and its copy is pruned:")
    await guide.do("label namespace blog team-")
    await guide.show(_COPIES, ["default blue", "shop blue"])


async def _refuse(guide: "_Guide") -> None:
    guide.title("3. A rule with a typo never runs, and says why")
    await guide.rule("typo", _TYPO, ready=False)
    ready = '.status.conditions[?(@.type=="Ready")]'
    columns = f"NAME:.metadata.name,READY:{ready}.status,MESSAGE:{ready}.message"
    rows = ["pod-cleaner True", "share-settings True", "typo False"]
    await guide.show(f"get dynamicoperators -o 'custom-columns={columns}'", rows)


async def _ask(guide: "_Guide") -> None:
    guide.title("4. The same language answers questions: how many pods are behind each Service?")
    await guide.quietly("expose pod web --port=80")
    await guide.quietly("create service clusterip forgotten --tcp=80")
    guide.command(f"kubewright query --format table '{_QUESTION}'".replace("\n", "\n    "))
    async with Workbench(Options(kubeconfig=guide.sandbox.kubeconfig), None, None) as workbench:
        await workbench.run(parse(_QUESTION), {}, Printer(Format.TABLE, raw=False).print)


class _Guide:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox

    def _print(self, text: str, style: Style) -> None:
        print(style.on(text, has_colour(sys.stdout)), flush=True)

    def title(self, text: str) -> None:
        self._print(f"\n{text}\n{'=' * len(text)}", Style.BOLD)

    def say(self, text: str) -> None:
        print(f"\n{text}", flush=True)

    def command(self, text: str) -> None:
        self._print(f"$ {text}", Style.CYAN)

    async def quietly(self, command: str, stdin: str | None = None) -> str:
        ran = await asyncio.to_thread(self.sandbox.kubectl, *shlex.split(command), input=stdin)
        return ran.stdout

    async def do(self, command: str) -> None:
        self.command(f"kubectl {command}")
        await self.quietly(command)

    async def rule(self, name: str, spec: str, *, ready: bool = True) -> None:
        manifest = f"kind: {RULES.name}\nmetadata: {{name: {name}}}\nspec:\n"
        manifest += textwrap.indent(spec, "  ")
        self._print(textwrap.indent(manifest, "    "), Style.YELLOW)
        await self.quietly("apply -f -", f"apiVersion: {RULES.api_version}\n{manifest}")
        await self.quietly(f"wait --for=condition=Ready={ready} dynamicoperator/{name}")

    async def show(self, command: str, expected: list[str]) -> None:
        """Prints a table once its rows are as expected: each holds all the words given for it."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            table = await self.quietly(command)
            rows = [set(row.split()) for row in table.splitlines()[1:]]
            wanted = [set(row.split()) for row in expected]
            if len(rows) == len(wanted) and all(map(set.issubset, wanted, rows)):
                break
            if time.monotonic() > deadline:
                raise KubewrightError(f"the demo expected {', '.join(expected)}, and saw:\n{table}")
            await asyncio.sleep(0.05)
        self.command(f"kubectl {command.partition(' -o ')[0]}")
        print(table, end="", flush=True)
