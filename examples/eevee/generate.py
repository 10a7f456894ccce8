"""Writes the manifests beside it from the Python types. Run it with Kubewright's Python."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import yaml

from kubewright.operators.eevee.api import RESOURCES

FOLDER = Path(__file__).parent
_IMAGE = "registry.example.com/kubewright:0.1.0"
_STORE = {"name": "archive"}
_LIMITS = {"requests": {"cpu": "50m"}, "limits": {"memory": "256Mi"}}
_PROBE = {"httpGet": {"path": "/health", "port": 9000}, "periodSeconds": 20}


def _key(secret: str, key: str) -> dict:
    return {"secretKeyRef": {"secret": {"name": secret}, "key": key}}


# For each kind: its name, the fields that are set, and samples of those that have no default.
_SAMPLES = {
    "botmodule": (
        "seen",
        {
            "image": "ghcr.io/eeveebot/seen:latest",
            "ipcConfig": "bus",
            "persistentVolumeClaim": {"resources": {"requests": {"storage": "2Gi"}}},
            "backupSchedule": {"name": "nightly"},
        },
        {
            "imagePullPolicy": "IfNotPresent",
            "moduleName": "seen",
            "moduleConfig": "greeting: hello",
            "envSecret": {"name": "seen-settings"},
            "livenessProbe": _PROBE,
            "readinessProbe": _PROBE,
            "startupProbe": _PROBE,
            "resources": _LIMITS,
            "bootstrapFromBackup": {"s3Store": _STORE},
        },
    ),
    "ipcconfig": (
        "bus",
        {"nats": {"managed": {"enabled": True}, "token": {"generate": True}}},
        {"nats": {"managed": {"resources": _LIMITS}, "token": _key("bus-token", "token")}},
    ),
    "s3store": (
        "archive",
        {
            "endpoint": "https://s3.example.com",
            "accessId": _key("archive-login", "id"),
            "accessKey": _key("archive-login", "key"),
            "bucket": "bot-backups",
        },
        {"prefix": "production"},
    ),
    "backupschedule": (
        "nightly",
        {"schedule": "30 3 * * *", "s3Store": _STORE, "image": _IMAGE},
        {},
    ),
    "backuprestore": (
        "seen-restore",
        {"botModule": {"name": "seen"}, "s3Store": _STORE, "image": _IMAGE},
        {"backupId": "0b0e7c1c-5d0a-4f0e-9c57-3f6d2a41b8e2"},
    ),
}


def files() -> dict[str, str]:
    crds = [each.crd()["spec"] for each in RESOURCES]
    return {f"{crd['names']['kind']}.yaml": _manifest(crd) for crd in crds}


def _manifest(crd: dict) -> str:
    kind, version = crd["names"]["kind"], crd["versions"][0]
    schema = version["schema"]["openAPIV3Schema"]
    name, chosen, samples = _SAMPLES[kind]
    lines = [
        *_comment(schema["description"], ""),
        "# Made by generate.py. To set a field that is left out, remove the # in front of it.",
        f"apiVersion: {crd['group']}/{version['name']}",
        f"kind: {kind}",
        "metadata:",
        f"  name: {name}",
        "spec:",
        *_fields(schema["properties"]["spec"], chosen, samples, "  "),
    ]
    return "\n".join(lines) + "\n"


def _fields(schema: dict, chosen: dict, samples: dict, indent: str) -> Iterator[str]:
    for name, field in schema["properties"].items():
        known = name in chosen or name in samples or "default" in field
        if not known and indent != "  ":  # a new field of the spec itself needs a sample
            continue
        notes = [field.get("description", "")]
        if "enum" in field:
            notes.append(f"One of {', '.join(field['enum'])}.")
        if "default" in field:
            notes.append(f"Default: {_yaml(field['default'])}.")
        yield from _comment(" ".join(notes), indent)
        if name not in chosen:
            sample = samples[name] if name in samples else field["default"]
            yield f"{indent}#{name}: {_yaml(sample)}"
        elif "properties" in field:
            yield f"{indent}{name}:"
            yield from _fields(field, chosen[name], samples.get(name, {}), indent + "  ")
        else:
            yield f"{indent}{name}: {_yaml(chosen[name])}"


def _comment(text: str, indent: str) -> list[str]:
    start = f"{indent}# "
    return textwrap.wrap(text.strip(), 100, initial_indent=start, subsequent_indent=start)


def _yaml(value: object) -> str:
    """On one line. It is dumped in a list, as a lone scalar would get an end marker."""
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=1000)[1:-2]


if __name__ == "__main__":
    for file, text in files().items():
        (FOLDER / file).write_text(text)
