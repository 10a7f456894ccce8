"""Writes examples/eevee and examples/kanidm: for each kind, a manifest that shows every field."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import yaml

import kubewright as kw
from kubewright.model.objects import Obj
from kubewright.operators.eevee import api as eevee
from kubewright.operators.kanidm import definitions as kanidm
from scripts.samples import SAMPLES

FOLDER = Path(__file__).parents[1] / "examples"


def files() -> dict[Path, str]:
    return {
        FOLDER / operator / f"{each.__name__.lower()}.yaml": _manifest(each)
        for operator, kinds in (("eevee", eevee.RESOURCES), ("kanidm", kanidm.RESOURCES))
        for each in kinds
    }


def _manifest(resource: type[kw.Resource[Any, Any]]) -> str:
    info, [version] = resource.kind_info, resource.crd()["spec"]["versions"]
    schema = version["schema"]["openAPIV3Schema"]
    name, chosen, samples = SAMPLES[info.name]
    spec = schema["properties"]["spec"]
    samples = _sample(resource.model_fields["spec"].annotation) | samples
    if missing := spec["properties"].keys() - chosen.keys() - samples.keys():
        raise SystemExit(f"{info.name} needs samples of {', '.join(sorted(missing))}")
    lines = [
        *_comment(schema["description"], 0),
        "# Made by `make examples`. To set a field that is left out, remove the # in front of it.",
        f"apiVersion: {info.api_version}",
        f"kind: {info.name}",
        "metadata:",
        f"  name: {name}",
        "spec:",
        *_fields(spec, chosen, samples, 2),
    ]
    return "\n".join(lines) + "\n"


def _sample(annotation: Any) -> Any:
    """Of a model, or of a type that holds one. None for any other."""
    if isinstance(annotation, type) and issubclass(annotation, kw.Model):
        samples = {}
        for name, field in annotation.model_fields.items():
            default = None if field.is_required() else field.default
            given = [*(field.examples or ()), _sample(field.annotation), default]
            usable = [each for each in given if isinstance(each, str | int | list | dict)]
            if usable:
                samples[field.alias or name] = usable[0]
        return samples
    inner = next(filter(None, map(_sample, get_args(annotation))), None)
    return [inner] if inner and getattr(annotation, "__origin__", None) is list else inner


def _fields(schema: Obj, chosen: Obj | None, samples: Obj, indent: int) -> Iterator[str]:
    """`chosen` is None within a field that is left out."""
    required = schema.get("required", ())
    for name in sorted(schema["properties"], key=lambda name: name not in required):
        field = schema["properties"][name]
        is_set = chosen is not None and (name in chosen or name in required)
        given = chosen.get(name) if chosen else None
        sample = samples.get(name, field.get("default"))
        if given is None and sample is None:
            continue
        notes = [field.get("description", "")]
        if "enum" in field:
            notes.append(f"One of {', '.join(field['enum'])}.")
        if "default" in field:
            notes.append(f"Default: {_yaml(field['default'])}.")
        yield from _comment(" ".join(notes), indent)
        lines = _field(name, field, (given or {}) if is_set else None, given, sample, indent)
        left_out = chosen is not None and not is_set
        yield from (f"{line[:indent]}#{line[indent:]}" if left_out else line for line in lines)


def _field(name: str, schema: Obj, chosen: Any, given: Any, sample: Any, indent: int) -> list[str]:
    start, item = f"{' ' * indent}{name}:", schema.get("items", {})
    if _is_described(schema):
        return [start, *_fields(schema, chosen, sample or {}, indent + 2)]
    if _is_described(item):
        inner = _fields(item, chosen[0] if chosen else chosen, sample[0], indent + 4)
        return [start, f"{' ' * indent}  -", *inner]
    return [f"{start} {_yaml(sample if given is None else given)}"]


def _is_described(schema: Obj) -> bool:
    """Otherwise its fields are Kubernetes' own, or speak for themselves, and fit on one line."""
    return any("description" in each for each in schema.get("properties", {}).values())


def _comment(text: str, indent: int) -> list[str]:
    start = f"{' ' * indent}# "
    return textwrap.wrap(" ".join(text.split()), 99, initial_indent=start, subsequent_indent=start)


def _yaml(value: object) -> str:
    """On one line. It is dumped in a list, as a lone scalar would get an end marker."""
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=1000)[1:-2]


if __name__ == "__main__":
    for path, text in files().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
