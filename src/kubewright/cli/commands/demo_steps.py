"""What the demo shows. Each effect is waited for and printed as the API server reports it."""

import asyncio
import json
import shlex
import socket
import sys
import textwrap
import time
from functools import partial

from kubewright.cli.options import Format, GlobalFlags
from kubewright.cli.output.formats import Printer
from kubewright.cli.output.terminal import Style, has_colour
from kubewright.cli.query_runner import QueryRunner
from kubewright.engine.compile.compiler import parse
from kubewright.kube.auth.config import load_config
from kubewright.model.errors import KubewrightError
from kubewright.operators.dynamic.api import RULES
from kubewright.operators.dynamic.installation import manifests
from kubewright.operators.dynamic.operator import dynamic_operator
from kubewright.operators.dynamic.settings import Settings, WebhookEndpoint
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
_UNIQUE_HOSTS = """\
resourceKind: ingresses
enforcement: Deny
validate: |
  UNWIND self.spec.rules AS rule
  MATCH (other:Ingress {namespace: ""})
  WHERE other.namespace != self.namespace AND rule.host IN other.spec.rules[*].host
  RETURN rule.host + " belongs to " + other.namespace AS message;
"""
_QUESTION = """\
MATCH (s:Service) OPTIONAL MATCH (s)->(p:Pod)
RETURN s.name AS service, count(p) AS pods"""
_COPIES = (
    "get configmaps -A --field-selector metadata.name=settings "
    "-o custom-columns=NAMESPACE:.metadata.namespace,COLOUR:.data.colour"
)


async def run_demo(sandbox: Sandbox) -> None:
    configure_logging("error", json=False)
    presenter = _Presenter(sandbox)
    await presenter.quietly("apply --server-side -f -", "\n".join(map(json.dumps, manifests())))
    await presenter.quietly("wait --for=condition=Established crd --all")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    webhook = WebhookEndpoint(bind_address=address, namespace="default", url=f"https://{address}")
    async with (
        connected(load_config(sandbox.kubeconfig)) as context,
        dynamic_operator(context, Settings(webhook=webhook)),
    ):
        print("Kubewright's operator is running against it.")
        for step in (_react, _keep_true, _deny, _refuse, _ask):
            await step(presenter)


async def _react(presenter: "_Presenter") -> None:
    presenter.title("1. React to an event: delete pods that fail")
    await presenter.rule("pod-cleaner", _POD_CLEANER)
    await presenter.quietly("run web --image=nginx")
    await presenter.quietly("run report --image=busybox")
    await presenter.show("get pods", ["report Pending", "web Pending"])
    presenter.say("The pod report fails. (There is no node, so we set its status ourselves.)")
    failed = json.dumps({"status": {"phase": "Failed"}})
    await presenter.quietly(f"patch pod report --subresource=status --type=merge -p '{failed}'")
    presenter.say("The rule deletes it, and spares the other:")
    await presenter.show("get pods", ["web Pending"])


async def _keep_true(presenter: "_Presenter") -> None:
    presenter.title(
        "2. Keep something true: a copy of one ConfigMap in each of a team's namespaces"
    )
    await presenter.quietly("create configmap settings --from-literal=colour=green")
    await presenter.rule("share-settings", _SHARE_SETTINGS)
    presenter.say("Two namespaces join the team, and each gets a copy:")
    for name in ("blog", "shop"):
        await presenter.quietly(f"create namespace {name}")
    await presenter.do("label namespace blog shop team=web")
    await presenter.show(_COPIES, ["blog green", "default green", "shop green"])
    presenter.say("The original changes and someone deletes a copy. Both copies are put right:")
    await presenter.do("""patch configmap settings -p '{"data": {"colour": "blue"}}'""")
    await presenter.do("delete configmap settings -n shop")
    await presenter.show(_COPIES, ["blog blue", "default blue", "shop blue"])
    presenter.say("A namespace leaves the team, and its copy is pruned:")
    await presenter.do("label namespace blog team-")
    await presenter.show(_COPIES, ["default blue", "shop blue"])


async def _deny(presenter: "_Presenter") -> None:
    presenter.title("3. Refuse a write: no two namespaces may route the same host")
    await presenter.rule("unique-hosts", _UNIQUE_HOSTS)
    create = "create ingress web --rule=shop.example.com/=web:80 -n"
    await presenter.do(f"{create} shop")
    await presenter.refused(f"{create} blog")


async def _refuse(presenter: "_Presenter") -> None:
    presenter.title("4. A rule with a typo never runs, and says why")
    await presenter.rule("typo", _TYPO, ready=False)
    ready = '.status.conditions[?(@.type=="Ready")]'
    columns = f"NAME:.metadata.name,READY:{ready}.status,MESSAGE:{ready}.message"
    rows = ["pod-cleaner True", "share-settings True", "typo False", "unique-hosts True"]
    await presenter.show(f"get dynamicoperators -o 'custom-columns={columns}'", rows)


async def _ask(presenter: "_Presenter") -> None:
    presenter.title(
        "5. The same language answers questions: how many pods are behind each Service?"
    )
    await presenter.quietly("expose pod web --port=80")
    await presenter.quietly("create service clusterip forgotten --tcp=80")
    presenter.command(f"kubewright query --format table '{_QUESTION}'".replace("\n", "\n    "))
    async with QueryRunner(
        GlobalFlags(kubeconfig=presenter.sandbox.kubeconfig), None, None
    ) as queries:
        await queries.run(parse(_QUESTION), {}, Printer(Format.TABLE, raw=False).print)


class _Presenter:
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

    async def refused(self, command: str) -> None:
        """It is tried as a dry run first, until the API server has heard of the new webhook."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        run = partial(self.sandbox.kubectl, *shlex.split(command), check=False)
        while (await asyncio.to_thread(run, "--dry-run=server")).returncode == 0:
            if time.monotonic() > deadline:
                raise KubewrightError(f"the demo expected a refusal of: kubectl {command}")
        self.command(f"kubectl {command}")
        self._print((await asyncio.to_thread(run)).stderr.strip(), Style.RED)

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
