"""The TypeScript SDK and the example manifests, which are both generated from the types."""

import json
import os
import runpy
import shutil
import subprocess
import tarfile
from hashlib import sha256
from pathlib import Path

import pytest
import yaml
from platformdirs import user_cache_path

from kubewright.operators.eevee.api import RESOURCES, manifests
from kubewright.sandbox.binaries import download_lock

CHECKOUT = Path(__file__).parents[3]
SDK = CHECKOUT / "sdk/typescript"
# Taken before the tests move to another home: npm needs the developer's own settings.
ENVIRONMENT = dict(os.environ)
DOWNLOADS = user_cache_path("kubewright") / "node"

APP = """
import { backuprestore, backupschedule, botmodule, ipcconfig, s3store } from '@kubewright/eevee';
import type {
  backuprestoreSpec, backupscheduleSpec, botmoduleSpec, ipcconfigSpec, s3storeSpec,
} from '@kubewright/eevee';
import { App, Chart } from 'cdk8s';

const login = (key: string) => ({ secretKeyRef: { secret: { name: 'login' }, key } });
const dice: botmoduleSpec = {
  size: 0,
  metrics: false,
  moduleName: undefined,
  persistentVolumeClaim: { resources: { requests: { storage: '3Gi' } } },
  livenessProbe: { httpGet: { port: 'metrics' } },
  readinessProbe: { tcpSocket: { port: 9000 } },
};
const bus: ipcconfigSpec = { nats: { managed: { enabled: true }, token: { generate: false } } };
const vault: s3storeSpec = {
  endpoint: 'https://s3.example.com', bucket: 'b', accessId: login('id'), accessKey: login('key'),
};
const hourly: backupscheduleSpec = { schedule: '5 * * * *', s3Store: { name: 'v' }, image: 'i' };
const undo: backuprestoreSpec = { botModule: { name: 'dice' }, s3Store: { name: 'v' }, image: 'i' };

const app = new App();
const chart = new Chart(app, 'bot');
new botmodule(chart, 'dice', { metadata: { name: 'dice' }, spec: dice });
new ipcconfig(chart, 'bus', { spec: bus });
new s3store(chart, 'vault', { spec: vault });
new backupschedule(chart, 'hourly', { spec: hourly });
new backuprestore(chart, 'undo', { spec: undo });
app.synth();

function mistakes() {
  // @ts-expect-error
  new botmodule(chart, 'a', { spec: { size: 'one' } });
  // @ts-expect-error
  new botmodule(chart, 'b', { spec: { pullPolicy: 'Sometimes' } });
  // @ts-expect-error
  new botmodule(chart, 'c', { spec: { imgae: 'typo' } });
  // @ts-expect-error
  new backupschedule(chart, 'd', { spec: { schedule: '5 * * * *' } });
  // @ts-expect-error
  new s3store(chart, 'e', {});
}
"""

NAMES = """
import { eevee } from '@kubewright/eevee';
import { Testing } from 'cdk8s';

type Nested = [
  eevee.IpcConfig.NatsConfig, eevee.IpcConfig.ManagedNatsConfig, eevee.IpcConfig.NatsTokenConfig,
  eevee.S3Store.S3SecretKeyRef, eevee.BotModule.BackupScheduleReference,
  eevee.BotModule.BootstrapFromBackup, eevee.Enums.S3StoreReference, eevee.Enums.BotModuleReference,
  TYPES
];
const { BotModule, IpcConfig, S3Store, BackupSchedule, BackupRestore } = eevee;
const props = { metadata: { name: 'dice' }, spec: { size: 0, image: undefined } };
console.log(JSON.stringify({
  kinds: [
    BotModule.BotModule, IpcConfig.IpcConfig, S3Store.S3Store, BackupSchedule.BackupSchedule,
    BackupRestore.BackupRestore,
  ].map((each) => each.GVK.kind),
  rendered: [
    BotModule.BotModule.manifest(props),
    new BotModule.BotModule(Testing.chart(), 'id', props).toJson(),
    { ...BotModule.BotModule.GVK, ...BotModule.toJson_BotModuleProps(props) },
  ],
  fields: Object.keys(BotModule.toJson_BotModuleSpec(props.spec)!),
  details: S3Store.details,
  role: new S3Store.ApiResource().asApiResource(),
  reasons: Object.values(eevee.Enums.StatusReasons),
}));
"""


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def node_modules():
    """The SDK's dependencies, downloaded once for each package.json."""
    folder = DOWNLOADS / sha256((SDK / "package.json").read_bytes()).hexdigest()[:12]
    with download_lock(folder):
        if not (folder / "complete").exists():
            shutil.copy(SDK / "package.json", folder)
            run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", cwd=folder)
            (folder / "complete").touch()
    return folder / "node_modules"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """A folder where APP and NAMES have been compiled against the packed SDK."""
    if not shutil.which("node"):
        pytest.skip("the TypeScript SDK needs Node.js, and `node` is not on the PATH")
    root = tmp_path_factory.mktemp("typescript")
    (root / "node_modules").symlink_to(node_modules())
    shutil.copytree(SDK, root / "sdk", ignore=shutil.ignore_patterns("node_modules", "dist"))
    packed = run("npm", "pack", "--silent", "--offline", cwd=root / "sdk").split()[-1]
    scope = root / "app/node_modules/@kubewright"
    with tarfile.open(root / "sdk" / packed) as tar:
        tar.extractall(scope, filter="data")
    (scope / "package").rename(scope / "eevee")

    suffixes = ("", "Spec", "Props", "Resource", "Status", "StatusCondition")
    kinds = [each.__name__ for each in RESOURCES]
    types = ", ".join(f"eevee.{kind}.{kind}{suffix}" for kind in kinds for suffix in suffixes)
    (root / "app/app.mts").write_text(APP)
    (root / "app/names.mts").write_text(NAMES.replace("TYPES", types))
    options = ["--strict", "--module", "nodenext", "--target", "es2022"]
    run(root / "node_modules/.bin/tsc", *options, "app.mts", "names.mts", cwd=root / "app")
    return root / "app"


@pytest.fixture(scope="module")
def accepted(sandbox):
    """Gives the objects as the API server would store them. An unknown field is an error."""
    crds = yaml.safe_dump_all(manifests(pascal_case=False))
    sandbox.kubectl("apply", "--server-side", "--filename=-", input=crds)
    sandbox.kubectl("wait", "--for=condition=Established", "--filename=-", input=crds)

    def accepted(text):
        flags = ["--dry-run=server", "--validate=strict", "--output=jsonpath={@}{'\\n'}"]
        lines = sandbox.kubectl("create", *flags, "--filename=-", input=text).stdout.splitlines()
        return {each["kind"]: each for each in map(json.loads, lines)}

    return accepted


def test_generated_files_are_up_to_date():
    generator = runpy.run_path(SDK / "generate.py")
    committed = {path.name: path.read_text() for path in generator["FOLDER"].glob("*.ts")}
    assert committed == generator["files"](), f"run {SDK / 'generate.py'}"


def test_the_api_server_accepts_what_an_app_synthesises(app, accepted):
    run("node", "app.mjs", cwd=app)
    stored = accepted((app / "dist/bot.k8s.yaml").read_text())
    assert list(stored) == ["botmodule", "ipcconfig", "s3store", "backupschedule", "backuprestore"]
    spec = stored["botmodule"]["spec"]
    assert spec["size"] == 0
    assert spec["persistentVolumeClaim"] == {"resources": {"requests": {"storage": "3Gi"}}}
    assert stored["ipcconfig"]["spec"]["nats"]["token"] == {"generate": False}


def test_the_eevee_namespace_matches_the_pascal_case_crds(app):
    module = {
        "apiVersion": "eevee.bot/v1",
        "kind": "BotModule",
        "metadata": {"name": "dice"},
        "spec": {"size": 0},
    }
    assert json.loads(run("node", "names.mjs", cwd=app)) == {
        "kinds": [crd["spec"]["names"]["kind"] for crd in manifests(pascal_case=True)],
        "rendered": [module] * 3,
        "fields": ["size"],
        "details": {
            "name": "S3Store",
            "plural": "s3stores",
            "group": "eevee.bot",
            "version": "v1",
            "scope": "Namespaced",
            "shortName": "s3store",
        },
        "role": {"apiGroup": "eevee.bot", "resourceType": "s3stores"},
        "reasons": ["created", "updated", "deleted", "modified", "unknown"],
    }
